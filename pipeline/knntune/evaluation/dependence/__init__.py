"""Work out once, for a whole table, which rows belong together.

Shuffled folds assume that rows are independent. Where they are not, a test row's relatives are
among the training rows, and k-NN looks its label up instead of predicting it.

1. Some rows add no observation: exact copies (`duplicates`) and interpolated rows
   (`interpolation`). They are put aside, and so are record numbers (`serials`).
2. Among the rest, keys, dates, the order (`groupings`) and near copies each suggest a grouping.
3. The `probe` weighs each by what it does to the neighbours. The finest one that leaves nothing for
   the others to explain becomes the `finding`.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError
from knntune.evaluation.dependence.duplicates import by_near_copies, find_records
from knntune.evaluation.dependence.finding import ASKED, Dependence
from knntune.evaluation.dependence.groupings import by_time, propose, widened
from knntune.evaluation.dependence.interpolation import find_parents
from knntune.evaluation.dependence.probe import Codes, Floats, Grouping, Probe, Weight, group_size
from knntune.evaluation.dependence.serials import (
    find_group_names,
    find_record_numbers,
)
from knntune.tables.exclusions import GIVES_GROUPS, GIVES_TIMES
from knntune.tables.numbers import is_evenly_spread

__all__ = ["Dependence", "as_given", "find_dependence"]

_FEWEST_ROWS = 30  # With fewer, no grouping could be told from chance.
_FEW_COPIES = 0.01  # So small a share of the rows cannot move the score.
_COARSE = 2  # A feature is no key if groups of less than 1 / this of its size explain as much.
_KEY_BONUS = 0.8  # A key is preferred to a measure that makes slightly finer groups.
_INDEPENDENT = "nothing shows that they depend on each other enough to move the score"
_RELATIVES = {
    "group": "in its own group",
    "time": "close to it in time",
    "order": "close to it in that order",
    "copies": "a copy or a near copy of it",
}


def find_dependence(table: Dataset, split: str = "auto", threads: int = 1) -> Dependence:
    """Groups and times that the table has already are taken at their word."""
    if split == "random" and (table.groups is not None or table.times is not None):
        raise UserError("A random split cannot also keep to groups or times. Ask for one of them.")
    if table.blocks:
        return _beside_wide(table, split, threads)
    records = find_records(table)
    serials = find_record_numbers(table.take(_firsts(table, records)))
    left_out = _allowed(table, dict.fromkeys(serials, "a record number"))
    if split == "random":
        return Dependence(table, cause=ASKED, left_out=left_out)
    dataset = table.without(left_out)
    if left_out:  # Copies may have had numbers of their own.
        records = find_records(dataset)
    numbers = {name: table.values[:, table.schema.names.index(name)] for name in left_out}
    found = _examine(replace(dataset, records=records), numbers, threads)
    if (groups := found.relations.get("groups", table.groups)) is not None:
        left_out |= dict.fromkeys(find_group_names(dataset, groups), "it only names the groups")
    return replace(found, table=table, left_out=_allowed(table, left_out | found.left_out))


def _beside_wide(table: Dataset, split: str, threads: int) -> Dependence:
    """Vectors and texts count in finding exact copies, and the other columns in all else."""
    if len(table.blocks) < table.values.shape[1]:
        plain = table.without(dict.fromkeys(table.blocks, "wide"))
        found = replace(find_dependence(plain, split, threads), table=table)
    else:
        found = _given(table, ASKED if split == "random" else _INDEPENDENT)
    records = find_records(table.without(found.left_out))
    if split == "random" or records is None or "records" in found.relations:
        return found
    if found.by == "random" and 1 - (records.max() + 1) / len(table) > _FEW_COPIES:
        cause = f"{len(table) - records.max() - 1:,} rows copy another"
        found = replace(found, by="copies", cause=cause)
    return replace(found, relations=found.relations | {"records": records})


def as_given(table: Dataset, cause: str) -> Dependence:
    """The user's groups or times, and exact copies, with no search. `cause` is for neither."""
    relations = {} if (records := find_records(table)) is None else {"records": records}
    return replace(_given(table, cause), relations=relations)


def _given(table: Dataset, cause: str) -> Dependence:
    roles = {column.note: column.name for column in table.schema.columns}
    if table.times is not None:
        return Dependence(table, "time", roles.get(GIVES_TIMES), ASKED)
    if table.groups is not None:
        return Dependence(table, "group", roles.get(GIVES_GROUPS), ASKED)
    return Dependence(table, cause=cause)


def _allowed(table: Dataset, reasons: dict[str, str]) -> dict[str, str]:
    """The columns that may be left out: none that the user has pinned, and never all."""
    reasons = {name: why for name, why in reasons.items() if name not in table.pinned}
    return reasons if set(table.schema.names) - set(reasons) else {}


def _firsts(dataset: Dataset, records: Codes | None) -> Codes:
    """The position of each record's first row."""
    return np.arange(len(dataset)) if records is None else np.unique(records, True)[1]


