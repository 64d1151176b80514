"""The few changes that MLflow has no call for, made in its SQLite file.

The tables and their columns are MLflow's private ground, and nothing else here names them.
`tests/tracking/test_moving.py` and `tests/workflow/test_resume.py` fail if they change.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

import mlflow
from sqlalchemy import make_url

# Where MLflow's database holds the places of files.
_PLACES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def sqlite_file() -> Path | None:
    """The store's file, unless it is a server or another kind of database."""
    uri = mlflow.get_tracking_uri()
    return Path(make_url(uri).database or "") if uri.startswith("sqlite:") else None


def forget_params(run_id: str, names: list[str]) -> bool:
    """Whether they could be taken off the run, so that a resumed study can log its new winner."""
    if names and (file := sqlite_file()):
        with _opened(file) as database:
            statement = "DELETE FROM params WHERE run_uuid = ? AND key = ?"
            database.executemany(statement, [(run_id, name) for name in names])
        return True
    return not names


def forget_experiments(file: Path) -> None:
    """Of a new store, whose only one names a folder. MLflow makes it again where it is used."""
    with _opened(file) as database:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("DELETE FROM experiments")


def artifact_places(file: Path) -> list[str]:
    with _opened(file) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone():
            return []
        places = "SELECT artifact_uri FROM runs UNION SELECT artifact_location FROM experiments"
        return [place for (place,) in database.execute(places) if place]


def move_places(file: Path, moves: Iterable[tuple[str, str]]) -> None:
    """Each place that begins with an old folder then begins with the new one."""
    with _opened(file) as database:
        for (old, new), (table, column) in product(moves, _PLACES):
            database.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old, "new": new},
            )


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(file, timeout=20)) as database, database:
        yield database
