"""Write out the model of a study or of one of its trials."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from knntune.datasets.dataset import Dataset
from knntune.datasets.identity import digest
from knntune.errors import UserError
from knntune.evaluation.design import make_design
from knntune.model.candidate import Candidate
from knntune.model.fitted import Model
from knntune.model.saved import load_model
from knntune.tracking import store
from knntune.tracking.folders import ARRAYS, INVENTORY
from knntune.tracking.moving import after_move
from knntune.tracking.packaging import write_model
from knntune.tracking.registry import (
    download_model,
    log_model,
    logged_members,
    logged_model,
    register_model,
)
from knntune.tuning.result import fit_members
from knntune.workflow.data import load_data
from knntune.workflow.destination import check_model_folder, describe_replacement, new_model_folder
from knntune.workflow.settings import Settings
from knntune.workflow.stored import as_first_read, stored_dependence, stored_settings


@dataclass(frozen=True)
class Export:
    model: Model
    model_uri: str
    warnings: list[str]
    replaced: list[str]


def export(run_id: str, out: Path, data: Path | None, register: str | None, alias: str) -> Export:
    """Copy the model that the run has logged. If it has none, fit and log one first."""
    check_model_folder(out)
    replaced = describe_replacement(out)
    study, trial = store.find_runs(run_id)
    settings = stored_settings(study)
    if data is None and store.DATA in study.data.tags:
        data = Path(study.data.tags[store.DATA])
        if journal := study.data.tags.get(store.JOURNAL):
            data = after_move(data, Path(journal))

    members = [] if trial else logged_members(study)
    is_shipped = trial is None or (
        store.WINNER in trial.data.tags and len(logged_members(study)) < 2
    )
    owner = trial if trial and not is_shipped else study
    with store.explained("find the run's model"):
        uri = logged_model(owner)
    warnings = []
    if not is_shipped:
        warnings.append("This trial is not the study's model, so its test error is not known.")
    try:
        table = _same_data(data, settings, study)
    except UserError as error:
        if uri is None:
            raise UserError(f"{error} To fit this trial, give the study's table: --data.") from None
        warnings.append(f"{error} The model was stored earlier, and holds the rows as they were.")
    if uri is None:
        if not members:
            trial = trial or store.best_trial(study)
            members = [(Candidate.from_dict(json.loads(trial.data.tags[store.CANDIDATE])), 1.0)]
            # A study that has no winner yet must not seem to have logged one.
            owner = owner if store.WINNER in trial.data.tags else trial
        dataset = stored_dependence(table, store.dependence_record(study)).dataset
        # With a test file, the study had all rows.
        test = dataset if study.data.tags.get(store.ASSESSMENT) == "test file" else None
        rows = make_design(dataset, test, settings.assessment, settings.study.seed).tunings[0]
        uri = _log(fit_members(dataset, rows, members, settings.study_in_space), owner)

    with new_model_folder(out) as folder:
        download_model(uri, folder)
        model = load_model(folder / ARRAYS)  # a damaged copy must not replace a sound model
        if not (folder / INVENTORY).exists():
            # Its code is that of a release that would take the place of the installed package.
            shutil.rmtree(folder)
            download_model(uri := _log(model, owner), folder)
        if register:
            uri = register_model(uri, register, alias)
    return Export(model, uri, warnings, replaced)


def _log(model: Model, run: Any) -> str:
    with store.explained("log the model"), TemporaryDirectory() as scratch:
        write_model(model, folder := Path(scratch, "model"), run.info.run_id)
        return log_model(run, folder, [(m.candidate, m.share) for m in model.members])


def _same_data(path: Path | None, settings: Settings, study: Any) -> Dataset:
    table = as_first_read(load_data(path, settings), path, settings, study)
    if digest(table) != study.data.tags[store.DIGEST]:
        raise UserError(f"The data in {path or 'the sample'} has changed since the study.")
    return table
