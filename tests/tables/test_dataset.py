import numpy as np
import pandas as pd
import pytest

from knntune import threads
from knntune.datasets.identity import digest
from knntune.datasets.loading import make_dataset
from knntune.errors import UserError

ROWS = 200
rng = np.random.default_rng(0)
LABELS = rng.choice(["a", "b", "c"], ROWS)
CODES = pd.factorize(LABELS)[0]
NOISE = rng.normal(size=ROWS)


def some(*values):
    return [values[at] for at in rng.integers(len(values), size=ROWS)]


def fitted(name, cells):
    return make_dataset(pd.DataFrame({name: cells, "noise": NOISE}), LABELS).schema.columns[0]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", np.arange(ROWS), "row number"),
        ("shuffled", rng.permutation(ROWS) + 1, "row number"),
        ("PassengerId", rng.integers(10**9, size=ROWS), "identifier"),
        ("patient_id", np.arange(ROWS) // 4, "identifier"),
        ("Account No", rng.integers(10**9, size=ROWS), "identifier"),
        ("name", [f"person {at}" for at in range(ROWS)], "identifier"),
        (
            "remark",
            some(*(f"{at} North Elm Street, Old Town, Ohio" for at in range(40))),
            "free text",
        ),
        ("year", 2012, "constant"),
        ("country", "Peru", "constant"),
        ("nothing", None, "empty"),
        ("nothing", " ", "empty"),
        ("code", CODES * 10, "copy of the label"),
        ("long name", np.where(NOISE > 1, None, LABELS + "!"), "copy of the label"),
        ("tags", some(["a"], ["a", "b"]), "lists"),
    ],
)
def test_a_column_that_would_mislead_is_left_out_with_its_reason(name, cells, reason):
    column = fitted(name, cells)
    assert column.kind == "dropped"
    assert reason in column.note
    assert not column.categories


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("perfect measure", CODES + NOISE / 100, "numeric"),
        ("perfect count", CODES * 10 + rng.integers(3, size=ROWS), "numeric"),
        ("perfect category", LABELS + some("1", "2"), "categorical"),
        ("area", np.sort(rng.choice(10**6, ROWS, replace=False)), "numeric"),
        ("paid", rng.integers(10**6, size=ROWS), "numeric"),
        ("store_id", some(3, 17, 40), "categorical"),
        ("ticked", some(1, None), "categorical"),
        ("declared", pd.Categorical(some(1, 2, 3)), "categorical"),
        ("nullable", pd.array(some(1, 2, None), "Int64"), "numeric"),
        ("flag", pd.array(some(True, False, None), "boolean"), "categorical"),
        ("month", some("01", "02", "11"), "numeric"),
        ("padded", some("00202", "00043", "00000"), "numeric"),
        ("postcode", some("01234", "80331"), "categorical"),
        ("card", some("12345678901234567", "12345678901234568"), "categorical"),
        ("two kinds of nothing", some("None", "Unknown"), "categorical"),
        ("sparse", [None] * 197 + ["1.5", None, "2"], "numeric"),
        ("doors", some("2", "4", "5more"), "categorical"),
        ("network", some("3G", "4G", "5G"), "categorical"),
        ("version", some("3.9.12", "3.8.10"), "categorical"),
        ("month name", some("May", "June"), "categorical"),
        ("price", some("$1,200", "$30.50"), "numeric"),
        ("share", some("12%", "3.5%"), "numeric"),
        ("length", [f"{x:.2f} cm" for x in NOISE], "numeric"),
        ("wait", pd.to_timedelta(NOISE.round(2), "h"), "numeric"),
        ("when", pd.date_range("2024", periods=ROWS, freq="h", tz="CET"), "datetime"),
    ],
)
def test_a_real_column_stays_with_its_kind(name, cells, kind):
    assert fitted(name, cells).kind == kind


def test_spellings_of_a_word_merge_but_short_codes_do_not():
    column = fitted("sex", ["Male", "Male", "male.", "Female"] * 50)
    assert column.categories == ("Female", "Male")
    assert "'male.' is read as 'Male'" in column.quotes
    assert len(fitted("genotype", some("AA", "Aa", "aa")).categories) == 3
    assert len(fitted("letters", some("y", "t", "f")).categories) == 3


