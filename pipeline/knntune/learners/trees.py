"""Randomised decision trees, as arrays. The forest and the boosted margins are made of them.

A split is the best of a few random ones. Each lies between two rows with different targets, in a
feature where they differ (Cutler and Zhao, 2001), so it needs no pass to find a feature's range and
suits sparse features too.
"""

import math
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.halting import checkpoint
from knntune.learners.embedding import Floats, Transform
from knntune.learners.learner import Training
from knntune.neighbors.compiling import inlined, kernel, read_only, record, step
from knntune.neighbors.simd import full, gather, if_at_most, load, store

Numbers = NDArray[np.int32]
Singles = NDArray[np.float32]

_JUDGES = 256  # The most rows of a node that its splits are judged on.
_DRAWS = 20  # For each split to try, before a node is taken to have no more.
_TOGETHER = 8  # Splits that are judged at once, one in each lane.
_LARGEST_PURE = 12  # Rows. A larger node is cut even if its targets agree, to keep leaves local.
NO_BINS = np.empty(0, np.int32)
_ABREAST = 1024  # Rows that walk down a tree together, so that their loads overlap.


@dataclass(frozen=True, eq=False)
class Trees(Transform):
    """Each row goes to the number of its leaf in each tree.

    From a node, a row goes to `children`, or to the node after that if its feature is above the
    threshold. A leaf is its own child, and has an infinite threshold.
    """

    roots: Numbers
    features: Numbers  # For a leaf, 0.
    thresholds: Floats
    children: Numbers
    gains: Floats  # For each feature, how much its splits lowered the impurity.

    def apply(self, features: Floats) -> Floats:
        leaves = np.empty((len(features), len(self.roots)))
        arrays: tuple[Any, ...] = (
            features,
            self.roots,
            self.features,
            self.thresholds,
            self.children,
        )
        _descend(*map(read_only, arrays), np.empty((2, _ABREAST), np.uint32), leaves)
        return leaves

    def importances(self, points: Floats, owners: NDArray[np.int64]) -> Floats:
        return np.asarray(np.bincount(owners, self.gains), np.float64)


@record
class _Rows(NamedTuple):
    """A split's gain is that of the summed squares of the weighted targets, bin by bin."""

    points: Singles  # (rows, features)
    columns: Singles  # The same as (features, rows), which is faster to split a large node by.
    targets: Floats
    bins: Numbers  # Each row's class, or nothing if the targets are numbers.
    weights: Floats


@record
class _Workspace(NamedTuple):
    order: Numbers  # Each node's rows lie together here.
    spans: Numbers  # (nodes, 3): where they start and end; and a list of the nodes still to split.
    local: Numbers  # For each bin, its number within the node at hand, or -1.
    # The rows that judge a node, their local bins, and for each the next with another target.
    judges: Numbers
    amounts: Singles  # Their weights, what they add to their bins, and each bin's sum.
    features: Numbers  # Of the splits at hand.
    splits: Singles  # Their thresholds, their gains, and each bin's sum on their left.
    seed: NDArray[np.uint64]


class Grower:
    """Grows trees on one set of rows, for any targets, and keeps them."""

    def __init__(self, training: Training) -> None:
        rows, self._training = len(training.points), training
        self._varying = np.flatnonzero(np.ptp(training.points, axis=0))
        points = training.points.take(self._varying, axis=1)
        self._tables = points, np.ascontiguousarray(points.T)
        self._workspace = _Workspace(
            np.arange(rows, dtype=np.int32),
            np.empty((2 * rows, 3), np.int32),
            np.full(rows, -1, np.int32),
            np.empty((3, _JUDGES), np.int32),
            np.empty((3, _JUDGES), np.float32),
            np.zeros(_TOGETHER, np.int32),
            np.zeros((2 + _JUDGES, _TOGETHER), np.float32),
            np.array([zlib.crc32(training.points[0].tobytes())], np.uint64),  # Unlike other folds'.
        )
        self._trees: list[list[NDArray[Any]]] = []
        self._gains = np.zeros(len(self._varying))

    def grow(
        self, targets: Floats, bins: Numbers, tries: float, smallest: int, most_nodes: int = 2**30
    ) -> tuple[Numbers, int]:
        """Add a tree. Returns the node that each row ends in, and the number of nodes.

        `bins` number the classes from 0, or are `NO_BINS`. `tries` are the splits tried at a node,
        for each root of the number of features. A node of fewer rows than `smallest` is not split.
        """
        checkpoint()
        rows, size = (
            _Rows(*self._tables, targets, bins, self._training.weights),
            min(most_nodes, 2 * len(targets)),
        )
        nodes = np.empty(size, np.int32), np.empty(size), np.empty(size, np.int32)
        ends, count = np.empty(len(targets), np.int32), math.ceil(tries * len(self._varying) ** 0.5)
        size = _grow(rows, count, smallest, self._workspace, *nodes, self._gains, ends)
        self._trees.append([part[:size].copy() for part in nodes])
        return ends, size

    def arrays(self) -> tuple[Numbers, Numbers, Floats, Numbers, Floats]:
        """The fields of `Trees`."""
        sizes, gains = [len(tree[0]) for tree in self._trees], np.zeros(len(self._training.centre))
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        features, thresholds, children = map(np.concatenate, zip(*self._trees, strict=True))
        features, gains[self._varying] = (
            np.append(self._varying, 0).astype(np.int32)[features],
            self._gains,
        )
        thresholds += self._training.centre[features]
        return roots, features, thresholds, children + roots.repeat(sizes), gains


