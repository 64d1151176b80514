import json
import re

import pytest
from mlflow.artifacts import load_text

from knntune.tracking import trial_runs
from knntune.workflow.settings import parse_settings


def curve(client, run, name):
    return {point.step: point.value for point in client.get_metric_history(run.info.run_id, name)}


def test_each_trial_has_its_settings_scores_and_curves(study, client, trials):
    assert sorted(int(trial.data.tags["trial"]) for trial in trials) == list(range(study.trials))
    for trial in trials:
        params, metrics = trial.data.params, trial.data.metrics
        k, errors = int(params["k"]), curve(client, trial, "curve/error")
        assert trial.info.status == "FINISHED"
        assert f"k={k}," in trial.info.run_name
        assert list(errors) == list(range(1, max(errors) + 1, 2))
        assert errors[k] == metrics["cv_error"] == pytest.approx(1 - metrics["cv_accuracy"])
        assert curve(client, trial, "curve/accuracy")[k] == metrics["cv_accuracy"]
        assert (metrics["k"], metrics["inverse_p"]) == (k, 1 / float(params["p"]))


def test_the_winner_is_tagged_sorts_first_and_is_on_the_parent(study, client, trials):
    parent = client.get_run(study.run_id)
    assert [trial for trial in trials if "winner" in trial.data.tags] == trials[:1]
    assert trials[0].data.params.items() <= parent.data.params.items()
    assert parent.info.status == "FINISHED"
    assert parent.data.metrics["cv_error"] == trials[0].data.metrics["cv_error"] == study.cv_error
    assert parent.data.metrics["test_error"] == study.test_error


def test_the_first_of_equal_trials_sorts_first(study, knntune, client, tmp_path):
    rows = "".join(f"{row % 2 * 100 + row / 1000},{row % 2}\n" for row in range(60))
    (data := tmp_path / "easy.csv").write_text(f"x,y\n{rows}")
    space = (
        "{k: [3], p: [1, 2, inf], scaler: [standard], weights: [uniform], metric_learning: [none]}"
    )
    (config := tmp_path / "tie.yaml").write_text(f"space: {space}\nassessment: {{method: holdout}}")
    run_id = json.loads(knntune("tune", data, "--config", config, "--json").out)["run_id"]
    first, *others = client.search_runs(
        ["0"], f"tags.`mlflow.parentRunId` = '{run_id}'", order_by=["metrics.selection_score DESC"]
    )
    assert len(others) == 2
    assert (first.data.tags["trial"], first.data.tags["winner"]) == ("0", "true")


@pytest.mark.parametrize("finished", [False, True])
def test_a_trial_may_be_deleted_in_mid_study(study, knntune, client, monkeypatch, finished):
    fill, seen = trial_runs._fill, set()

    def fill_and_delete(run_id, trial):
        """Each trial's first run is deleted, before or after it is filled."""
        is_first = trial.number not in seen
        seen.add(trial.number)
        if is_first and not finished:
            client.delete_run(run_id)
        fill(run_id, trial)
        if is_first:
            client.delete_run(run_id)

    monkeypatch.setattr(trial_runs, "_fill", fill_and_delete)
    done = knntune("tune", "customers.csv", "--config=quick.yaml", "--trials=3", "--json")
    assert done.status == 0, done.err
    run_id = json.loads(done.out)["run_id"]
    its_trials = f"tags.`mlflow.parentRunId` = '{run_id}' AND tags.trial LIKE '%'"
    (winner,) = client.search_runs(["0"], its_trials)
    assert winner.data.tags["winner"] == "true"


def test_the_parent_holds_the_settings_the_digest_and_the_report(study, client):
    parent = client.get_run(study.run_id)
    names = {artifact.path for artifact in client.list_artifacts(study.run_id)}
    settings = parse_settings(load_text(f"{parent.info.artifact_uri}/settings.yaml"), "the run")
    assert {"report.html", "curves.csv", "test_predictions.csv"} <= names
    assert (settings.study.trials, settings.study.folds) == (12, 3)
    assert re.fullmatch("[0-9a-f]{32}", parent.data.tags["data_digest"])
    assert f"{study.test_error:.1%}" in parent.data.tags["mlflow.note.content"]
