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

Numbers = NDArray[np.int32]

_JUDGES = 256  # The most rows of a node that its splits are judged on.
_DRAWS = 20  # For each split to try, before a node is taken to have no more.
_LARGEST_PURE = 12  # Rows. A larger node is cut even if its targets agree, to keep leaves local.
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

    def importance(self, points: Floats, own: NDArray[np.intp]) -> float:
        return float(self.gains[own].sum())


@record
class _Rows(NamedTuple):
    """A split's gain is that of the summed squares of `values`, bin by bin."""

    columns: NDArray[np.float32]  # (features, rows)
    targets: Floats
    bins: Numbers
    values: Floats  # Each times its weight.
    weights: Floats
    varying: Numbers  # The features that are worth a try.


@record
class _Workspace(NamedTuple):
    order: Numbers  # Each node's rows lie together here.
    spans: Numbers  # (nodes, 2)
    local: Numbers  # For each bin, its number within the node at hand, or -1.
    judged: Numbers  # (2, rows): the rows that judge a node's splits, and their local bins.
    sums: Floats  # (2, bins): of the node, and of its left side.
    seed: NDArray[np.uint64]


class Grower:
    """Grows trees on one set of rows, for any targets, and keeps them."""

    def __init__(self, training: Training) -> None:
        rows, self._training = len(training.points), training
        self._columns = np.ascontiguousarray(training.points.T)
        self._varying = np.flatnonzero(np.ptp(self._columns, axis=1)).astype(np.int32)
        self._workspace = _Workspace(
            np.arange(rows, dtype=np.int32),
            np.empty((2 * rows, 2), np.int32),
            np.full(rows, -1, np.int32),
            np.empty((2, _JUDGES), np.int32),
            np.empty((2, _JUDGES)),
            np.array([zlib.crc32(training.points[0].tobytes())], np.uint64),  # Unlike other folds'.
        )
        self._trees: list[list[NDArray[Any]]] = []
        self._gains = np.zeros(len(self._columns))

    def grow(
        self, targets: Floats, has_order: bool, tries: float, smallest: int, most_nodes: int = 2**30
    ) -> tuple[Numbers, int]:
        """Add a tree. Returns the node that each row ends in, and the number of nodes.

        `tries` are the splits tried at a node, for each root of the number of features. A node of
        fewer rows than `smallest` is not split.
        """
        checkpoint()
        weights, size = self._training.weights, min(most_nodes, 2 * len(targets))
        bins = np.zeros(len(targets), np.int32) if has_order else np.unique(targets, False, True)[1]
        values = targets * weights if has_order else weights.copy()
        rows = _Rows(self._columns, targets, bins.astype(np.int32), values, weights, self._varying)
        nodes = np.empty(size, np.int32), np.empty(size), np.empty(size, np.int32)
        ends, count = np.empty(len(targets), np.int32), math.ceil(tries * len(self._varying) ** 0.5)
        size = _grow(rows, count, smallest, self._workspace, *nodes, self._gains, ends)
        self._trees.append([part[:size].copy() for part in nodes])
        return ends, size

    def arrays(self) -> tuple[Numbers, Numbers, Floats, Numbers, Floats]:
        """The fields of `Trees`."""
        sizes = [len(tree[0]) for tree in self._trees]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        features, thresholds, children = map(np.concatenate, zip(*self._trees, strict=True))
        thresholds += self._training.centre[features]
        return roots, features, thresholds, children + roots.repeat(sizes), self._gains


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
    """One tree, breadth first. Returns the number of its nodes."""
    order, spans = space.order, space.spans
    spans[0, 0], spans[0, 1], node, size = 0, len(order), 0, 1
    while node < size:
        start, end = spans[node, 0], spans[node, 1]
        feature, threshold, gain = -1, np.inf, 0.0
        if end - start >= smallest and size + 2 <= len(features):
            feature, threshold, gain = _choose(rows, order[start:end], tries, space)
        features[node], thresholds[node], children[node] = max(0, feature), threshold, node
        if feature >= 0:
            column, middle = rows.columns[feature], start
            for i in range(start, end):
                row = order[i]
                order[i], order[middle] = order[middle], row
                middle += column[row] <= threshold
            spans[size, 0], spans[size, 1] = start, middle
            spans[size + 1, 0], spans[size + 1, 1] = middle, end
            children[node], size = size, size + 2
            gains[feature] += gain
        else:
            for i in range(start, end):
                ends[order[i]] = node
        node += 1
    return size


@step
def _choose(rows: _Rows, own: Numbers, tries: int, space: _Workspace) -> tuple[int, float, float]:
    """A node's feature, threshold and gain. The feature is -1 if it should stay a leaf."""
    is_mixed = False
    for row in own:
        is_mixed |= rows.targets[row] != rows.targets[own[0]]
    if not is_mixed and len(own) <= _LARGEST_PURE:
        return -1, np.inf, 0.0
    judges, local, whole, left = space.judged[0], space.judged[1], space.sums[0], space.sums[1]
    n_judges, n_bins, weight = min(len(own), _JUDGES) * is_mixed, 0, 0.0
    for i in range(n_judges):
        row = judges[i] = own[i if len(own) == n_judges else _draw(space.seed, len(own))]
        if space.local[rows.bins[row]] < 0:
            space.local[rows.bins[row]], whole[n_bins] = n_bins, 0.0
            n_bins += 1
        local[i] = space.local[rows.bins[row]]
        whole[local[i]] += rows.values[row]
        weight += rows.weights[row]
    for i in range(n_judges):
        space.local[rows.bins[judges[i]]] = -1

    best: tuple[Any, Any, float] = (-1, np.inf, -1.0)
    tried = 0
    for _ in range(_DRAWS * tries):
        one, at = own[_draw(space.seed, len(own))], _draw(space.seed, len(own))
        for _ in range(min(len(own), _JUDGES) * is_mixed):
            if rows.targets[own[at]] != rows.targets[one]:
                break
            at = at + 1 if at + 1 < len(own) else 0
        feature = np.int64(rows.varying[_draw(space.seed, len(rows.varying))])
        column = rows.columns[feature]
        low, high = min(column[one], column[own[at]]), max(column[one], column[own[at]])
        if low == high:
            continue
        threshold = low + (np.float64(high) - low) * (_draw(space.seed, 1022) + 1) / 1024
        left_weight, gain = 0.0, 0.0
        for i in range(n_bins):
            left[i] = 0.0
        for i in range(n_judges):
            row = np.uint32(judges[i])
            goes_left = np.float64(column[row] <= threshold)
            left[np.uint32(local[i])] += goes_left * rows.values[row]
            left_weight += goes_left * rows.weights[row]
        if 0 < left_weight < weight * (1 - 1e-9):
            for i in range(n_bins):
                gain += (left[i] - whole[i] * left_weight / weight) ** 2
            gain *= weight / (left_weight * (weight - left_weight)) * len(own) / n_judges
        if gain > best[2]:
            best = feature, threshold, gain
        if (tried := tried + 1) >= tries or not is_mixed:
            break
    return best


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