@kernel
def _grow(
    rows: _Rows,
    tries: int,
    smallest: int,
    space: _Workspace,
    features: Numbers,
    thresholds: Floats,
    children: Numbers,
    gains: Floats,
    ends: Numbers,
) -> int:
    """One tree. Returns the number of its nodes.

    If those are limited it grows breadth first, and otherwise depth first, which stays in cache.
    """
    order, spans, is_limited = space.order, space.spans, len(features) < 2 * len(ends)
    spans[0, 0], spans[0, 1], spans[0, 2], first, last, size = 0, len(order), 0, 0, 1, 1
    while first < last:
        node = spans[first if is_limited else last - 1, 2]
        first, last = first + is_limited, last - (not is_limited)
        start, end = spans[node, 0], spans[node, 1]
        feature, threshold, gain = -1, np.inf, 0.0
        if end - start >= smallest and size + 2 <= len(features):
            feature, threshold, gain = _choose(rows, order[start:end], tries, space)
        features[node], thresholds[node], children[node] = feature, threshold, node
        if feature >= 0:
            column = rows.columns[feature] if end - start > _JUDGES else rows.points[:, feature]
            middle = np.uint32(start)
            for i in range(np.uint32(start), np.uint32(end)):
                row = order[i]
                order[i], order[middle] = order[middle], row
                middle = np.uint32(middle + (column[np.uint32(row)] <= threshold))
            spans[size, 0], spans[size, 1], spans[last, 2] = start, middle, size
            spans[size + 1, 0], spans[size + 1, 1], spans[last + 1, 2] = middle, end, size + 1
            children[node], size, last = size, size + 2, last + 2
            gains[feature] += gain
        else:
            for i in range(start, end):
                ends[order[i]] = node
    return size


@step
def _choose(rows: _Rows, own: Numbers, tries: int, space: _Workspace) -> tuple[int, float, float]:
    """A node's feature, threshold and gain. The feature is -1 if it should stay a leaf."""
    n_judges = min(len(own), _JUDGES)
    n_bins, weight, is_mixed = _seat_judges(rows, own, n_judges, space)
    best: tuple[Any, Any, Any] = (-1, np.inf, -1.0)
    if not is_mixed and len(own) <= _LARGEST_PURE:
        return best
    draws, tries = _DRAWS * tries, min(tries, (n_judges - 1) ** 2) if is_mixed else 1
    while tries > 0 and draws > 0:
        count, draws = _draw_splits(rows, n_judges, min(tries, _TOGETHER), draws, space)
        _judge_splits(rows.points, n_judges * is_mixed, n_bins, weight, space)
        for lane in range(count):
            gain = space.splits[1, lane] * len(own) / n_judges
            gain = gain if 0 < gain < np.inf else 0.0
            if gain > best[2]:
                best = np.int64(space.features[lane]), np.float64(space.splits[0, lane]), gain
        tries -= count
    return best


