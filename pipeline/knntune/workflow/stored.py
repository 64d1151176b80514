"""A table as a stored study saw it, whatever this release would make of it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from knntune.errors import UserError
from knntune.evaluation.dependence import Dependence, as_given
from knntune.model.saved import load_model
from knntune.tables.dataset import Dataset
from knntune.tables.files import load_like
from knntune.tracking import store
from knntune.tracking.folders import ARRAYS
from knntune.tracking.registry import download_model, logged_model
from knntune.workflow.settings import Settings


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


def as_first_read(table: Dataset, path: Path | None, settings: Settings, study: Any) -> Dataset:
    """The table as a study read it, which a release with other guesses may not have.

    The study's model, if it has logged one, holds how each column was read, and the classes.
    """
    digest = study.data.tags[store.DIGEST]
    if table.digest == digest or path is None:
        return table
    with suppress(UserError), TemporaryDirectory() as folder:
        with store.explained("find the study's model"):
            uri = logged_model(study)
        if uri:
            model = load_model(download_model(uri, Path(folder)) / ARRAYS)
            then = replace(
                table, schema=model.schema, classes=model.classes, class_names=model.class_names
            )
            again = load_like(path, then, settings.table)
            again = again.take(np.flatnonzero(again.labels < len(model.classes)))
            note = "The table is read as it was when the study began. A new study reads it better."
            again = replace(
                again,
                classes=model.classes,
                class_names=model.class_names,
                times=table.times,
                notes=(note,),
            )
            return again if again.digest == digest else table
    return table
