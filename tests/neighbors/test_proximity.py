import numpy as np
import pytest

import naive
from knntune.neighbors.proximity import ProximityIndex
from knntune.neighbors.votes import Ballots


@pytest.mark.parametrize("k", [1, 7, 150])
@pytest.mark.parametrize(("trees", "leaves"), [(1, 3), (2, 4), (4, 60), (16, 8), (9, 25)])
def test_it_gives_the_naive_neighbours_and_ties(trees, leaves, k):
    """With few leaves there are many copies, and with many most rows are at distance 1."""
    rng = np.random.default_rng(k)
    references, labels = rng.integers(0, leaves, (300, trees)) * 1.0, rng.integers(0, 3, 300)
    queries = rng.integers(0, leaves + 3, (40, trees)) * 1.0  # Some leaves hold no reference.
    index = ProximityIndex(references, Ballots(labels.astype(np.int32), np.empty((300, 0))).tally)
    others = naive.proximity(references, references[:40]) + np.eye(40, 300) * 9
    for found, distances in (
        (index.search(queries, k), naive.proximity(references, queries)),
        (index.search_others(references[:40], np.arange(40), k), others),
    ):
        np.testing.assert_array_equal(found[:2], naive.nearest(distances, k))
        tied = distances == np.sort(distances)[:, [k - 1]]
        np.testing.assert_array_equal(found.ties[..., 0], tied @ np.eye(3)[labels])
