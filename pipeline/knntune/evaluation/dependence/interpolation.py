"""Find rows that were made by interpolating between two others of their class, as SMOTE does.

Such a row lies on the line between its parents, up to rounding. Lengths here are counted in each
column's smallest step, so that rounding moves a row by at most 1 in each.
"""

import math

import numpy as np

from knntune.evaluation.dependence.duplicates import search_all
from knntune.evaluation.dependence.probe import NEIGHBORS, Codes, Floats, Probe, search
from knntune.threads import spread

_SCREENED, _MOST_COLUMNS, _BLOCK_ROWS, _PASSES = 300, 32, 256, 6
# One parent is among a row's nearest real rows, and the other, if it is an outlier, among so many.
_FAR_PARENT, _PAIRS = 128, 1024
_PRECISION = 2e-6  # Of a column's largest value: files often keep six or seven digits.
# A class has made rows if this share of it, and this many of the screened rows, lie on a line.
_LEAST_SHARE, _FEWEST_MADE = 0.1, 5
# Chance puts more rows up to this many tolerances off a line than on it. Interpolation does not.
_NEAR_MISS, _MISSES_PER_HIT = 4, 0.3
# Odds against chance: to show that a class has made rows, and then to find each of them.
_PROOF, _SIGN = 2e4, 200
_OPPOSITE = -0.8  # The cosine between the ways to two parents, however coarse the rounding.
# With fewer rows left, the columns are one straight line, and nothing was made.
_FEWEST_REAL = 4


def find_parents(probe: Probe) -> Codes | None:
    """(rows, 2): the real rows that each was made from, or -1. None if all rows are real."""
    columns, dataset = list(probe.measures[:_MOST_COLUMNS]), probe.dataset
    if len(columns) < 2:
        return None
    largest = np.fmax.reduce(np.abs(dataset.values[probe.queries][:, columns]), initial=0)
    steps = np.maximum(probe.steps[columns], _PRECISION * largest)

    def in_steps(rows: Codes) -> Floats:
        return np.nan_to_num(dataset.values[rows[..., None], columns] / steps).clip(-1e9, 1e9)

    screened = slice(None, None, -(-len(probe.queries) // _SCREENED))
    queries, nearest = probe.queries[screened], probe.nearest(probe.measures)[1][screened]
    offsets = _best_lines(in_steps(queries), in_steps(nearest), nearest, _PROOF)[0]
    counts = (None, offsets <= 1, (offsets > 1) & (offsets <= _NEAR_MISS))
    sizes, hits, misses = (np.bincount(dataset.strata[queries], each) for each in counts)
    made = (hits >= np.maximum(_LEAST_SHARE * sizes, 1)) & (misses <= _MISSES_PER_HIT * hits)
    if hits[made].sum() < _FEWEST_MADE:
        return None

    points, parents = probe.points(probe.measures), np.full((len(dataset), 2), -1)
    for label in np.unique(dataset.strata):  # One with few screened rows may have been missed.
        if label >= len(made) or made[label] or sizes[label] * _LEAST_SHARE < _FEWEST_MADE:
            rows = np.flatnonzero(dataset.strata == label)
            found = _trace(points[rows], in_steps(rows), probe.threads)
            parents[rows] = np.where(found < 0, -1, rows[found])
    return parents if parents.max() >= 0 else None


def _trace(points: Floats, cells: Floats, threads: int) -> Codes:
    """The parents of one class's rows.

    Made rows crowd a row's parents out of its neighbours. So each pass searches only among the
    rows that still seem real, and the last finds real parents alone.
    """
    parents, everyone = np.full((len(points), 2), -1), np.arange(len(points))
    if len(points) <= _FEWEST_REAL:
        return parents

    def settle(rows: Codes, nearest: Codes) -> None:
        def work(start: int) -> None:
            own, others = rows[start : start + _BLOCK_ROWS], nearest[start : start + _BLOCK_ROWS]
            offsets, ends = _best_lines(cells[own], cells[others], others, _SIGN)
            parents[own[offsets <= 1]] = ends[offsets <= 1]

        spread(work, range(0, len(rows), _BLOCK_ROWS), threads)

    for rows, _, nearest in search_all(points, NEIGHBORS, threads, passes=1):
        settle(rows, nearest)
    for _ in range(_PASSES):
        is_real = parents[:, 0] < 0
        real = everyone[is_real]
        if len(real) < _FEWEST_REAL or len(real) > (1 - _LEAST_SHARE) * len(points):
            return np.full_like(parents, -1)
        unsettled = everyone[is_real | ~is_real[parents].all(axis=1)]
        settle(unsettled, real[search(points[real], points[unsettled], _FAR_PARENT, threads)[1]])
        if (parents[real] < 0).all():
            break

    # A row that was made within rounding of one parent shows no line, but is as good as a copy.
    real = everyone[parents[:, 0] < 0]
    twins = real[search(points[real], points[real], 2, threads)[1]].min(axis=1)
    close = (twins < real) & (np.linalg.norm(cells[real] - cells[twins], axis=1) <= _margin(cells))
    parents[real[close]] = twins[close, None]
    for _ in range(_PASSES):  # A parent that was made itself gives way to its own nearer parent.
        parents = np.where(
            (parents >= 0) & (parents[parents, 0] >= 0), parents[parents, 0], parents
        )
    return parents


def _margin(cells: Floats) -> float:
    """Rows that are nearer than this to each other give no direction."""
    return 2 * math.sqrt(cells.shape[-1])


def _best_lines(own: Floats, others: Floats, positions: Codes, odds: float) -> tuple[Floats, Codes]:
    """For each row, the two others that it lies most nearly between, the nearer one first.

    Returns how far it is from their line, in tolerances, and their positions. It is infinitely far
    unless the `odds` are against meeting that line by chance, as one does on a coarse grid.
    """
    arrows, each = others - own[:, None], np.arange(len(own))
    lengths = np.linalg.norm(arrows, axis=2, keepdims=True)
    directions = arrows / np.where(lengths > _margin(own), lengths, np.inf)
    near = directions[:, : _PAIRS // others.shape[1]]
    cosines = (near @ directions.transpose(0, 2, 1)).reshape(len(own), -1)
    ends = np.sort(np.divmod(cosines.argmin(axis=1), others.shape[1]), axis=0)
    start, span = arrows[each, ends[0]], arrows[each, ends[1]] - arrows[each, ends[0]]
    along = -(start * span).sum(axis=1) / np.square(span).sum(axis=1).clip(1)
    offsets = np.sqrt(np.square(start + along[:, None] * span).mean(axis=1))
    # One column fixes the place on the line, and each of the others could have missed it.
    misses = np.log(np.abs(span / 2).clip(1))
    is_telling = misses.sum(axis=1) - misses.max(axis=1) >= math.log(odds)
    is_between = cosines.min(axis=1) < _OPPOSITE
    return np.where(is_telling & is_between, offsets, np.inf), positions[each, ends].T
