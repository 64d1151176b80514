"""A file to test on or to predict from is read by the schema of the file that was tuned on."""

import numpy as np
import pandas as pd
import pytest

from knntune.datasets.loading import load_like
from knntune.errors import UserError
from knntune.tables.table_settings import TableSettings

from .samples import LINES, TABLE, among_rows, load, predicted, saved


def test_a_test_file_appends_its_new_labels(tmp_path, clean):
    rows = TABLE.head(3).assign(plan=["tea.", "beer", None])
    (tmp_path / "test.csv").write_text(saved(rows.iloc[:, ::-1]), "utf-8")
    test = load_like(tmp_path / "test.csv", clean.schema, clean.task, clean.target, TableSettings())
    assert test.task.classes.tolist() == [*clean.task.classes, "beer"]
    assert test.task.classes[test.targets].tolist() == ["tea", "beer"]
    np.testing.assert_array_equal(test.values, clean.values[:2])


@pytest.mark.parametrize(
    ("rows", "message"),
    [(TABLE.assign(plan=1), "None of its labels"), (TABLE.drop(columns="plan"), "label's column")],
)
def test_a_test_file_needs_the_tables_labels(tmp_path, clean, rows, message):
    (path := tmp_path / "test.csv").write_text(saved(rows), "utf-8")
    with pytest.raises(UserError, match=message):
        load_like(path, clean.schema, clean.task, clean.target, TableSettings())


def test_a_file_without_a_header_predicts_with_its_label_or_without(tmp_path, clean):
    table = TABLE[["plan", *TABLE.columns[:-1]]]
    dataset = load(tmp_path, saved(table, header=False), target="x0")
    np.testing.assert_array_equal(dataset.values, clean.values)
    for rows in (table, table.drop(columns="plan")):
        (tmp_path / "new.csv").write_text(saved(rows.head(1), header=False), "utf-8")
        np.testing.assert_array_equal(
            predicted(tmp_path / "new.csv", dataset.schema), clean.values[:1]
        )
    with pytest.raises(UserError, match="No header"):
        predicted(tmp_path / "new.csv", clean.schema)


def test_prediction_keeps_the_decimal_mark_and_date_order_of_the_fit(tmp_path):
    schema = load(tmp_path, "x;d;y\n0,5;12/31/2024;a\n1.000,5;01/02/2024;b\n").schema
    (tmp_path / "new.csv").write_text("d;x\n03/04/2024;1,234\n03/04/2024;1.234\n")
    march = pd.Timestamp("2024-03-04").timestamp()
    assert predicted(tmp_path / "new.csv", schema).tolist() == [[1.234, march], [1234, march]]


def test_prediction_names_a_bad_line_and_a_missing_column(tmp_path, clean):
    path = tmp_path / "new.csv"
    for text, message in (
        (among_rows("x" + LINES[0]), "line 7: Column 'income'"),
        (saved(TABLE.drop(columns="city")), "Missing column 'city'"),
    ):
        path.write_text(text, "utf-8")
        with pytest.raises(UserError, match=message):
            predicted(path, clean.schema)


def test_one_column_to_predict_from_may_hold_blanks_and_separators(tmp_path):
    schema = load(tmp_path, "age;y\n20,5;a\n30;b\n").schema
    for text, values in (('age\n25,5\n""\n1,5\n', [25.5, np.nan, 1.5]), ("age\n", [])):
        (tmp_path / "new.csv").write_text(text)
        np.testing.assert_array_equal(predicted(tmp_path / "new.csv", schema)[:, 0], values)


@pytest.mark.parametrize(
    ("fitted", "new", "decimal"),
    [
        ("x;z;y\n0,5;1;a\n2,5;2;b\n", "x,z\n1.234,1\n", "."),
        ("x,z,y\n0.5,1,a\n2.5,2,b\n", "x;z\n1,234;1\n", ","),
    ],
)
def test_prediction_refuses_a_number_that_the_separator_puts_in_doubt(
    tmp_path, fitted, new, decimal
):
    schema = load(tmp_path, fitted).schema
    (path := tmp_path / "new.csv").write_text(new)
    with pytest.raises(UserError, match=r"line 2: Column 'x' .*table\.decimal"):
        predicted(path, schema)
    assert predicted(path, schema, decimal=decimal).tolist() == [[1.234, 1]]
