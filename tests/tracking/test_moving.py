"""A project's folder can be moved or copied, whatever it is called."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

from job import QUICK, customers, run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_all_works_in_the_new_place_and_nothing_is_written_to_the_old(tmp_path):
    (old := tmp_path / "a b%20c").mkdir()
    customers(120).to_csv(old / "table.csv", index=False)
    customers(30, seed=1).to_csv(old / "test.csv", index=False)
    (old / "quick.yaml").write_text(QUICK + "space: {metric_learning: none}")
    tune = ["knntune", "tune", "table.csv", "--config=quick.yaml", "--trials=3", "--json"]
    first = json.loads(run(old, *tune, "--test=test.csv").stdout)
    run(old, "knntune", "export", first["run_id"], "--out=model", "--register=plans")
    with closing(sqlite3.connect(old / "mlflow.db")) as database:
        ((trial,),) = database.execute(
            "SELECT run_uuid FROM tags WHERE key = 'trial' AND value = '0'"
        )

    def works_in(new):
        run(new, "knntune", "predict", "models:/plans@champion", "test.csv")
        exported = run(new, "knntune", "export", trial, "--out=model")
        assert "Warning: The data" not in exported.stderr
        more = run(new, "knntune", "tune", "--resume", first["run_id"], "--trials=4", "--json")
        assert json.loads(more.stdout)["journal"].startswith(str(new))

    shutil.copytree(old, copy := tmp_path / "the 100% new one")
    (old / "table.csv").write_text("changed")  # The copy must not even read the old tables.
    (old / "test.csv").write_text("changed")
    before = contents(old)
    works_in(copy)
    assert contents(old) == before

    shutil.move(copy, moved := tmp_path / "moved")
    works_in(moved)
    run(moved, *tune)
    assert set(tmp_path.iterdir()) == {old, moved} and contents(old) == before


def test_a_new_store_knows_nothing_of_the_folder_where_the_first_was_made(tmp_path):
    script = (
        "from knntune.tracking import store; store.create_sqlite_store(); store.existing_store()"
    )
    for name in ("first project", "second"):
        (folder := tmp_path / name).mkdir()
        run(folder, sys.executable, "-c", script, XDG_CACHE_HOME=str(tmp_path / "cache"))
    (kept,) = (tmp_path / "cache").rglob("*.db")
    assert b"first" not in kept.read_bytes().replace(b"first_", b"")
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        ((place,),) = database.execute("SELECT artifact_location FROM experiments")
    assert place.endswith(f"{folder}/mlruns/0")
