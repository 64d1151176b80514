import csv
import io

import pandas as pd
import pytest

from knntune.tables.writing import write_csv


def written(text):
    stream = io.BytesIO()
    write_csv(pd.DataFrame({text: [text, "plain"], "number": [-1.5, 2]}), stream)
    header, first, _ = csv.reader(io.StringIO(stream.getvalue().decode()))
    assert header[0] == first[0] and first[1] == "-1.5"
    return first[0]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-1e3*A1"])
def test_a_formula_is_guarded(text):
    assert written(text) == f"'{text}"


@pytest.mark.parametrize("text", ["+", "-", "--", "-1", "+0.5", "-1e-3", "-5%", "A+", "<=50K"])
def test_harmless_labels_are_unchanged(text):
    assert written(text) == text


@pytest.mark.parametrize("text", ["a, b", 'say "a"', "two\nlines"])
def test_awkward_text_is_quoted(text):
    assert written(text) == text


def test_plain_cells_are_bare_and_numbers_exact(tmp_path):
    frame = pd.DataFrame({"text": ["a", None], "truth": [True, False], "share": [1 / 3, 1e-20]})
    write_csv(frame, path := tmp_path / "table.csv")
    assert path.read_text() == f"text,truth,share\na,True,{1 / 3}\n,False,1e-20\n"
