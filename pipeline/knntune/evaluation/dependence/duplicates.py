"""Find exact and near copies of a record, and tell them from rows that are alike by nature.

A copy in the training rows gives a test row's label away. But in a coarse table different cases
look alike, new ones will too, and keeping them apart would understate the model. Copying leaves
two marks that chance does not: twins agree on the label, and they are far more common than near
twins, which differ in one cell.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.datasets.fingerprints import cell_hashes
from knntune.evaluation.dependence.probe import (
    LEAST_RISE,
    NEIGHBORS,
    Codes,
    Floats,
    Grouping,
    Probe,
    makes_groups,
    search,
)
from knntune.neighbors.index import without_own
from knntune.threads import spread

# A row that fills this share of a table is a common state, such as "nothing measured". Held
# together it would be most of a fold. The floor keeps a tiny table's copies from passing for one.
COMMON_SHARE = 0.1
COMMON_ROWS = 20
# Twins are copies if their odds are this many times those of near twins. Chance gives 1, and
# columns that depend on each other somewhat more.
ODDS_BEYOND_CHANCE = 4
# Odds mean little once most rows have a twin, so their share is capped. The cap is higher where no
# row stands alone: a natural sample has rare cases, and a table stacked on itself has none.
MAX_TWIN_SHARE = 0.8
MAX_TWIN_SHARE_IF_ALL = 0.95
# Near twins are counted on this many rows, in the columns where enough of those rows differ.
PROBES = 1000
MIN_CHANGED = 50

# Near copies. Among independent rows that fill D dimensions, m * D * log(d[m + 1] / d[m]) follows
# an exponential distribution, where d[m] is the distance to the m-th neighbour. The first of these
# proves a gap, and the second is enough for two rows that name each other.
_CLEAR_GAP, _LIKELY_GAP, _LEAST_RATIO = 8, 3, 1.15
# On a grid, all distances come in jumps. They are blurred by this many of its steps.
_BLUR = 2
# Where clumps touch, a row's gap closes. It still names as many rows as a clear clump usually has,
# within the radius that this share of those keep to, into clumps of this many times their size.
_USUAL_RADIUS, _LARGEST_MERGED = 0.95, 2
# That also joins rows that are merely alike, so it is kept only for this much rise.
_MOSTLY_CLUMPS = 0.25
_FEWEST_MEASURES = 3
# A longer table is searched in cells of this many rows, cut anew in each pass.
_WHOLE_ROWS, _CELL_ROWS, _PASSES = 50_000, 2000, 3


def find_records(dataset: Dataset) -> Codes | None:
    """A code from 0 for each row, shared only by exact copies. None if there are none.

    Studies of journal format 1 were split by this very rule, and need it to resume.
    """
    hashes = dataset.fingerprints
    patterns, distinct = pd.factorize(hashes)
    if len(distinct) == len(dataset):
        return None
    rows = np.flatnonzero(~is_common_state(hashes))
    if not _copied(dataset, rows, hashes[rows]):
        return None
    records = np.arange(len(dataset))
    records[rows] = len(dataset) + patterns[rows]
    return pd.factorize(records)[0]


def is_common_state(hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
    return _occurrences(hashes) > max(COMMON_SHARE * len(hashes), COMMON_ROWS)


def by_near_copies(probe: Probe, given: Grouping | None) -> Grouping | None:
    """Small clumps of rows, with a gap between them and all others, if they matter.

    They come on top of the `given` grouping. Where there are measures, they alone count: rows
    that share all categories clump by nature.
    """
    view = probe.measures if len(probe.measures) >= _FEWEST_MEASURES else probe.everything
    blur, strata = _BLUR * probe.coarsest_step(view), probe.dataset.strata
    distances, nearest = probe.nearest(view)
    logs = _logs(distances, blur)
    half = logs.shape[1] // 2
    dimensions = math.log(2) / max(np.median(logs[:, 2 * half - 1] - logs[:, half - 1]), 0.01)

    # The search of all rows is spared unless the sample's clumps seem to matter.
    sizes = _clump_sizes(distances, blur, dimensions, _CLEAR_GAP)
    wrong = strata[probe.queries] != strata[nearest].T
    changes = 1.0 * wrong[sizes, np.arange(len(sizes))] - wrong[0]
    if given:
        changes *= ~given.relates(probe.queries, nearest[:, :1])[:, 0]
    if probe.rise(changes)[0] < LEAST_RISE:
        return None
    usual = np.median(sizes[sizes > 0])
    radius = np.quantile(distances[sizes > 0, sizes[sizes > 0] - 1], _USUAL_RADIUS)
    k = min(NEIGHBORS, 2 * int(np.quantile(sizes[sizes > 0], _USUAL_RADIUS)) + 2)
    firm, loose, lengths = [], [], []
    for rows, distances, nearest in search_all(probe.points(view), k, probe.threads, _PASSES):
        ranks = np.arange(nearest.shape[1])
        links = np.stack(np.broadcast_arrays(rows[:, None], nearest))
        inside = ranks < _clump_sizes(distances, blur, dimensions, _LIKELY_GAP)[:, None]
        near = (ranks < usual) & (distances <= radius)
        firm.append(links[:, inside].astype(np.int32))
        loose.append(links[:, near].astype(np.int32))
        lengths.append(distances[near])
    clumps = _clumps(np.hstack(firm), len(strata))
    merged = _merged(
        clumps, np.hstack(loose), np.concatenate(lengths), _LARGEST_MERGED * (usual + 1)
    )
    for codes, least_rise in ((merged, _MOSTLY_CLUMPS), (clumps, LEAST_RISE)):
        found = Grouping("copies", codes, probe.everything, least_rise=least_rise)
        if makes_groups(codes) and probe.weigh(found, given).matters:
            return found
    return None


def search_all(
    points: Floats, k: int, threads: int, passes: int
) -> Iterator[tuple[Codes, Floats, Codes]]:
    """Batches of rows, with the distances and positions of their k nearest others.

    A long table is cut along random directions, which seldom parts rows that are very near.
    """
    rng, whole = np.random.default_rng(0), len(points) <= _WHOLE_ROWS

    def cells(rows: Codes, lines: Floats, depth: int = 0) -> list[Codes]:
        if depth == len(lines):
            return [rows]
        line = lines[depth, rows]
        halves = np.split(rows[line.argpartition(len(rows) // 2)], [len(rows) // 2])
        return [cell for half in halves for cell in cells(half, lines, depth + 1)]

    def search_within(rows: Codes) -> tuple[Codes, Floats, Codes]:
        distances, found = search(points[rows], points[rows], k + 1, threads)
        return rows, *without_own(distances, rows[found], rows)

    for _ in range(1 if whole else passes):
        cuts = 0 if whole else math.ceil(math.log2(len(points) / _CELL_ROWS))
        lines = np.einsum("kj,ij->ki", rng.standard_normal((cuts, points.shape[1])), points)
        yield from spread(search_within, cells(np.arange(len(points)), lines), threads)


def _logs(distances: Floats, blur: float) -> Floats:
    return np.log(distances**2 + blur**2 + 1e-18) / 2


def _clump_sizes(distances: Floats, blur: float, dimensions: float, least_gap: float) -> Codes:
    """How many neighbours lie before each row's widest gap; 0 if chance explains all its gaps.

    Identical rows make no clump: those that are left have been judged to be real repeats.
    """
    gaps = np.diff(_logs(distances, blur), axis=1) * (distances[:, :-1] > 0)
    ranks = np.arange(1, distances.shape[1])
    gaps *= gaps >= np.maximum(least_gap / (ranks * dimensions), math.log(_LEAST_RATIO))
    return np.where(gaps.any(axis=1), gaps.argmax(axis=1) + 1, 0)


def _clumps(links: Codes, rows: int) -> Codes:
    """A code for each set of rows that are joined by links in both directions."""
    from scipy.sparse import csgraph, csr_array  # Slow to import, and seldom needed.

    graph = csr_array((np.ones(links.shape[1], bool), tuple(links)), (rows, rows))
    return csgraph.connected_components(graph.multiply(graph.T), directed=False)[1].astype(int)


def _merged(clumps: Codes, links: Codes, lengths: Floats, most_rows: float) -> Codes:
    """Join linked clumps, the nearest first, up to a size, or a chain would join them all."""
    from scipy.cluster.hierarchy import DisjointSet

    sizes, links = np.bincount(clumps), clumps[links]
    between = np.flatnonzero(links[0] != links[1])
    links = links[:, between[lengths[between].argsort(kind="stable")]]
    links = links[:, sizes[links].sum(axis=0) <= most_rows]
    sets, leaders = DisjointSet(np.unique(links).tolist()), np.arange(len(sizes))
    for one, other in links.T.tolist():
        if (
            sets[one] != sets[other]
            and (size := sizes[sets[one]] + sizes[sets[other]]) <= most_rows
        ):
            sets.merge(one, other)
            sizes[sets[one]] = size
    leaders[list(sets)] = [sets[clump] for clump in sets]
    return pd.factorize(leaders[clumps])[0]


def _copied(dataset: Dataset, rows: NDArray[np.intp], hashes: NDArray[np.uint64]) -> bool:
    """Whether the repeats among `rows`, which have these hashes, bear the marks of copying."""
    sizes = _occurrences(hashes)
    repeated = sizes > 1
    if not repeated.any():
        return False
    unanimous = _occurrences(hashes + dataset.target_codes[rows].astype(np.uint64)) == sizes
    if unanimous[repeated].mean() < 0.5:
        return False
    if dataset.blocks:  # Sentences and vectors do not recur by chance.
        return True
    if dataset.values.shape[1] == 1:
        # One column has no near twins. Codes and counts repeat by nature, measurements do not.
        return bool((dataset.values % 1 > 0).any())
    probes = dataset.values[np.random.default_rng(0).choice(rows, PROBES)]
    return is_beyond_chance(repeated, near_twin_share(probes, hashes))


def is_beyond_chance(has_twin: NDArray[np.bool_], chance: float) -> bool:
    twins = MAX_TWIN_SHARE_IF_ALL if has_twin.all() else min(has_twin.mean(), MAX_TWIN_SHARE)
    return bool(twins * (1 - chance) > ODDS_BEYOND_CHANCE * chance * (1 - twins))


def _occurrences(keys: NDArray[np.uint64]) -> NDArray[np.intp]:
    codes = pd.factorize(keys)[0]
    return np.bincount(codes)[codes]


def near_twin_share(probes: NDArray[np.float64], hashes: NDArray[np.uint64]) -> float:
    """How often a row that takes one differing cell from another row becomes a row of the table.

    The column where it happens most counts: a column that depends on the others, once changed,
    gives rows that could not occur, and would understate chance.
    """
    cells = cell_hashes(probes)
    change = np.roll(cells, 1, axis=0) - cells
    altered = cells.sum(axis=1, keepdims=True) + change
    exists = pd.Index(altered.ravel()).isin(hashes).reshape(altered.shape)
    changed = (change != 0).sum(axis=0)
    landed = (exists & (change != 0)).sum(axis=0)
    telling = changed >= MIN_CHANGED
    return float((landed[telling] / changed[telling]).max(initial=0))
