"""Write out the model of a study, of one of its trials or of a refit."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from knntune.datasets.dataset import Dataset
from knntune.datasets.identity import digest
from knntune.errors import UserError
from knntune.evaluation.contest import Contest
from knntune.evaluation.design import make_design
from knntune.model.candidate import Candidate
from knntune.model.fitted import Model
from knntune.model.saved import load_model
from knntune.tables.files import FRAME
from knntune.tracking import store
from knntune.tracking.folders import ARRAYS, INVENTORY
from knntune.tracking.moving import after_move
from knntune.tracking.packaging import write_model
from knntune.tracking.registry import (
    aliased_model,
    download_model,
    log_model,
    log_scores,
    logged_members,
    logged_model,
    register_model,
)
from knntune.tuning.result import fit_members
from knntune.workflow.data import load_data
from knntune.workflow.destination import check_model_folder, describe_replacement, new_model_folder
from knntune.workflow.evaluate import evaluate
from knntune.workflow.models import read_model
from knntune.workflow.settings import Settings
from knntune.workflow.stored import as_first_read, stored_dependence, stored_settings


@dataclass(frozen=True)
class Registration:
    name: str
    alias: str
    if_better: Path | None  # The file on which a model must beat the one that has the alias.


@dataclass(frozen=True)
class Export:
    model: Model
    model_uri: str
    warnings: list[str]
    replaced: list[str]
    contest: Contest | None  # Of this model, which comes first, and the one that had the alias.


def export(run_id: str, out: Path, data: Path | None, register: Registration | None) -> Export:
    """Copy the model that the run has logged. If it has none, fit and log one first."""
    check_model_folder(out)
    replaced, contest = describe_replacement(out), None
    study, trial = store.find_runs(run_id, or_refit=True)
    if store.REFIT in study.data.tags:
        uri, owner, warnings = _of_refit(study), study, list[str]()
    else:
        uri, owner, warnings = _of_study(study, trial, data)
    with new_model_folder(out) as folder:
        download_model(uri, folder)
        model = load_model(folder / ARRAYS)  # a damaged copy must not replace a sound model
        if not (folder / INVENTORY).exists():
            # Its code is that of a release that would take the place of the installed package.
            shutil.rmtree(folder)
            download_model(uri := _log(model, owner, study), folder)
        if register:
            contest = _challenge(model, register)
            wins = contest is None or contest.winner == 0
            uri = register_model(uri, register.name, register.alias if wins else None)
    return Export(model, uri, warnings, replaced, contest)


def _challenge(model: Model, register: Registration) -> Contest | None:
    """None if nothing stands in its way."""
    if register.if_better and not register.if_better.exists():
        raise UserError(f"There is no file {register.if_better}. Check --if-better.")
    if not register.if_better or not (holder := aliased_model(register.name, register.alias)):
        return None
    models = [("This model", model), (f"{register.name}@{register.alias}", read_model(holder))]
    return evaluate(register.if_better, models, Settings())


def _of_refit(run: Any) -> str:
    with store.explained("find the run's model"):
        if uri := logged_model(run):
            return uri
    raise UserError("This refit's model has been deleted. Run `knntune refit` again.")


def _of_study(study: Any, trial: Any, data: Path | None) -> tuple[str, Any, list[str]]:
    """The model's URI, the run that it is logged under, and warnings."""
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
    if trial and store.PRUNED in trial.data.tags:
        warnings.append("It was pruned, so its settings were chosen on its first folds alone.")
    try:
        if data is None and study.data.tags.get(store.TABLE) == FRAME:
            raise UserError("The study's table was a frame, which is not at hand.")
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
        model, _ = fit_members(dataset, rows, members, settings.study_in_space)
        uri = _log(model, owner, study, trial)
    return uri, owner, warnings


def _log(model: Model, run: Any, study: Any, trial: Any = None) -> str:
    tags = (trial or run).data.tags
    trials = tags.get(store.TRIAL) or tags.get(store.SHIPPED) or tags.get(store.BEST_TRIAL, "?")
    with store.explained("log the model"), TemporaryDirectory() as scratch:
        write_model(model, folder := Path(scratch, "model"), run.info.run_id)
        uri = log_model(run, study, folder, model.shares, trials)
        # The scores on the folds that a study's run holds are its winner's, and no blend's.
        own = ("test_", "cv_") if len(model.members) == 1 else ("test_",)
        scores = {name: x for name, x in run.data.metrics.items() if name.startswith(own)}
        log_scores(run.info.run_id, study, uri, scores)
    return uri


def _same_data(path: Path | None, settings: Settings, study: Any) -> Dataset:
    table = as_first_read(load_data(path, settings), path, settings, study)
    if digest(table) != study.data.tags[store.DIGEST]:
        raise UserError(f"The data in {path or 'the sample'} has changed since the study.")
    return table
