import json
import shutil
from pathlib import Path

import pytest

from job import customers
from knntune.errors import UserError
from knntune.workflow.destination import new_model_folder
from knntune.workflow.models import read_model


def settings_of(model):
    return {name: str(value) for name, value in read_model(str(model)).candidate.params.items()}


def test_a_study_gives_its_winner_and_a_trial_its_own_model(study, trials, knntune, tmp_path):
    out = tmp_path / "new" / "model"
    for run_id, trial in [(study.run_id, trials[0]), (trials[-1].info.run_id, trials[-1])]:
        done = knntune("export", run_id, "--out", out)  # the second replaces the first
        assert done.status == 0 and "has changed" not in done.err
        assert ("not the study's model" in done.err) == (run_id != study.run_id)
        assert settings_of(out) == trial.data.params
    assert list(out.parent.iterdir()) == [out]


def test_register_moves_the_alias(study, trials, knntune, tmp_path):
    for trial in trials[:2]:
        done = knntune("export", trial.info.run_id, "--out", tmp_path / "m", "--register", "plans")
        assert "models:/plans@champion" in done.out
        assert settings_of("models:/plans@champion") == trial.data.params


def test_changed_data_is_noticed(study, knntune, client, tmp_path):
    data, out = shutil.copy("customers.csv", tmp_path / "table.csv"), tmp_path / "model"
    done = knntune("tune", data, "--config", "quick.yaml", "--trials", 2, "--json")
    run_id = json.loads(done.out)["run_id"]
    trials = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{run_id}'")
    (loser,) = [trial.info.run_id for trial in trials if "winner" not in trial.data.tags]
    customers(300, seed=5).to_csv(data, index=False)

    refused = knntune("export", loser, "--out", out)
    assert refused.status == 2 and "has changed" in refused.err and not out.exists()
    stored = knntune("export", run_id, "--out", out)
    assert stored.status == 0 and "has changed" in stored.err
    assert knntune("export", loser, "--out", out, "--data", "customers.csv").status == 0


@pytest.mark.parametrize("kind", ["no model", "a model", "a model without an inventory"])
@pytest.mark.parametrize("name", ["notes.txt", "data/mine.csv", "data/knntune/a", "code/mine.py"])
def test_the_users_files_are_never_overwritten(study, knntune, tmp_path, kind, name):
    if kind != "no model":
        (shutil.copytree if kind == "a model" else copy_as_of_0_2)("model", tmp_path / "m")
    (notes := tmp_path / "m" / name).parent.mkdir(parents=True, exist_ok=True)
    notes.write_text("mine")
    done = knntune("export", study.run_id, "--out", tmp_path / "m")
    assert done.status == 2 and name in done.err
    assert notes.read_text() == "mine"


def copy_as_of_0_2(model, folder):
    shutil.copytree(model, folder)
    (folder / "data/knntune/files.json").unlink()
    next((folder / "code").iterdir()).rename(folder / "code/knntune")


def test_a_file_of_ours_that_the_user_has_changed_is_theirs(study, knntune, tmp_path):
    shutil.copytree("model", out := tmp_path / "m")
    (out / "requirements.txt").write_text("mine")
    done = knntune("tune", "customers.csv", "--out", out)
    assert done.status == 2 and "requirements.txt" in done.err


@pytest.mark.parametrize("copy", [shutil.copytree, copy_as_of_0_2])
def test_a_model_that_is_replaced_is_named(study, knntune, tmp_path, copy):
    copy("model", out := tmp_path / "m")
    (cache := next((out / "code").iterdir()) / "__pycache__").mkdir(exist_ok=True)
    (cache / "errors.cpython-311.pyc").touch()
    done = knntune("export", study.run_id, "--out", out)
    assert f"replaced the model that was in {out}: k={study.best['k']}," in done.out


def test_a_deleted_model_is_fitted_again_though_its_trial_is_gone(study, knntune, client, tmp_path):
    options = "--config", "quick.yaml", "--trials", 3, "--json", "--out", tmp_path / "first"
    result = json.loads(knntune("tune", "customers.csv", *options).out)
    client.delete_logged_model(result["model_uri"].removeprefix("models:/"))
    its_winner = f"tags.`mlflow.parentRunId` = '{result['run_id']}' AND tags.winner = 'true'"
    client.delete_run(client.search_runs(["0"], its_winner)[0].info.run_id)
    done = knntune("export", result["run_id"], "--out", tmp_path / "m")
    assert done.status == 0, done.err
    answers = [knntune("predict", tmp_path / name, "new.csv").out for name in ("first", "m")]
    assert answers[0] == answers[1] != ""


def test_an_earlier_releases_model_is_exported_with_todays_code(study, knntune, client, tmp_path):
    options = "--config", "quick.yaml", "--trials", 1, "--json"
    result = json.loads(knntune("tune", "customers.csv", *options).out)
    logged = client.get_logged_model(result["model_uri"].removeprefix("models:/"))
    Path(logged.artifact_location, "data/knntune/files.json").unlink()
    done = knntune("export", result["run_id"], "--out", tmp_path / "m")
    assert result["model_uri"] not in done.out and (tmp_path / "m/data/knntune/files.json").exists()


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
def test_a_broken_export_leaves_the_old_model(study, tmp_path, fault):
    out = Path(shutil.copytree("model", tmp_path / "model"))
    with pytest.raises((KeyboardInterrupt, UserError)), new_model_folder(out) as draft:
        (draft / "MLmodel").write_text("half of it")
        raise fault
    assert settings_of(out) == settings_of("model")
    assert (out / "MLmodel").read_bytes() == Path("model/MLmodel").read_bytes()
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("run_id", ["0" * 32, "not an id"])
def test_an_unknown_run_is_a_mistake(study, knntune, tmp_path, run_id):
    done = knntune("export", run_id, "--out", tmp_path / "model")
    assert done.status == 2 and run_id in done.err
