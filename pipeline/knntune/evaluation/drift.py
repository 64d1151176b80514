"""Whether new rows lie far from a model's training rows, and in which columns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knntune.errors import some_of
from knntune.learners.lineage import draw_rows
from knntune.model.fitted import Model
from knntune.tables.encoded import Inputs, values_of
from knntune.tables.schema import Column
from knntune.tasks.task import Floats

_ROWS = 5000  # Of each table.
_CELLS = 2_000_000  # Neighbours that are listed at once.
_OFTEN_FAR = 0.05  # Of rows like the training rows, under 1% are far.
# A column has moved if this share of its rows would have to move back, and if that is this many
# standard errors. For values that training never had, the share may be as low as the third.
_MOVED, _SIGNIFICANT, _UNKNOWN = 0.25, 2, 0.05
_NAMED = 8


class Drift(NamedTuple):
    far_share: float
    columns: dict[str, str]  # How each has moved, from the one that has moved most.

    def describe(self) -> Iterator[str]:
        if self.far_share >= _OFTEN_FAR:
            yield f"{self.far_share:.0%} of the rows lie far from all of its training rows."
        if self.columns:
            moved = some_of((f"{name!r} ({how})" for name, how in self.columns.items()), _NAMED)
            yield f"These columns lie far from its training rows: {moved}."


def find_drift(model: Model, values: Inputs) -> Drift:
    new = draw_rows(values, min(_ROWS, _CELLS // sum(each.k for each, _ in model.shares)))
    far_share = float(model.explain(new).far.mean())
    if model.origin.values is None:
        return Drift(far_share, {})
    tables = draw_rows(model.origin.values, _ROWS).T, draw_rows(values_of(values), _ROWS).T
    found = [
        (*moved, column.name)
        for column, weight, *cells in zip(
            model.schema.used, model.column_weights, *tables, strict=True
        )
        if weight and (moved := max(_moves(column, *cells), default=None))
    ]
    return Drift(far_share, {name: how for _, how, name in sorted(found, reverse=True)})


def _moves(column: Column, old: Floats, new: Floats) -> Iterator[tuple[float, str]]:
    """Each way in which it has moved, with the share of the rows."""
    noise = _SIGNIFICANT * (1 / len(old) + 1 / len(new)) ** 0.5
    lacking = float(np.isnan(new).mean() - np.isnan(old).mean())
    if column.categories:
        if lacking >= _UNKNOWN + len(column.categories) / len(old):
            yield 1 + lacking, f"{lacking:.0%} in new categories"
        shares = [
            np.bincount(np.nan_to_num(each + 1).astype(int), None, len(column.categories) + 1)
            / len(each)
            for each in (old, new)
        ]
        if (gap := np.abs(shares[0] - shares[1]).sum() / 2) >= max(
            _MOVED, noise * len(column.categories) ** 0.5 / 2
        ):
            yield gap, "another mix of categories"
        return
    if lacking >= max(_MOVED, noise):
        yield lacking, f"{np.isnan(new).mean():.0%} blank"
    old, new = (np.sort(each[~np.isnan(each)]) for each in (old, new))
    if column.is_wide or not len(old) or not len(new):
        return
    # Kolmogorov and Smirnov's distance, with its sign.
    both, noise = np.concatenate([old, new]), _SIGNIFICANT * (1 / len(old) + 1 / len(new)) ** 0.5
    gaps = old.searchsorted(both, "right") / len(old) - new.searchsorted(both, "right") / len(new)
    if abs(gap := gaps[np.abs(gaps).argmax()]) >= max(_MOVED, noise):
        ways = ("earlier", "later") if column.kind == "datetime" else ("lower", "higher")
        yield abs(gap), ways[int(gap > 0)]
    elif (outside := np.mean((new < old[0]) | (new > old[-1]))) >= _UNKNOWN + noise / 2:
        yield outside, f"{outside:.0%} outside the known range"
