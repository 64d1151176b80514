"""What is found in a table. `tests/tuning/test_related_rows.py` checks the scores that follow."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_classification

from knntune.datasets.dataset import RELATIONS
from knntune.datasets.loading import load_dataset, make_dataset
from knntune.errors import UserError
from knntune.evaluation.dependence import Dependence, duplicates, find_dependence
from knntune.evaluation.leaks import find_leaks
from knntune.evaluation.splits import make_folds
from knntune.tables.table_settings import TableSettings
from related import (
    as_table,
    dated,
    noise,
    numbered,
    oversampled,
    shops,
    shuffled,
    smote,
    visits,
    weak,
    windows,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def examined(table, **options):
    return find_dependence(make_dataset(table.drop(columns="y"), table["y"]), **options)


def same_groups(codes, others):
    return len(set(zip(codes, others, strict=True))) == len(set(codes)) == len(set(others))


@pytest.mark.parametrize(
    "key",
    [
        lambda patient, _: patient,
        lambda patient, _: 10_000 + patient * 7919 % 9973,
        lambda patient, _: f"P{patient}",
        lambda patient, visit: f"{'Pp'[visit % 2]}at{patient}",
        lambda patient, visit: f"S{patient:02}_{visit}",
        lambda patient, visit: f"{visit}-S{patient}",
        lambda patient, visit: f"scans/{patient}{'abcdefghijkl'[visit]}.png",
        lambda patient, visit: f"img{patient}" + f"_aug{visit}" * (visit > 0),
    ],
)
@pytest.mark.parametrize("jitter", [0.15, 1])
def test_a_key_or_its_stem_gives_the_groups_whatever_its_name(rng, key, jitter):
    table = visits(rng, 80, 12, jitter, who=key).sample(frac=1, random_state=0)
    found = examined(table)
    assert (found.by, found.column) == ("group", "who")
    assert "who" not in found.dataset.schema.names
    assert same_groups(found.dataset.groups, table.index // 12)


def test_a_column_that_was_dropped_on_request_still_gives_the_groups(rng, tmp_path):
    table = shuffled(visits(rng, 30, 20, 0.6, who=lambda patient, _: f"P{patient}"), rng)
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    assert find_dependence(load_dataset(path, TableSettings(drop=["who"]))).column == "who"


def test_rows_without_a_key_are_not_one_group(rng):
    table = visits(rng, 100, 6, 0.6, who=lambda patient, _: f"P{patient}" if patient > 9 else None)
    assert len(set(examined(shuffled(table, rng)).dataset.groups)) == 90 + 60


def test_one_outsize_value_does_not_hide_a_key(rng):
    table = visits(rng, 120, 8, 1, who=lambda patient, _: f"P{patient}" if patient > 20 else "new")
    assert examined(shuffled(table, rng)).column == "who"


def test_a_frames_index_may_give_the_groups_or_the_time(rng):
    table = shuffled(visits(rng, 60, 12, 0.6, who=lambda patient, _: patient), rng)
    assert examined(table.set_index("who")).column == "who (index)"
    assert examined(shuffled(dated(windows(rng, 1000)), rng).set_index("date")).by == "time"


def test_a_second_name_for_the_groups_goes_too_but_what_describes_them_stays(rng):
    ages, incomes = rng.integers(20, 80, 100), rng.lognormal(10, 0.5, 100).astype(int)
    columns = {"age": ages, "income": incomes, "who": range(100), "alias": rng.permutation(100)}
    table = visits(rng, 100, 15, 0.5, **{n: lambda p, _, c=c: c[p] for n, c in columns.items()})
    assert set(examined(shuffled(table, rng)).left_out) == {"who", "alias"}
    assert not examined(table.drop(columns=["who", "alias"])).left_out


def test_a_pinned_key_gives_the_groups_and_stays(rng):
    table = shuffled(visits(rng, 50, 20, 0.6, who=lambda patient, _: patient), rng)
    found = find_dependence(make_dataset(table.drop(columns="y").to_numpy(), table["y"]))
    assert (found.by, found.column, found.left_out) == ("group", "x0", {})


def test_a_shuffled_table_is_put_back_in_order_by_its_date_or_its_old_index(rng):
    found = examined(shuffled(dated(windows(rng, 1000)), rng))
    assert (found.by, found.column, list(found.left_out)) == ("time", "date", ["date"])
    found = examined(shuffled(windows(rng, 1000).reset_index(), rng))
    assert (found.by, found.column) == ("order", "index")


def test_a_date_that_alone_tells_the_label_is_a_time_unless_it_does_so_smoothly(rng):
    days = rng.integers(1000, size=800)
    dates = pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    assert examined(noise(rng, days // 30 % 2).assign(day=dates)).by == "time"
    assert examined(noise(rng, days > 500).assign(born=dates)).by == "random"


def test_a_given_time_gets_the_gap_that_its_windows_need(rng):
    table = windows(rng, 1000)
    found = find_dependence(make_dataset(table.drop(columns="y"), table["y"], times=range(1000)))
    assert all(test.min() - train.max() > 5 for train, test in make_folds(found.dataset, 5, 0))


@pytest.mark.parametrize("whole_rows", [10**6, 0])
def test_near_copies_are_found_in_one_search_or_cell_by_cell(rng, monkeypatch, whole_rows):
    monkeypatch.setattr(duplicates, "_WHOLE_ROWS", whole_rows)
    monkeypatch.setattr(duplicates, "_CELL_ROWS", 500)
    table = visits(rng, 600, 3, 0.01).sample(frac=1, random_state=0)
    found = examined(table)
    groups = pd.Series(found.dataset.groups).groupby(table.index // 3)
    assert found.by == "copies" and (groups.nunique() == 1).all()
    assert groups.first().nunique() > 570


@pytest.mark.parametrize("digits", [15, 4])
def test_made_rows_are_never_tested_and_never_train_beside_a_tested_parent(rng, digits):
    dataset = examined(smote(rng).round(digits)).dataset
    assert dataset.real.tolist() == list(range(460))
    first, second = dataset.values[dataset.parents[460:]].transpose(1, 0, 2)
    via = sum(np.linalg.norm(dataset.values[460:] - end, axis=1) for end in (first, second))
    assert via == pytest.approx(np.linalg.norm(first - second, axis=1), abs=0.02)
    for train, test in make_folds(dataset, 5, 0):
        assert test.max() < 460 < train.max()
        assert not np.isin(dataset.parents[train], test).any()


def decided(rng, column):
    table = weak(rng, 600).assign(v0=column)
    return table.assign(y=table.v0 > table.v0.median()).sort_values("v0")


def described_shops(rng):
    table = shops(rng, 1500)
    return table.assign(rent=rng.normal(size=40)[table.shop.str[5:].astype(int)])


def products(rng):
    codes = rng.integers(60, size=1200)
    return noise(rng, codes % 2).assign(product=[f"product {code}" for code in codes])


def seasons(rng):
    month = rng.integers(12, size=1500)
    weather = 4 * rng.normal(size=(12, 4))[month] + rng.normal(size=(1500, 4))
    return as_table(weather, month % 2 ^ (rng.random(1500) < 0.1), month=[f"M{m}" for m in month])


def on_a_grid(rng):
    cells = rng.integers(6, size=(800, 4))
    return as_table(cells, cells[:, :3].sum(axis=1) % 2).sort_values(["v0", "v1", "v2", "v3"])


INDEPENDENT = {
    "plain": lambda rng: weak(rng, 400),
    "by class": lambda rng: weak(rng, 600, 2).sort_values("y"),
    "by class and column": lambda rng: weak(rng, 600, 2).sort_values(["y", "v0"]),
    "by a deciding number": lambda rng: decided(rng, rng.normal(size=600)),
    "by a deciding age": lambda rng: decided(rng, rng.integers(18, 90, 600)),
    "by a deciding income": lambda rng: decided(rng, rng.lognormal(10, 0.5, 600).astype(int)),
    "by hidden clusters": lambda rng: as_table(
        *make_classification(1000, 6, n_informative=3, shuffle=False, random_state=rng.integers(99))
    ),
    "shops": lambda rng: shops(rng, 1500),
    "by shop": lambda rng: described_shops(rng).sort_values("shop"),
    "shops with a rent": described_shops,
    "products that decide": products,
    "seasons": seasons,
    "a sweep": lambda rng: shuffled(decided(rng, np.linspace(1e3, 1e5, 600).astype(int)), rng),
    "a grid in order": on_a_grid,
    "fifty tight classes": lambda rng: as_table(*make_blobs(1000, 8, centers=50, random_state=0)),
    "rounded": lambda rng: weak(rng, 1000, 2)[["v0", "v1", "v2", "y"]].round(1),
    "one line": lambda rng: (t := weak(rng, 500, 2))[["v0", "y"]].assign(a=2 * t.v0, b=t.v0 + 5),
    "dated": lambda rng: dated(weak(rng, 800)),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_raise_no_alarm(name):
    for seed in range(5):
        found = examined(INDEPENDENT[name](np.random.default_rng(seed)))
        assert (found.by, found.left_out, found.relations) == ("random", {}, {})


def test_random_overrules_all_but_record_numbers(rng):
    found = examined(oversampled(rng), split="random")
    assert (found.by, found.relations, list(found.left_out)) == ("random", {}, ["Unnamed: 0"])
    with pytest.raises(UserError, match="random split cannot"):
        find_dependence(make_dataset(np.eye(4), [0, 0, 1, 1], groups=[0, 1, 2, 3]), "random")


@pytest.mark.parametrize("draw", [smote, oversampled, lambda rng: dated(windows(rng, 600))])
def test_a_finding_is_stored_whole(rng, draw):
    found = examined(draw(rng))
    again = Dependence.from_dict(found.table, json.loads(json.dumps(found.to_dict())))
    assert (again.summary(), again.dataset.schema) == (found.summary(), found.dataset.schema)
    for name in RELATIONS:
        np.testing.assert_array_equal(getattr(again.dataset, name), getattr(found.dataset, name))


def test_a_column_that_gives_the_label_away_is_named(rng):
    table = noise(rng, labels := rng.integers(2, size=400)).assign(
        price=np.where(labels, rng.random(400), np.nan),
        status=np.where(labels, rng.choice(["paid", "late"], 400), "lost"),
        score=labels + rng.random(400),
        good=labels + rng.normal(size=400) / 2,
        often_blank=np.where(rng.random(400) < 0.9, np.nan, rng.random(400)),
    )
    assert find_leaks(examined(table).dataset) == ["price", "status", "score"]


def test_what_describes_a_patient_is_no_leak(rng):
    weights = rng.normal(size=40)
    table = visits(rng, 40, 30, who=lambda p, _: f"P{p}", weight=lambda p, _: weights[p])
    assert not find_leaks(examined(table).dataset)
    assert not find_leaks(examined(numbered(rng, 600)).dataset)
