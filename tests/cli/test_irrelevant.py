import json

import mlflow
import pytest

from job import PLANS, customers


def test_the_papers_experiment(knntune, client, tmp_path):
    done = knntune("irrelevant", "--json")
    result = json.loads(done.out)
    scores = result["tables"]["scores"]
    assert scores["plain_error"][0] < 0.05
    assert 0.28 < scores["plain_error"][50] < 0.38
    assert scores["majority_error"] == pytest.approx(0.32, abs=0.04)
    for table in result["tables"].values():
        assert max(table["knntune_error"].values()) < 0.04
    history = client.get_metric_history(result["run_id"], "scores/plain_error")
    assert {point.step: point.value for point in history} == dict(enumerate(scores["plain_error"]))
    assert client.get_run(result["run_id"]).info.status == "FINISHED"
    mlflow.artifacts.download_artifacts(run_id=result["run_id"], dst_path=tmp_path)
    assert (tmp_path / "irrelevant.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_table(knntune, study, tmp_path):
    customers(200).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "few.yaml").write_text("study: {trials: 3, folds: 2}")
    done = knntune(
        "irrelevant", tmp_path / "table.csv", "--config", tmp_path / "few.yaml", "--json"
    )
    table = json.loads(done.out)["tables"]["table"]
    assert table["plain_error"][0] + 0.1 < table["plain_error"][50] < 1 - 0.5 / len(PLANS)
    assert "majority class" in done.err


def test_a_pass_mark_that_all_miss(knntune, study):
    done = knntune("irrelevant", "--pass-mark", 31)
    assert (done.status, "all pass or all fail" in done.err) == (2, True)
