"""What a run tunes, and how: as the user asks, or as the study that it resumes began."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir
from typing import Any

from knntune.datasets.dataset import Dataset
from knntune.datasets.identity import differences, identify
from knntune.datasets.loading import load_like
from knntune.errors import UserError
from knntune.evaluation.dependence import Dependence
from knntune.evaluation.dependence.duplicates import find_records
from knntune.tables.files import FRAME, Table, file_of, name_of
from knntune.tracking import store
from knntune.tracking.moving import after_move
from knntune.tuning.journal import FORMAT_VERSION, Journal, open_journal
from knntune.workflow.data import examine_data, load_data
from knntune.workflow.settings import Settings, resumed_settings
from knntune.workflow.stored import as_first_read, migrated, stored_dependence, with_only

STUDIES, JOURNAL = "knntune-studies", "optuna.log"


@dataclass(frozen=True)
class Request:
    """The arguments of `knntune tune`."""

    data: Table | None
    test: Table | None
    settings: Settings
    resume: str | None
    scheduler: str | None
    out: Path | None


@dataclass
class Job:
    request: Request  # With what a resumed study adds to it.
    dependence: Dependence  # With the table as it was read, and the dataset to tune on.
    test: Dataset | None
    journal: Journal
    journal_file: Path  # In a folder that is the study's own.
    run_id: str | None = None  # Once there is a run that leads to the journal.
    first_format: int = FORMAT_VERSION  # Of the journal, when the study began.

    def relate(self, part: Dataset) -> Dataset:
        """The rows that one study makes its folds of. Format 1 looked for copies anew in each."""
        return replace(part, records=find_records(part)) if self.first_format == 1 else part

    def store(self) -> None:
        """Write down what a later run needs to go on."""
        request = self.request
        tables = {"data": (request.data, self.dependence.table), "test": (request.test, self.test)}
        record: dict[str, Any] = {
            name: table and identify(table) | _whereabouts(given)
            for name, (given, table) in tables.items()
        }
        record |= {"dependence": self.dependence.to_dict(), "first_format": self.first_format}
        self.journal.write_job(record | {"settings": request.settings.sections()})


@contextmanager
def open_job(request: Request) -> Iterator[Job]:
    with _resumed(request, request.resume) if request.resume else _new(request) as job:
        yield job


@contextmanager
def _new(request: Request) -> Iterator[Job]:
    dependence = examine_data(request.data, request.settings)
    request = replace(request, settings=request.settings.for_task(dependence.table.task))
    test = _load_test(request, dependence)
    file = _new_folder() / JOURNAL
    job = None
    try:
        with open_journal(file) as journal:
            yield (job := Job(request, dependence, test, journal, file))
    except Exception:
        if not (job and job.run_id):
            shutil.rmtree(file.parent)
        raise


@contextmanager
def _resumed(request: Request, run_id: str) -> Iterator[Job]:
    study, _ = store.find_runs(run_id)
    if study.info.lifecycle_stage != "active":
        raise UserError(
            f"Study {run_id} has been deleted. Bring it back with `mlflow runs restore`, or its "
            "experiment with `mlflow experiments restore`."
        )
    if store.JOURNAL not in study.data.tags:
        raise UserError(
            f"Study {run_id} is from knntune 0.1, which kept no journal, so it cannot be resumed. "
            "To repeat it, give its settings.yaml to --config."
        )
    moved = partial(after_move, journal=Path(study.data.tags[store.JOURNAL]))
    if not (file := moved(Path(study.data.tags[store.JOURNAL]))).exists():
        file = store.fetch_journal(study, _new_folder())
    with open_journal(file) as journal:
        runs = (trial.data.tags for trial in store.trial_runs(study))
        logged = {tags[store.TRIAL] for tags in runs if store.PROVISIONAL not in tags}
        if journal.count_trials() < len(logged):
            raise UserError(
                f"{file} lacks trials that MLflow has. Resume on the machine where the study last "
                "ran, or start a new one."
            )
        then = migrated(journal.read_job())
        request = replace(
            request,
            data=_again(request.data, then["data"], moved),
            test=_again(request.test, then["test"], moved),
            settings=resumed_settings(then["settings"], request.settings),
        )
        table = load_data(request.data, request.settings)
        if (began := then["first_format"]) == 1:
            table = with_only(table, then["data"]["columns"])
        if began < FORMAT_VERSION:
            table = as_first_read(table, request.data, request.settings, study)
        _check_same("table", then["data"], table)
        dependence = stored_dependence(table, then["dependence"])
        if test := _load_test(request, dependence):
            _check_same("test file", then["test"], test)
        yield Job(request, dependence, test, journal, file, study.info.run_id, began)


def _load_test(request: Request, dependence: Dependence) -> Dataset | None:
    """Its groups count for the interval, if it has the column that gives the table's."""
    if request.test is None:
        return None
    group = dependence.column if dependence.by == "group" and not dependence.by_stem else None
    settings = request.settings.table.model_copy(update={"group": group})
    like = dependence.dataset
    return load_like(request.test, like.schema, like.task, like.target, settings)


def _check_same(name: str, then: dict[str, Any] | None, now: Dataset) -> None:
    if then is None:
        raise UserError(f"The study began without a {name}. Leave it out, or start a new study.")
    if found := differences(then, identify(now)):
        raise UserError(
            f"The {name} has changed since the study began, or is now read another way: "
            f"{'; '.join(found)}. Give the original with its options, or start a new study."
        )


def _whereabouts(given: Table | None) -> dict[str, Any]:
    file = file_of(given)
    return {"path": file and str(file.resolve()), "is_frame": not file and name_of(given) == FRAME}


def _again(
    given: Table | None, then: dict[str, Any] | None, moved: Callable[[Path], Path]
) -> Table | None:
    if given is not None or then is None:
        return given
    if then.get("is_frame"):
        raise UserError("The study's table was a frame. Give it again, or a file of it.")
    return moved(Path(then["path"])) if then["path"] else None


def _new_folder() -> Path:
    home = Path.cwd() if os.access(".", os.W_OK) else Path(gettempdir())
    (folder := home / STUDIES / new_name()).mkdir(parents=True)
    return folder


def new_name() -> str:
    return f"{datetime.now():%Y-%m-%d-%H%M%S}-{token_hex(3)}"
