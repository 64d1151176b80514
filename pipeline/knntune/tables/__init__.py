"""From a user's file or DataFrame to numbers that a distance can use.

`files` turns a file into cells, `dataset` sets the label, groups and times apart, and `schema`
holds what was decided about each other column. A served model imports `schema` alone, so this
file imports nothing.
"""
