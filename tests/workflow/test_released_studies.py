"""Studies that released versions stored must go on from where they stood.

To keep one for a new format, before its release:

    PYTHONPATH=tests python tests/workflow/test_released_studies.py
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from mlflow.entities import LoggedModelOutput

from job import QUICK, houses, journals, logged_trials, run, stored_trials
from knntune.tuning.journal import FORMAT_VERSION, open_journal
from knntune.tuning.trials import from_optuna
from related import visits

RELEASED = Path(__file__).with_name("released_studies")


def new_run(client, **tags):
    run_id = client.create_run("0", tags={"data_digest": "any", **tags}).info.run_id
    client.set_terminated(run_id)
    return run_id


def go_on_as_it_did(folder):
    """`unbroken.json` has what that release gave with three more trials, and their geometries."""
    unbroken = json.loads((folder / "unbroken.json").read_text())
    with open_journal(folder / "optuna.log") as journal:
        journal.study(0).set_user_attr("round", unbroken["geometries"])
    return unbroken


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


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_study_of_related_rows_resumes_on_the_splits_that_it_began_with(
    client, knntune, tmp_path, version
):
    folder = shutil.copytree(RELEASED / f"format{version}_related", tmp_path / "study")
    unbroken = go_on_as_it_did(folder)
    run_id = new_run(client, optuna_journal=str(folder / "optuna.log"))
    for trials in (len(unbroken["cv_errors"]) - 1, len(unbroken["cv_errors"])):
        done = knntune(
            "tune", folder / "table.csv", "--resume", run_id, "--trials", trials, "--json"
        )
        assert done.status == 0, done.err
    assert [error for *_, error in logged_trials(client, run_id)] == unbroken["cv_errors"]
    assert json.loads(done.out)["test_error"] == unbroken["test_error"]


def test_a_study_goes_on_with_the_reading_that_it_began_with(client, knntune, tmp_path):
    """Its table has columns and labels that 0.2.0 read otherwise. Its model holds how."""
    folder = shutil.copytree(RELEASED / "format1_misread", tmp_path / "study")
    unbroken = go_on_as_it_did(folder)
    tags = {"optuna_journal": str(folder / "optuna.log"), "data_digest": unbroken["digest"]}
    model = client.create_logged_model("0", "model", run_id := new_run(client, **tags))
    client.log_model_artifacts(model.model_id, str(folder / "model"))
    client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
    done = knntune("tune", folder / "table.csv", "--resume", run_id, "--trials", 8)
    assert done.status == 0 and "read as it was when the study began" in done.err
    assert [error for *_, error in logged_trials(client, run_id)] == unbroken["cv_errors"]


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


def keep_a_study(folder, table, trials):
    """Returns the study's figures."""
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "table.csv", index=False)
    with TemporaryDirectory() as scratch:
        space = "space: {k: [1, 5, 9], metric_learning: none}\n"
        Path(scratch, "quick.yaml").write_text(QUICK + space)
        options = "--config=quick.yaml", f"--trials={trials}", "--json"
        done = run(scratch, "knntune", "tune", folder / "table.csv", *options)
        (journal,) = journals(scratch)
        path = json.dumps(str((folder / "table.csv").resolve()))
        (folder / "optuna.log").write_text(journal.read_text().replace(path, '"table.csv"'))
        errors = [trial.user_attrs["cv_error"] for trial in stored_trials(journal)]
        last = [vars(from_optuna(t).candidate.geometry) for t in stored_trials(journal)[-3:]]
    test_error = json.loads(done.stdout)["test_error"]
    return {"cv_errors": errors, "test_error": test_error, "geometries": last}


def keep_a_study_of_related_rows(folder):
    table = visits(np.random.default_rng(0), 30, 4, 0.5, name=lambda *both: "S{}_{}".format(*both))
    table = table.iloc[[*range(120), *range(0, 120, 7)]].round(2)
    unbroken = keep_a_study(folder, table, 8)
    (folder / "unbroken.json").write_text(json.dumps(unbroken) + "\n")
    keep_a_study(folder, table, 5)


if __name__ == "__main__":
    keep_a_study(RELEASED.resolve() / f"format{FORMAT_VERSION}", houses(90), 8)
    keep_a_study_of_related_rows(RELEASED.resolve() / f"format{FORMAT_VERSION}_related")