def test_thousands_of_categories_take_one_column():
    shops = pd.DataFrame({"shop": [f"s{at % 5_000}" for at in range(20_000)]})
    dataset = make_dataset(shops, np.arange(20_000) % 3)
    assert dataset.values.shape == (20_000, 1)
    assert dataset.schema.n_categories.tolist() == [5_000]


def test_a_cell_that_a_sample_would_miss_still_decides():
    days = ["01/02/2024", "03/04/2024"] * 1_000
    days[777] = "12/31/2024"
    prices = ["1", "2"] * 1_000
    prices[777] = "2,5"
    dataset = make_dataset(pd.DataFrame({"day": days, "price": prices}), [0, 0, 1, 1] * 500)
    assert dataset.values[0, 0] == pd.Timestamp("2024-01-02").timestamp()
    assert dataset.values[777, 1] == 2.5


def test_neither_row_order_nor_threads_change_the_encoding(monkeypatch):
    frame = pd.DataFrame({"word": some("b", "a", None), "number": some("1.5", "?", "2")})
    dataset = make_dataset(frame, LABELS)
    monkeypatch.setattr(threads, "LONG_ROWS", 0)
    backwards = make_dataset(frame[::-1], LABELS[::-1])
    assert backwards.schema == dataset.schema
    np.testing.assert_array_equal(backwards.values[::-1], dataset.values)


def test_a_numeric_array_is_taken_as_it_is():
    array = np.column_stack([np.arange(ROWS), np.ones(ROWS), CODES, np.where(CODES, NOISE, np.nan)])
    dataset = make_dataset(array, LABELS)
    assert dataset.schema.names == ["x0", "x1", "x2", "x3"]
    np.testing.assert_array_equal(dataset.values, array)
    named = pd.DataFrame(array, columns=list("abcd"))
    np.testing.assert_array_equal(dataset.schema.encode(named), array)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.array([7, -1, 7, 7], np.int8), np.array([-1, 7], np.int8)),
        ([2.0, 1.0, 2.0, 2.0], np.array([1.0, 2.0])),
        ([True, False, True, True], np.array([False, True])),
        (["b ", "NA", "b ", "b "], np.array(["NA", "b "])),
        (pd.Series(["b", "a", "b", None], dtype="category"), np.array(["a", "b"], object)),
        (pd.Series([2, 1, 2, None], dtype="Int64"), np.array([1, 2])),
    ],
)
def test_labels_keep_their_type(y, classes):
    dataset = make_dataset(np.eye(4), y)
    np.testing.assert_array_equal(dataset.task.classes, classes, strict=True)
    assert dataset.targets[:3].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (NOISE[:, None], NOISE, "continuous"),
        (NOISE[:, None], np.arange(ROWS), "continuous"),
        (np.ones((5_000, 1)), np.arange(5_000) // 4, "limit is 1,000"),
        (np.eye(2), ["a", "a"], "one class"),
        (np.eye(2), [np.nan, np.nan], "only blanks"),
        (np.eye(2), np.array(["a", 1], object), "mix"),
        (np.eye(2), np.eye(2), "one label a row"),
        (np.eye(3), [0, 1], "X has 3 rows"),
        (np.empty((0, 2)), [], "empty"),
        ([1, 2], [0, 1], "2D"),
        ([[1], [np.inf]], [0, 1], "'x0' has 'inf'"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1], "Two columns"),
        (pd.DataFrame({"a": [1, 1]}), [0, 1], "No column is left"),
    ],
)
def test_bad_input_is_refused(X, y, message):
    with pytest.raises(UserError, match=message):
        make_dataset(X, y)


def test_unlabelled_rows_leave_with_their_groups_and_times():
    dataset = make_dataset(np.eye(4), ["a", None, "b", "a"], ["g", "x", "h", "G"], [4, 3, 2, 1])
    assert dataset.rows.tolist() == [1, 3, 4]
    assert dataset.groups.tolist() == [0, 1, 0]
    part = dataset.take(np.array([2]))
    assert (part.rows.tolist(), part.times.tolist(), len(part.task.classes)) == ([4], [1], 2)


def test_the_digest_follows_the_content():
    digests = [digest(make_dataset(NOISE[:, None] + shift, LABELS)) for shift in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]
