"""The table that a command works on: the user's file, or a sample."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from knntune.datasets.dataset import Dataset
from knntune.datasets.loading import load_dataset
from knntune.evaluation.dependence import Dependence, find_dependence
from knntune.tables.files import Table
from knntune.tables.table_settings import TableSettings
from knntune.threads import count_threads, using_cores
from knntune.workflow.settings import Settings


def load_data(path: Table | None, settings: Settings, only: Sequence[str] = ()) -> Dataset:
    with using_cores(settings.study.n_jobs):
        table = _load(path, settings.table_for_scoring, only)
    return replace(table, task=table.task.with_goal(settings.study.goal))


def _load(path: Table | None, settings: TableSettings, only: Sequence[str]) -> Dataset:
    if path is not None:
        return load_dataset(path, settings, only)
    # The sample goes through a file, so that every setting means what it does for the user's.
    with TemporaryDirectory() as folder:
        path = Path(folder, "breast_cancer.csv")
        _write_sample(path)
        dataset = load_dataset(path, settings)
    note = "No table was given, so this is scikit-learn's Wisconsin breast cancer table."
    return replace(dataset, notes=(note, *dataset.notes))


def examine_data(path: Table | None, settings: Settings) -> Dependence:
    """Read the table, and work out which of its rows belong together."""
    table, study = load_data(path, settings), settings.study
    return find_dependence(table, study.split, count_threads(study.n_jobs))


def _write_sample(path: Path) -> None:
    from sklearn.datasets import load_breast_cancer  # slow to import, and seldom needed

    sample = load_breast_cancer(as_frame=True)
    sample.data.assign(diagnosis=sample.target_names[sample.target]).to_csv(path, index=False)
