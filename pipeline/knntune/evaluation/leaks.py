"""Columns that give the label away by themselves.

Such a column may have been filled in after the outcome was known, or may simply be very good. Only
the user can tell, so it stays, and is named beside the score.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.errors import some_of
from knntune.evaluation.sampling import sample_rows

_ROWS, _NAMED = 2000, 5
# Sorted by such a column, neighbouring rows differ in their label this seldom, as a share of how
# often they would by chance; and by chance they would at least this many times.
_SELDOM, _FEWEST_BY_CHANCE = 0.1, 15
# Or it is filled, or blank, for one class only, in this many of its rows and this share of them.
_FEWEST_MARKED, _MARKED_SHARE = 10, 0.5


def find_leaks(dataset: Dataset) -> list[str]:
    """Their names. Related rows would agree in any column, so each unit is heard once."""
    rng, rows = np.random.default_rng(0), dataset.real
    if (units := dataset.units) is not None:
        rows = rows[np.unique(units[rows], return_index=True)[1]]
    rows = rng.permutation(rows[sample_rows(dataset.strata[rows], min(1, _ROWS / len(rows)))])
    values, strata = dataset.values[rows], dataset.strata[rows]
    blank = dataset.schema.find_blanks(values)
    leaking = _sorts_the_strata(values, strata, dataset.schema.n_categories > 0)
    leaking[list(dataset.schema.wide)] = False  # Their numbers are only hashes.
    leaking |= _marks_a_stratum(blank, strata) | _marks_a_stratum(~blank, strata)
    return [name for name, leaks in zip(dataset.schema.names, leaking, strict=True) if leaks]


def describe_leaks(names: list[str]) -> Iterator[str]:
    if names:
        which = "Column {} alone gives" if len(names) == 1 else "Each of the columns {} alone gives"
        yield (
            f"{which.format(some_of(map(repr, names), _NAMED))} the label away, which is likely a "
            "leak: leave it out if it is not known at the time of a prediction, or group by it if "
            "it names subjects."
        )


def _sorts_the_strata(
    values: NDArray[np.float64], strata: NDArray[np.int32], categorical: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    order = values.argsort(axis=0, kind="stable")
    # Two different categories are no neighbours, though their codes are.
    pairs = ~(categorical & (np.diff(np.take_along_axis(values, order, 0), axis=0) != 0))
    changes = ((np.diff(strata[order], axis=0) != 0) & pairs).sum(axis=0)
    shares = np.bincount(strata) / len(strata)
    by_chance = pairs.sum(axis=0) * (1 - shares @ shares)
    enough = (by_chance >= _FEWEST_BY_CHANCE) & (pairs.mean(axis=0) > 0.5)
    return enough & (changes <= _SELDOM * by_chance)


def _marks_a_stratum(marked: NDArray[np.bool_], strata: NDArray[np.int32]) -> NDArray[np.bool_]:
    first, counts = strata[marked.argmax(axis=0)], marked.sum(axis=0)
    sizes = np.bincount(strata)[first]
    alone = ~(marked & (strata[:, None] != first)).any(axis=0)
    by_chance = (sizes / len(strata)) ** counts > 0.5**_FEWEST_MARKED
    return alone & ~by_chance & (counts >= np.maximum(_FEWEST_MARKED, _MARKED_SHARE * sizes))
