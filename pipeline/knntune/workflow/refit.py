"""Fit a model's settings on new rows, with no search."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.datasets.identity import digest
from knntune.errors import UserError
from knntune.evaluation.dependence import find_dependence
from knntune.halting import Stop
from knntune.model.fitted import Model
from knntune.scores import Scorecard
from knntune.tables.cells import folded
from knntune.threads import count_threads
from knntune.tracking import store
from knntune.tracking.packaging import write_model
from knntune.tracking.registry import log_model, log_scores
from knntune.tracking.runs import open_run
from knntune.tuning.result import fit_members
from knntune.tuning.study_settings import StudySettings
from knntune.workflow.data import load_data
from knntune.workflow.destination import check_model_folder, describe_replacement, new_model_folder
from knntune.workflow.models import read_model, settings_for
from knntune.workflow.settings import Settings


@dataclass(frozen=True)
class Refitted:
    run_id: str
    model_uri: str
    model: Model
    card: Scorecard
    scores: dict[str, float]  # On the folds.
    split: str
    replaced: list[str]


def refit(
    model_uri: str, data: Path, out: Path, given: Settings, on_table: Callable[[Dataset], None]
) -> Refitted:
    """Scalers, metrics, the calibration and the decision rule are all learned anew."""
    check_model_folder(out)
    replaced, old = describe_replacement(out), read_model(model_uri)
    settings = settings_for(
        old, data, Settings(table=given.table, study=StudySettings(n_jobs=given.study.n_jobs))
    )
    table = _read_alike(old, data, settings)
    settings = settings.for_task(table.task)
    dependence = find_dependence(table, settings.study.split, count_threads(settings.study.n_jobs))
    on_table(dataset := dependence.dataset)
    model, scores = fit_members(
        dataset, np.arange(len(dataset)), old.shares, settings.study_in_space
    )

    tags = {store.REFIT: model_uri, store.REFIT_DIGEST: digest(table)}
    tags |= {store.DATA: str(data.resolve()), store.TASK: table.task.name}
    uris: list[str] = []
    with open_run(f"refit on {data.name}", tags, settings.sections(), Stop()) as opened:
        with new_model_folder(out) as draft:
            write_model(model, draft, opened.id)
        run = opened.run
        opened.write(
            lambda: uris.append(log_model(run, run, out, model.shares, None)), out.rglob("*")
        )
        opened.write(lambda: log_scores(opened.id, run, uris[-1], scores))
    if opened.refusal or not opened.complete:
        cause = opened.refusal or "MLflow's store has gone away."
        raise UserError(f"{cause} The model is in {out}, but it is not logged.")
    card = settings.study.scorecard
    return Refitted(opened.id, uris[-1], model, card, scores, dependence.describe(), replaced)


def _read_alike(model: Model, data: Path, settings: Settings) -> Dataset:
    """The model's columns. A declared kind merges no spellings, so few are declared."""

    def read(kinds: dict[str, str]) -> Dataset:
        table = settings.table.model_copy(update={"kinds": kinds | settings.table.kinds})
        return load_data(data, settings.model_copy(update={"table": table}), model.schema.names)

    kinds: dict[str, str] = {
        column.name: column.kind for column in model.schema.used if column.blanks
    }
    table = read(kinds)
    found = {folded(column.name): column.kind for column in table.schema.columns}
    kept = (c for c in model.schema.used if c.name not in settings.table.drop)
    changed = {
        column.name: column.kind for column in kept if found[folded(column.name)] != column.kind
    }
    return read(kinds | changed) if changed else table
