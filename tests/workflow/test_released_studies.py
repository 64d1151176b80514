"""Studies that released versions stored must go on from where they stood.

To keep one for a new format, before its release:

    PYTHONPATH=tests python tests/workflow/test_released_studies.py
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from job import QUICK, customers, journals, logged_trials, run, stored_trials
from knntune.tuning.journal import FORMAT_VERSION

RELEASED = Path(__file__).with_name("released_studies")


def new_run(client, **tags):
    run_id = client.create_run("0", tags={"data_digest": "any", **tags}).info.run_id
    client.set_terminated(run_id)
    return run_id


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_study_is_logged_whole_and_goes_on(client, knntune, tmp_path, version):
    folder = shutil.copytree(RELEASED / f"format{version}", tmp_path / "study")
    old = stored_trials(journal := folder / "optuna.log")
    run_id = new_run(client, optuna_journal=str(journal))
    done = knntune("tune", folder / "table.csv", "--resume", run_id, "--trials", len(old) + 3)
    assert done.status == 0, done.err
    assert stored_trials(journal)[: len(old)] == old
    errors = [error for *_, error in logged_trials(client, run_id)]
    assert errors[:-3] == [trial.user_attrs["cv_error"] for trial in old]


def test_a_study_that_cannot_go_on_says_why(client, knntune, tmp_path):
    assert "kept no journal" in knntune("tune", "--resume", new_run(client)).err
    text = (RELEASED / "format1" / "optuna.log").read_text()
    for changed, cause in [
        (text.replace('"format_version":1', '"format_version":999'), "Upgrade knntune"),
        (text.replace("op_code", "?", 2), "is damaged"),
    ]:
        (journal := tmp_path / "optuna.log").write_text(changed)
        done = knntune("tune", "--resume", new_run(client, optuna_journal=str(journal)))
        assert done.status == 2 and cause in done.err


def keep_a_study(folder, scratch):
    folder.mkdir(parents=True)
    customers(90).to_csv(folder / "table.csv", index=False)
    (scratch / "quick.yaml").write_text(QUICK + "space: {k: [1, 5, 9], metric_learning: none}")
    run(scratch, "knntune", "tune", folder / "table.csv", "--config=quick.yaml", "--trials=8")
    (journal,) = journals(scratch)
    path = json.dumps(str((folder / "table.csv").resolve()))
    (folder / "optuna.log").write_text(journal.read_text().replace(path, '"table.csv"'))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        keep_a_study(RELEASED.resolve() / f"format{FORMAT_VERSION}", Path(scratch))
