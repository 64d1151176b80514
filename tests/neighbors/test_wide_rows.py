"""Principal axes, and measuring by parts, change no answer."""

import numpy as np
import pytest

import naive
from knntune import kneighbors
from knntune.neighbors import index, principal, searchers, settling
from knntune.neighbors.index import Index
from knntune.neighbors.votes import Ballots


def few_directions(rng, rows, columns=130):
    strong = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, columns))
    return strong + 0.3 * rng.normal(size=(rows, columns))


TABLES = {
    "real": lambda points: points,
    "whole numbers": lambda points: (points / 4).round(),
    "offset": lambda points: points + 1.7e12,
    "huge": lambda points: points * 1e200,
    "tiny": lambda points: points * 1e-200,
    "copies": lambda points: points[np.arange(len(points)) % 700],
    "one strong column": lambda points: points * np.r_[1e3, np.ones(points.shape[1] - 1)],
    "one direction": lambda points: points[:, :1] * np.ones(points.shape[1]),
}


@pytest.fixture
def answered(monkeypatch):
    """How many queries each scan of principal axes answers. They are tried however few come."""
    counts, answer = [], searchers.PrincipalScanner.answer

    def note(self, job):
        answer(self, job)
        counts.append(job.answered.sum())

    monkeypatch.setattr(index, "_AXES_RETURN", 0)
    monkeypatch.setattr(index, "_MANY_COLUMNS", 100)
    monkeypatch.setattr(index.Index, "_tree_pays", lambda *_: False)
    monkeypatch.setattr(searchers.PrincipalScanner, "answer", note)
    return counts


@pytest.mark.parametrize("k", [1, 30])
@pytest.mark.parametrize("table", TABLES)
def test_principal_axes_give_the_naive_answer_with_its_ties(answered, table, k):
    rng = np.random.default_rng(k)
    points = few_directions(rng, 4061)
    points[:3] *= 50  # Off the grid.
    points[3:20] = rng.normal(size=(17, 130))  # Off the axes.
    queries, rows = np.split(TABLES[table](points), [61])
    tally = Ballots(rng.integers(3, size=4000, dtype=np.int32), np.empty((4000, 0))).tally
    (own := Index(rows, tally)).prepare(queries, k)
    found = own.search(queries, k)
    np.testing.assert_equal(found, Index(rows, tally, algorithm="brute").search(queries, k))
    expected = naive.nearest(naive.minkowski(rows, queries, 2), k)[0]
    np.testing.assert_allclose(found.distances, expected, rtol=1e-13)
    assert table == "copies" or 30 < sum(answered) <= 58


def test_no_projection_makes_a_distance_longer():
    rows = few_directions(np.random.default_rng(0), 3000, 200)
    order = np.arange(3000, dtype=np.int32)
    axes = principal.find_axes(rows, order, index.find_extent(rows, 1), rows[:32], 5)
    points, whole = axes.project(rows, order, 2)
    along, in_all = (
        np.linalg.norm(np.diff(each, axis=0), axis=1)
        for each in (points, whole.values[:3000] * 1.0)
    )
    assert (along <= in_all).all() and np.median(along / in_all) > 0.9


def test_rows_with_no_strong_direction_get_the_plain_scan(answered):
    points = np.random.default_rng(0).normal(size=(3000, 130))
    kneighbors(points, points[:200], 5)
    assert not answered


@pytest.mark.parametrize("p", [1, 2, 1.5])
def test_measuring_by_parts_changes_nothing(monkeypatch, p):
    points = np.random.default_rng(0).integers(3, size=(700, 100)) * 1.0
    at_once = kneighbors(points, points, 40, p)
    monkeypatch.setattr(settling, "_PART_BYTES", 80_000)
    assert settling.count_parts(points, 350 * 40) == 7
    np.testing.assert_equal(kneighbors(points, points, 40, p), at_once)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_a_full_shortlist_is_settled_and_filled_again(monkeypatch, algorithm):
    points = np.random.default_rng(0).normal(size=(900, 3))
    expected = naive.nearest(naive.minkowski(points, points, 1), 600)[1]
    monkeypatch.setattr(searchers, "_SMALLEST_TASK", 1e12)
    np.testing.assert_array_equal(
        kneighbors(points, points, 600, 1, algorithm=algorithm)[1], expected
    )
