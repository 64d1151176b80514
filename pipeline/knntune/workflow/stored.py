"""A stored study as it began, whatever this release would make of its table and settings."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.datasets.identity import digest
from knntune.datasets.loading import load_like
from knntune.errors import UserError
from knntune.evaluation.dependence import Dependence, as_given
from knntune.model.saved import load_model
from knntune.tables.files import Table
from knntune.tracking import store
from knntune.tracking.folders import ARRAYS
from knntune.tracking.registry import download_model, logged_model
from knntune.workflow.settings import Settings, parse_settings

_ONLY_TASK = "classification"  # Up to journal format 2.


def migrated(job: dict[str, Any]) -> dict[str, Any]:
    """A journal's job, in today's format."""
    job = {"first_format": job["format_version"], "dependence": None} | job
    if job["format_version"] < 3:
        job["settings"]["table"]["task"] = _ONLY_TASK
        job["settings"]["study"]["max_members"] = 1
        if job["settings"]["study"]["scoring"] == "roc_auc":  # It was never steadied.
            job["settings"]["study"]["selection"] = "score"
        job["settings"]["space"]["penalty"] = [1.0]
        job |= {name: job[name] and job[name] | {"weights": None} for name in ("data", "test")}
    if job["format_version"] < 4:
        job["settings"]["study"]["prune"] = False
    return job


def stored_settings(study: Any) -> Settings:
    settings = parse_settings(store.settings_text(study), "the study's settings")
    table = settings.table.model_copy(update={"task": settings.table.task or _ONLY_TASK})
    return settings.model_copy(update={"table": table})


def stored_dependence(table: Dataset, saved: dict[str, Any] | None) -> Dependence:
    """What a study found when it began. One of format 1 stored nothing, and knew only of copies."""
    if saved is None:
        return as_given(table, "the study began that way, under knntune 0.2")
    return Dependence.from_dict(table, saved)


def with_only(table: Dataset, used: Collection[str]) -> Dataset:
    """The table as a study of format 1 read it, which left out some columns for their names."""
    newly_used = (name for name in table.schema.names if name not in used)
    reasons = dict.fromkeys(newly_used, "left out when the study began")
    return table.without(reasons) if len(reasons) < len(table.schema.names) else table


def as_first_read(table: Dataset, path: Table | None, settings: Settings, study: Any) -> Dataset:
    """The table as a study read it, which a release with other guesses may not have.

    The study's model, if it has logged one, holds how each column was read, and the label.
    """
    first_digest = study.data.tags[store.DIGEST]
    if digest(table) == first_digest or path is None:
        return table
    narrow = table.without(dict.fromkeys(table.blocks, "left out when the study began"))
    if table.blocks and digest(narrow) == first_digest:  # Up to format 2, they were never used.
        return narrow
    with suppress(UserError), TemporaryDirectory() as folder:
        with store.explained("find the study's model"):
            uri = logged_model(study)
        if uri:
            model = load_model(download_model(uri, Path(folder)) / ARRAYS)
            again = load_like(path, model.schema, model.task, table.target, settings.table)
            # A label that is new to the model was then no label.
            again = again.take(
                np.flatnonzero(np.isin(again.targets, model.members[0].voters.targets))
            )
            note = "The table is read as it was when the study began. A new study reads it better."
            again = replace(again, task=model.task, times=table.times, notes=(note,))
            return again if digest(again) == first_digest else table
    return table
