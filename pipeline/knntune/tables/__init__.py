"""From a user's file or DataFrame to numbers that a distance can use.

    files -> sources, text, delimited, layout, rows
        A file becomes columns of raw cells.
    fitting -> inference, evidence, exclusions; labels
        What each column is, and whether it is used.
    schema -> numbers, dates, categories, cells
        Frozen at fit: raw cells become numbers.

A served model needs no file reader, so this file imports nothing.
"""
