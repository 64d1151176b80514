import datetime
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knntune.datasets.loading import make_dataset
from knntune.errors import UserError
from knntune.tables.schema import FEW_ROWS, Column, Schema

NAN = np.nan
NOON = pd.Timestamp("2024-01-31 12:00")
NUMBER = Column("c", "numeric")
COMMA = Column("c", "numeric", decimal=",")
DATE = Column("c", "datetime", date_order="dmy")


def categorical(*texts):
    return Column("c", "categorical", categories=texts)


def batches(cell, others=()):
    """The cell first: alone, in a long column of its own type, and among other types."""
    yield pd.DataFrame({"c": [cell]})
    yield pd.DataFrame({"c": [cell] * (FEW_ROWS + 1)})
    yield pd.DataFrame({"c": [cell, *others, *[None] * FEW_ROWS]}, dtype=object)


@pytest.mark.parametrize(
    ("column", "value", "cells"),
    [
        (NUMBER, 1, [1, 1.0, True, np.float32(1), Decimal(1), "1", " 1.0 ", "1e0", "True", "+1"]),
        (NUMBER, -1234.5, [-1234.5, "-1,234.5", "(1234.5)", "1234.5-", "−1 234.5"]),
        (NUMBER, NAN, [None, NAN, pd.NA, pd.NaT, "", " ", "?", "NA", "nan", "None"]),
        (COMMA, 1234, [1234, "1.234", "1234,0", "1.234,00"]),
        (COMMA, 1.234, [1.234, "1,234"]),
        (Column("c", "numeric", unit="$"), -5, [-5, "-$5", "$-5", "($5.00)", "-5"]),
        (
            DATE,
            NOON.timestamp(),
            [
                *(NOON, NOON.to_pydatetime(), NOON.to_datetime64(), str(NOON), NOON.isoformat()),
                *(NOON.tz_localize("UTC").tz_convert("Asia/Tokyo"), "2024-01-31T12:00:00.000Z"),
                *("31/1/2024 12:00", "Jan 31, 2024 12:00 PM"),
            ],
        ),
        (DATE, 86_400, [datetime.date(1970, 1, 2), "1970-01-02", "02/01/1970", "02.01.70"]),
        (DATE, NAN, [None, NAN, pd.NaT, "", "NA"]),
        (categorical("0", "1", "many"), 1, [1, 1.0, "1", "1.0", True, "TRUE"]),
        (categorical("no", "yes"), 1, [True, 1, 1.0, "yes", "Y", "true"]),
        (categorical("01234", "99999"), 0, ["01234", 1234, 1234.0]),
        (categorical("01234", "1234"), 1, ["1234", 1234, 1234.0]),
        (categorical("1", "True"), 1, [True, "True"]),
        (categorical("NA", "EU"), 0, ["NA", None, NAN, ""]),
        (categorical("", "NA", "EU"), 0, [None, NAN, " ", "?"]),
        (categorical("blue", "green"), NAN, ["red", None, 7]),
    ],
)
def test_a_value_is_encoded_alike_in_any_type_and_company(column, value, cells):
    schema = Schema((column,))
    for cell in cells:
        for batch in batches(cell, cells):
            np.testing.assert_equal(schema.encode(batch)[0, 0], value, err_msg=repr(cell))


def test_true_and_one_in_one_batch_stay_apart():
    rows = pd.DataFrame({"c": [1, True] * FEW_ROWS}, dtype=object)
    assert Schema((categorical("1", "True"),)).encode(rows)[:2, 0].tolist() == [0, 1]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.text("0123456789.,-+eE x", max_size=7)
    | st.from_regex(
        r"20[0-9]{2}-?[01][0-9]-?[0-3][0-9]([ T][0-2][0-9](:[0-6]0){0,2}Z?)?", fullmatch=True
    )
)
def test_short_cuts_for_whole_columns_agree_with_single_cells(text):
    def outcome(column, rows):
        try:
            return Schema((column,)).encode(pd.DataFrame({"c": [text] * rows}))[0, 0]
        except UserError:
            return "refused"

    for column in (NUMBER, COMMA, DATE):
        np.testing.assert_equal(outcome(column, FEW_ROWS + 1), outcome(column, 1))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (NUMBER, ["old", "12,5", "1_000", np.inf, "inf", "1e999", NOON, [1], {"a": 1}]),
        (COMMA, ["12.5"]),
        (DATE, ["soon", "12/31/2024", 45_000, "2024-02-30"]),
        (Column("c", "datetime"), ["01/02/2024"]),
        (categorical("a"), [["a"], {"a": 1}, np.array([1, 2])]),
    ],
)
def test_a_cell_that_does_not_fit_is_refused_by_its_columns_name(column, cells):
    for cell in cells:
        for batch in batches(cell):
            with pytest.raises(UserError, match="Column 'c'"):
                Schema((column,)).encode(batch)


@pytest.fixture
def schema():
    frame = pd.DataFrame({"Age": [20, 30], "same": 1, "town": ["x", "y"], "day": [NOON, pd.NaT]})
    return make_dataset(frame.assign(day=[NOON, NOON.floor("D")]), [0, 1]).schema


def test_columns_are_found_by_name_in_any_order_case_and_company(schema):
    rows = pd.DataFrame({"extra": "?", "day": None, " TOWN": "y", "age": [25, None]})
    values = schema.encode(rows)
    np.testing.assert_array_equal(values, [[25, 1, NAN], [NAN, 1, NAN]])
    assert values.flags.c_contiguous
    assert schema.encode(rows[:0]).shape == (0, 3)


def test_an_array_has_every_column_in_order(schema):
    assert schema.encode([[25, 1, "x", NOON]]).tolist() == [[25, 0, NOON.timestamp()]]
    with pytest.raises(UserError, match="3 columns, and the model was fitted on 4"):
        schema.encode([[25, "x", NOON]])


def test_a_missing_or_doubled_column_is_named(schema):
    rows = schema.example()
    with pytest.raises(UserError, match="Missing column 'town'"):
        schema.encode(rows.drop(columns="town"))
    with pytest.raises(UserError, match="'town' appears more than once"):
        schema.encode(rows[["town", *rows]])


def test_a_column_is_not_taken_for_its_namesake_in_another_case():
    schema = Schema((Column("x", "numeric"), Column("X", "numeric")))
    assert schema.encode(pd.DataFrame({"X": [2], "x": [1]})).tolist() == [[1, 2]]
    with pytest.raises(UserError, match="Missing column 'X'"):
        schema.encode(pd.DataFrame({"x": [1]}))


def test_a_schema_survives_json_and_accepts_its_own_example(schema):
    assert Schema.from_dict(json.loads(json.dumps(schema.to_dict()))) == schema
    np.testing.assert_array_equal(
        schema.encode(schema.example()), [[0, NAN, NOON.floor("D").timestamp()]]
    )


def test_serving_imports_no_file_reader():
    code = "import sys, knntune.datasets.dataset; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"chardetng_py", "pydantic", "python_calamine"} & set(loaded)