def _examine(dataset: Dataset, numbers: dict[str, Floats], threads: int) -> Dependence:
    found = _given(dataset, _INDEPENDENT)
    relations: dict[str, Any] = {} if dataset.records is None else {"records": dataset.records}
    kept = _firsts(dataset, dataset.records)
    # For each row, the one among those kept that stands for it.
    source = np.arange(len(dataset)) if dataset.records is None else dataset.records
    probe = Probe(dataset.take(kept), threads) if len(kept) >= _FEWEST_ROWS else None

    if probe and (parents := find_parents(probe)) is not None:
        relations |= {"records": source, "parents": parents[source]}
        is_real = parents[:, 0] < 0
        if found.by == "random":
            made = np.count_nonzero(~is_real[source])
            cause = f"{made:,} rows are interpolated between two others, as by SMOTE"
            found = replace(found, by="copies", cause=cause)
        source = (is_real.cumsum() - 1)[np.where(is_real[source], source, parents[source, 0])]
        kept = kept[is_real]
        probe = Probe(dataset.take(kept), threads) if len(kept) >= _FEWEST_ROWS else None

    if probe and dataset.times is not None:
        for grouping in by_time(probe, None, dataset.times[kept]):
            if probe.weigh(grouping).matters:
                ranks = np.sort(dataset.times[kept]).searchsorted(dataset.times)
                relations["places"] = ranks / (widened(grouping) + 1)
    elif probe and dataset.groups is None:
        numbers = {name: values[kept] for name, values in numbers.items()}
        chosen, clumps = _choose(probe, list(propose(probe, numbers)))
        if chosen and clumps and "parents" not in relations:
            relations["records"] = clumps.places[source]
        if chosen := chosen or clumps:
            return _adopt(replace(found, relations=relations), probe, chosen, source)
    if found.by == "random" and dataset.records is not None:
        found = _weigh_copies(found, dataset.records, threads)
    return replace(found, relations=relations)


def _choose(probe: Probe, groupings: list[Grouping]) -> tuple[Grouping | None, Grouping | None]:
    """The grouping to split by, and the near copies that it leaves. Either may be None.

    It is the first after which no other matters, or else the one with the greatest rise. Groups
    can be dealt out evenly, so they come first, the finest ahead.
    """
    weights = {grouping: probe.weigh(grouping) for grouping in groupings}
    dataset, serious = probe.dataset, [each for each in groupings if weights[each].matters]

    near_copies = cache(partial(by_near_copies, probe))

    def is_coarse_feature(grouping: Grouping) -> bool:
        """Rows of one patient share an age, but most rows that share an age are not related."""
        is_feature = grouping.column in dataset.schema.names and grouping.by == "group"
        return is_feature and any(
            _count_related(dataset, grouping) > _COARSE * _count_related(dataset, finer)
            and not probe.weigh(grouping, finer).matters
            for finer in filter(None, [*serious, near_copies(None)])
        )

    def preference(grouping: Grouping) -> tuple[bool, bool, float]:
        size = _count_related(dataset, grouping) * (_KEY_BONUS if _is_key(dataset, grouping) else 1)
        return grouping.by == "order", grouping.by == "time", size

    fit = sorted((each for each in serious if not is_coarse_feature(each)), key=preference)
    enough = (each for each in fit if not any(probe.weigh(other, each).matters for other in fit))
    chosen = next(enough, max(fit, key=lambda each: weights[each].rise, default=None))
    return chosen, near_copies(chosen)


def _count_related(dataset: Dataset, grouping: Grouping) -> float:
    """About how many rows of its class an average row is related to, itself included."""
    alike = np.unique(grouping.places * len(dataset) + dataset.strata, return_inverse=True)
    return group_size(alike[1]) + 2 * grouping.reach


def _adopt(found: Dependence, probe: Probe, chosen: Grouping, source: Codes) -> Dependence:
    relations, places = dict(found.relations), chosen.places[source]
    if chosen.by in ("group", "copies"):
        relations["groups"] = places
    else:
        relations["places"] = places / (widened(chosen) + 1)
    if chosen.by == "time":
        relations["times"] = places * 1.0
    return replace(
        found,
        by=chosen.by,
        column=chosen.column,
        cause=_cause(chosen, probe.weigh(chosen)),
        by_stem=chosen.by_stem,
        left_out=_left_out(probe.dataset, chosen),
        relations=relations,
    )


def _left_out(dataset: Dataset, chosen: Grouping) -> dict[str, str]:
    if chosen.by == "time" and not chosen.is_trend:
        return {str(chosen.column): GIVES_TIMES}
    if _is_key(dataset, chosen):
        return {str(chosen.column): "its stem " * chosen.by_stem + GIVES_GROUPS}
    return {}


def _is_key(dataset: Dataset, grouping: Grouping) -> bool:
    """Whether a column names its groups, unlike a measure that happens to tell them apart."""
    if grouping.by != "group" or grouping.column not in (names := dataset.schema.names):
        return grouping.by == "group"
    at = names.index(grouping.column)
    return dataset.schema.used[at].kind != "numeric" or is_evenly_spread(dataset.values[:, at])


def _weigh_copies(found: Dependence, records: Codes, threads: int) -> Dependence:
    """Exact copies stay together in any case. They are the reason for the split if they matter."""
    if records.max() + 1 < (1 - _FEW_COPIES) * len(records) and len(records) >= _FEWEST_ROWS:
        probe = Probe(found.table, threads)
        copies = Grouping("copies", records, probe.everything)
        if (weight := probe.weigh(copies)).matters:
            return replace(found, by="copies", cause=_cause(copies, weight))
    return found


def _cause(grouping: Grouping, weight: Weight) -> str:
    if not isinstance(grouping.view, tuple):
        return f"a row's label could otherwise be read off the rows {_RELATIVES[grouping.by]}"
    return f"for {weight.related:.0%} of rows the most similar one is {_RELATIVES[grouping.by]}"
