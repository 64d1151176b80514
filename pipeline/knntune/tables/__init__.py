"""From a user's file or DataFrame to numbers that a distance can use.

    files -> sources, text, delimited, layout, rows    a file becomes columns of raw cells
    dataset -> labels, fitting, inference, exclusions  what each column is, and whether it is used
    schema -> numbers, dates, categories, cells        frozen at fit: raw cells become numbers

A served model needs the last two lines alone, so this file imports nothing.
"""
