"""Score finished models on the same new rows, and say which is best."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError
from knntune.evaluation.dependence.duplicates import find_records
from knntune.evaluation.drift import Drift, find_drift
from knntune.evaluation.intervals import error_interval, find_clusters, score_interval
from knntune.evaluation.overlap import find_overlap
from knntune.evaluation.verdicts import lead_signs
from knntune.model.fitted import Model
from knntune.scores import Scorecard


@dataclass(frozen=True)
class Entry:
    name: str
    score: float
    score_interval: tuple[float, float]
    error: float
    error_interval: tuple[float, float]
    drift: Drift
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Contest:
    card: Scorecard
    rows: int
    seen_rows: int
    entries: list[Entry]
    winner: int | None  # The entry that beats all others by more than chance explains.
    verdicts: tuple[str, ...]
    notes: tuple[str, ...]


def hold_contest(entrants: list[tuple[str, Model, Dataset]], card: Scorecard) -> Contest:
    """Each model comes with the file as it reads it."""
    names, models, tables = zip(*entrants, strict=True)
    labelled = reduce(np.intersect1d, (table.rows for table in tables))
    tables = tuple(table.take(np.flatnonzero(np.isin(table.rows, labelled))) for table in tables)
    seen, repeats = np.any(list(map(find_overlap, models, tables)), axis=0)
    if seen.all():
        raise UserError(
            f"All {len(seen):,} labelled rows are training rows of a model, which would only look "
            "them up. Give rows that none has seen."
        )
    tables = tuple(table.take(np.flatnonzero(~seen)) for table in tables)
    rows, score = np.arange(len(tables[0])), card.chosen
    clusters = find_clusters(replace(tables[0], records=find_records(tables[0])), rows)
    tests, entries = {}, []
    for at, (name, model, table) in enumerate(zip(names, models, tables, strict=True)):
        estimates = model.estimate(table.inputs)
        tests[str(at)] = test = table.predicted(rows, estimates, model.task.decide(estimates))
        drift = find_drift(model, table.inputs)
        remarks = *test.task.verdicts(test), *test.task.notes(test, model.task), *drift.describe()
        scores = score.of(test), score_interval(test, score, clusters)
        errors = card.error.of(test), error_interval(test, clusters)
        entries.append(Entry(name, *scores, *errors, drift, remarks))

    best = int(np.nan_to_num([score.gain(entry.score) for entry in entries], nan=-np.inf).argmax())
    leader = tests.pop(str(best))
    signs = lead_signs(leader, tests, score, rows, clusters, 1.0) if tests else {}
    verdicts = tuple(
        f"{names[best]} beats {names[int(at)]} on {score.title}, by more than chance explains."
        if sign > 0
        else f"These rows cannot tell {names[best]} from {names[int(at)]} on {score.title}."
        for at, sign in signs.items()
    )
    counts = {"seen": int(seen.sum()), "repeats": int((repeats & ~seen).sum())}
    winner = best if signs and min(signs.values()) > 0 else None
    notes = (*tables[0].notes, *_describe_overlap(counts))
    return Contest(card, len(rows), counts["seen"], entries, winner, verdicts, notes)


def _describe_overlap(counts: Mapping[str, int]) -> Iterator[str]:
    if counts["seen"]:
        yield f"{counts['seen']:,} row(s) were left out, because a model has trained on them."
    if counts["repeats"]:
        yield (
            f"{counts['repeats']:,} row(s) equal a training row, and were scored: in this table, "
            "new cases often do. A model that is tuned with --id can tell the two apart."
        )
