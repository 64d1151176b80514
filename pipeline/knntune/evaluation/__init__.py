"""How good a model is: splits of the rows, scores, their uncertainty, and rivals to compare with.

A test row must tell a model nothing before it is predicted, so related rows (one group, one
moment, copies of one record) never lie on both sides of a split, and count as one observation
in intervals and comparisons.
"""
