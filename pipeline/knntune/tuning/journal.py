"""Where studies are stored: in memory, or in Optuna's journal file.

A journal only grows, by one line for each trial, so a crash or a full disk can spoil no more than
the line being written.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend

from knntune.errors import UserError

# Format 2 adds which rows belong together, format 3 the task, sample weights and the sampler, and
# format 4 pruning.
# `workflow/stored.py` migrates an older job, and `trials.py` an older trial.
FORMAT_VERSION = 4

_JOB = "knntune"  # Among the attributes of the first study.


def new_study(sampler: BaseSampler | None = None, **where: Any) -> optuna.Study:
    with quietly():
        return optuna.create_study(sampler=sampler, direction="maximize", **where)


@contextmanager
def quietly() -> Iterator[None]:
    """Optuna would announce each new study, and each draw that a sampler makes on its own."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Journal:
    """The studies of one run: the logged one, number 0, and those of any outer folds."""

    def __init__(self, storage: BaseStorage | None = None) -> None:
        self.outlasts_run = storage is not None
        self._storage = storage or InMemoryStorage()

    def study(self, number: int) -> optuna.Study:
        name = f"outer fold {number}" if number else "study"
        if name in optuna.get_all_study_names(self._storage):
            return optuna.load_study(study_name=name, storage=self._storage)
        return new_study(storage=self._storage, study_name=name)

    def count_trials(self) -> int:
        return len(self.study(0).get_trials(deepcopy=False))

    def write_job(self, job: dict[str, Any]) -> None:
        """Keep what a later run needs to go on: plain values, which this module does not read."""
        self.study(0).set_user_attr(_JOB, {"format_version": FORMAT_VERSION, **job})

    def read_job(self) -> dict[str, Any]:
        job = self.study(0).user_attrs.get(_JOB)
        if job is None:
            raise UserError("The study's journal is empty. Restore it, or start a new study.")
        if job["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"The study has format {job['format_version']}, and this knntune reads up to "
                f"{FORMAT_VERSION}. Upgrade knntune."
            )
        return job


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """Hold the file against other runs. Optuna's own lock would outlive a killed process."""
    lock: Any = FileLock(path.with_suffix(".held"), blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError("This study is still running. Stop it, or wait for it to end.") from None
    try:
        if path.exists():  # Optuna skips half a line, but would write the next one onto it.
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
        try:
            storage = JournalStorage(JournalFileBackend(str(path), lock))
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(f"{path} is damaged ({error}). Restore it, or start anew.") from None
        yield Journal(storage)
    finally:
        lock.release()
