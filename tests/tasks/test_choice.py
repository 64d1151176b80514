"""Which task a file's label calls for, and how numbers and weights are read from it."""

import numpy as np
import pandas as pd
import pytest

from knntune.datasets.loading import load_dataset, load_like
from knntune.errors import UserError
from knntune.evaluation.dependence import find_dependence
from knntune.evaluation.leaks import find_leaks
from knntune.tables.table_settings import TableSettings

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(3000, 4)).round(3), columns=list("abcd"))
SIGNAL = (X.a + X.b / 2 + RNG.normal(0, 0.5, 3000)).to_numpy()
REGIONS = np.square(X.to_numpy()[:, None] - RNG.normal(size=(30, 4))).sum(axis=2).argmin(axis=1)
CODES = RNG.choice(np.arange(100, 9999), 30, replace=False)


@pytest.fixture
def read(tmp_path):
    def load(labels, table=X, sep=",", **settings):
        table = table[: len(labels)].assign(y=labels)
        table.to_csv(tmp_path / "t.csv", index=False, sep=sep, decimal="," if sep == ";" else ".")
        return load_dataset(tmp_path / "t.csv", TableSettings(**settings))

    return load


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        ((900 + 95 * SIGNAL).round(), "regression"),  # Whole-dollar prices, with about 545 values.
        ((40 + 5 * SIGNAL).round(), "regression"),
        ((10 * X.a**2).round().clip(0, 60), "regression"),
        (RNG.normal(900, 95, 3000).round(), "regression"),  # The columns show nothing.
        (SIGNAL, "regression"),
        ((1e5 * SIGNAL[:12]).round(), "regression"),
        (np.r_[np.zeros(394), 900.5 * SIGNAL[:6]], "regression"),
        (np.array([f"{code:05.0f}" for code in 1100 + 5 * SIGNAL]), "classification"),
        (CODES[REGIONS], "classification"),
        (REGIONS, "classification"),
        (RNG.choice(CODES, 3000), "classification"),
        (SIGNAL.round().clip(-2, 2), "classification"),
        ((2 * SIGNAL).round().clip(-4, 4) / 2, "classification"),  # Half stars.
        (np.array([f"{code:05}" for code in CODES])[REGIONS], "classification"),
    ],
)
def test_the_data_decide_and_the_choice_is_said(read, labels, task):
    dataset = read(labels)
    assert dataset.task.name == task
    assert any(f"The task is {task}, because" in note for note in dataset.notes)


def test_where_the_data_do_not_decide_the_refusal_names_the_option(read):
    labels = RNG.integers(1, 41, 3000)
    with pytest.raises(UserError, match="--task regression or --task classification"):
        read(labels)
    assert read(labels, task="classification").task.width == 40
    np.testing.assert_array_equal(read(labels, task="regression").targets, labels)
    assert read(labels, kinds={"y": "categorical"}).task.name == "classification"


def test_a_task_that_the_label_cannot_serve_is_refused(read):
    with pytest.raises(UserError, match="--task regression"):
        read(SIGNAL, task="classification")
    with pytest.raises(UserError, match=r"line 2: Column 'y' has '\w+', and must hold numbers"):
        read(np.where(SIGNAL > 0, "yes", "no"), task="regression")
    with pytest.raises(UserError, match="Did you mean 'regression'"):
        read(SIGNAL, task="regresion")


@pytest.mark.parametrize(
    ("spell", "sep"),
    [
        ("${:,.2f}".format, ","),
        (lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")), ";"),
        (lambda x: f" {x:.2f} ", "\t"),
    ],
)
def test_prices_are_read_as_people_type_them(read, tmp_path, spell, sep):
    prices = (5000 + 900 * SIGNAL[:300]).round(2)
    dataset = read(["NA", *map(spell, prices[1:])], sep=sep)
    np.testing.assert_array_equal(dataset.targets, prices[1:])
    X[:9].assign(y=prices[:9]).to_csv(tmp_path / "test.csv", index=False)
    test = load_like(
        tmp_path / "test.csv", dataset.schema, dataset.task, dataset.target, TableSettings()
    )
    np.testing.assert_array_equal(test.targets, prices[:9])


def test_a_point_that_may_mark_thousands_is_refused_with_a_unit_too(read):
    with pytest.raises(UserError, match="decimals or thousands"):
        read(
            [f"{price:,} €".replace(",", ".") for price in range(900, 2000, 11)],
            X.round().astype(int),
            ";",
        )


def test_a_series_with_a_trend_is_split_in_time_and_keeps_its_date(read):
    days = pd.date_range("2020-01-01", periods=400)
    trend = np.arange(400) / 3 + np.random.default_rng(0).normal(size=400).cumsum() + X.a[:400]
    found = find_dependence(read(trend, X[:400].assign(day=days)))
    assert (found.by, found.column) == ("time", "day") and "day" in found.dataset.schema.names
    assert find_dependence(read(SIGNAL[:400], X[:400].assign(day=days))).by == "random"


def test_a_word_among_prices_is_no_reason_to_take_them_for_classes(read):
    with pytest.raises(UserError, match=r"line 7: Column 'y' has 'call us'.*--task classification"):
        read([*"12345", "call us", *(900 + 95 * SIGNAL[6:]).round()])


def test_a_copy_of_the_target_is_left_out_and_a_function_of_it_is_named(read):
    dataset = read(SIGNAL, X.assign(again=SIGNAL, tax=0.2 * SIGNAL))
    assert dataset.schema.names == [*"abcd", "tax"] and find_leaks(dataset) == ["tax"]


def test_a_table_sorted_by_its_target_is_still_shuffled(read):
    order = SIGNAL.argsort()
    assert find_dependence(read(SIGNAL[order], X.iloc[order])).by == "random"


def test_rows_of_weight_0_are_absent_and_the_column_is_no_feature(read):
    weights, labels = np.arange(90) % 3, np.where(np.arange(90) % 3, SIGNAL[:90] > 0, "gone")
    dataset = read(labels, X[:90].assign(w=weights), weight="w")
    assert (dataset.schema.names, dataset.task.width) == (list("abcd"), 2)
    np.testing.assert_array_equal(dataset.weights, weights[dataset.rows - 1])
    assert "30 row(s) of weight 0 were set aside." in dataset.notes


@pytest.mark.parametrize(("cell", "message"), [(-2, "is -2"), ("", "is blank"), ("lots", "'lots'")])
def test_a_bad_weight_is_refused_by_its_line(read, cell, message):
    with pytest.raises(UserError, match=f"line 4: .*{message}"):
        read(SIGNAL[:90], X[:90].assign(w=[1, 2, cell, *range(1, 88)]), weight="w")