@inlined
def _seat_judges(
    rows: _Rows, own: Numbers, n_judges: int, space: _Workspace
) -> tuple[int, float, bool]:
    """Returns the number of their bins, their weight, and whether their targets differ."""
    judges, local, others = space.judges[0], space.judges[1], space.judges[2]
    weights, values, sums = space.amounts[0], space.amounts[1], space.amounts[2]
    has_bins, n_bins, weight = len(rows.bins) > 0, 0, 0.0
    for i in range(n_judges):
        row = judges[i] = own[i if len(own) == n_judges else _draw(space.seed, len(own))]
        place = np.uint32(rows.bins[row] if has_bins else 0)
        if space.local[place] < 0:
            space.local[place], sums[n_bins] = n_bins, 0.0
            n_bins += 1
        local[i], weights[i] = space.local[place], rows.weights[row]
        values[i] = rows.weights[row] * (1.0 if has_bins else rows.targets[row])
        sums[np.uint32(local[i])] += values[i]
        weight += weights[i]
    other, last = n_judges - 1, rows.targets[judges[n_judges - 1]]
    for i in range(n_judges - 1, -1, -1):  # Those of the last run go round to the first unlike it.
        space.local[np.uint32(rows.bins[judges[i]] if has_bins else 0)] = -1
        other = i if rows.targets[judges[i]] != last else other
    is_mixed = other < n_judges - 1
    for i in range(n_judges - 1, -1, -1):
        target = rows.targets[judges[i]]
        other, last = i + 1 if target != last else other, target
        others[i] = other
    return n_bins, weight, is_mixed


@inlined
def _draw_splits(
    rows: _Rows, n_judges: int, wanted: int, draws: int, space: _Workspace
) -> tuple[int, int]:
    """Returns how many were found, and the draws that are left."""
    count = 0
    while count < wanted and draws > 0:
        first, second = _draw(space.seed, n_judges), _draw(space.seed, n_judges)
        one, other = space.judges[0, first], space.judges[0, second]
        if rows.targets[one] == rows.targets[other]:
            unlike = space.judges[0, space.judges[2, second]]
            other = unlike if rows.targets[unlike] != rows.targets[one] else other
        a, b = rows.points[one], rows.points[other]
        for _ in range(_DRAWS):
            feature, draws = np.uint32(_draw(space.seed, len(a))), draws - 1
            if a[feature] != b[feature]:
                low, high = min(a[feature], b[feature]), max(a[feature], b[feature])
                cut = np.float32(low + (high - low) * (_draw(space.seed, 1022) + 1) / 1024)
                space.features[count], space.splits[0, count] = feature, cut if cut < high else low
                count += 1
                break
    return count, draws


@inlined
def _judge_splits(
    points: Singles, n_judges: int, n_bins: int, weight: float, space: _Workspace
) -> None:
    """Write their gains. One with no weight on a side has no finite gain above 0."""
    features, thresholds = load(space.features, 0, _TOGETHER), load(space.splits, 0, _TOGETHER)
    lefts = space.splits[2:]
    gains = left_weights = full(np.float32(0), _TOGETHER)
    for i in range(n_bins):
        store(lefts, i * _TOGETHER, gains)
    for i in range(n_judges):
        values, at = (
            gather(points, space.judges[0, i] * points.shape[1], features),
            space.judges[1, i] * _TOGETHER,
        )
        left_weights += if_at_most(values, thresholds, space.amounts[0, i])
        added = if_at_most(values, thresholds, space.amounts[1, i])
        store(lefts, at, load(lefts, at, _TOGETHER) + added)
    shares = left_weights / weight
    for i in range(n_bins):
        excess = load(lefts, i * _TOGETHER, _TOGETHER) - shares * space.amounts[2, i]
        gains += excess * excess
    store(
        space.splits,
        _TOGETHER,
        if_at_most(shares, 1 - 1e-5, gains / (left_weights - left_weights * shares)),
    )


@inlined
def _draw(seed: NDArray[np.uint64], choices: int) -> Any:
    """From 0 to `choices` - 1, by Knuth's 64-bit linear congruential generator."""
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(seed[0] >> np.uint64(33)) * choices >> 31


@kernel
def _descend(
    points: Floats,
    roots: Numbers,
    features: Numbers,
    thresholds: Floats,
    children: Numbers,
    workspace: NDArray[np.uint32],
    out: Floats,
) -> None:
    """A level at a time, with no branch. The rows that have reached their leaf drop out."""
    nodes, walkers = workspace[0], workspace[1]
    for start in range(0, len(points), _ABREAST):
        rows, leaves = points[start : start + _ABREAST], out[start : start + _ABREAST]
        for tree in range(len(roots)):
            root, walking = roots[tree], len(rows)
            for i in range(walking):
                nodes[i], walkers[i] = root, i
            while walking:
                before, walking = walking, 0
                for i in range(before):
                    node, row = nodes[i], walkers[i]
                    above = rows[row, np.uint32(features[node])] > thresholds[node]
                    child = np.uint32(children[node] + above)
                    leaves[row, tree] = child - root
                    nodes[np.uint32(walking)], walkers[np.uint32(walking)] = child, row
                    walking += children[child] != child
