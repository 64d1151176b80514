import csv
import io

import pandas as pd
import pytest

from knntune.tables.writing import write_csv


def written(text):
    stream = io.StringIO()
    write_csv(pd.DataFrame({text: [text, "plain"], "number": [-1.5, 2]}), stream)
    header, first, _ = csv.reader(io.StringIO(stream.getvalue()))
    assert header[0] == first[0] and first[1] == "-1.5"
    return first[0]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-1e3*A1"])
def test_a_formula_is_guarded(text):
    assert written(text) == f"'{text}"


@pytest.mark.parametrize("text", ["+", "-", "--", "-1", "+0.5", "-1e-3", "-5%", "A+", "<=50K"])
def test_harmless_labels_are_unchanged(text):
    assert written(text) == text
