"""Trials that are stopped after their first folds."""

import json

import numpy as np
import pytest
from optuna.trial import TrialState

from job import QUICK, customers
from knntune import TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.evaluation.curves import Evaluator
from knntune.tasks import Classification, Regression
from knntune.tuning import budget
from knntune.tuning.pruning import rungs
from knntune.tuning.running import run_study
from knntune.tuning.study_settings import StudySettings

FEW = {"metric_learning": ["none", "weights", "discriminant"]}


def crossed(rows, task=Classification):
    """No plain distance and no linear model finds the two columns that matter."""
    x = np.random.default_rng(0).normal(size=(rows, 12))
    y = x[:, 0] * x[:, 1]
    return make_dataset(x, y if task is Regression else y > 0, task=task)


def test_a_trial_is_judged_after_one_fold_three_and_nine():
    assert [rungs(folds) for folds in (1, 2, 3, 5, 10)] == [[], [1], [1], [1, 3], [1, 3, 9]]


@pytest.mark.parametrize(
    ("task", "scoring"),
    [
        (Classification, "accuracy"),
        (Classification, "roc_auc"),
        (Regression, "rmse"),
        (Regression, "r2"),
    ],
)
def test_pruning_skips_folds_and_changes_no_score(monkeypatch, task, scoring):
    dataset, searched, score_fold = crossed(700, task), [], Evaluator.score_fold
    settings = StudySettings(trials=8, space=FEW, scoring=scoring)
    whole = run_study(dataset, settings.model_copy(update={"prune": False}))

    def note(self, fold, geometry, *rest):
        searched.append(geometry)
        return score_fold(self, fold, geometry, *rest)

    monkeypatch.setattr(Evaluator, "score_fold", note)
    study = run_study(dataset, settings)
    assert whole.complete == whole.trials and not study.trials[2].pruned and study.trials[3].pruned
    assert study.best.candidate.metric_learning == "weights"
    assert not any(trial.pruned for trial, _ in study.members)
    for trial, unpruned, stored in zip(study.trials, whole.trials, study.study.trials, strict=True):
        assert stored.state == (TrialState.PRUNED if trial.pruned else TrialState.COMPLETE)
        if trial.pruned:
            assert searched.count(trial.candidate.geometry) == trial.folds == stored.last_step < 5
        elif trial.candidate.geometry == unpruned.candidate.geometry:
            assert trial.metrics == unpruned.metrics


def test_a_pruned_trial_cannot_win_by_an_easy_first_fold():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    y = (x[:, 0] > 0) ^ (rng.random(600) < 0.3) * (np.arange(600) >= 200)
    folds = [(np.setdiff1d(range(600), own), own) for own in np.split(np.arange(600), 3)]
    model = TunedKNNClassifier(12, cv=folds, space=FEW).fit(x, y)
    results, pruned = model.cv_results_, model.cv_results_["pruned"]
    assert results["cv_error"][pruned].max() < results["cv_error"][~pruned].min()
    assert np.isnan(
        [results[name][pruned] for name in ("selection_score", "mean_test_score")]
    ).all()
    assert not pruned[model.best_index_] and model.study_.best_trial.number == model.best_index_
    assert results["rank_test_score"][pruned].min() > results["rank_test_score"][~pruned].max()


def test_a_space_with_no_learned_metric_is_never_pruned():
    study = run_study(crossed(300), StudySettings(space={"metric_learning": "none"}))
    assert len(study.complete) == 16


@pytest.mark.parametrize(
    ("options", "folds"),
    [
        ({}, 3),
        ({"folds": 10}, 6),
        ({"scoring": "f1"}, 5),
        ({"space": {"metric_learning": "none"}}, 5),
    ],
)
def test_plenty_of_rows_take_fewer_folds_where_that_saves_learning(monkeypatch, options, folds):
    monkeypatch.setattr(budget, "_PLENTY_ROWS", 450)
    monkeypatch.setattr(budget, "_SCORED_OF_PLENTY", 300)
    study = run_study(crossed(800), StudySettings(trials=1, **options))
    assert len(study.folds) == folds
    assert any("in 3 folds" in note for note in study.notes()) == (folds == 3)


def test_a_pruned_trial_is_logged_with_its_curves_and_can_be_exported(
    study, knntune, client, tmp_path
):
    customers(200).to_csv(data := tmp_path / "t.csv", index=False)
    (config := tmp_path / "quick.yaml").write_text(QUICK)
    done = knntune("tune", data, "--config", config, "--trials=12", "--json")
    result = json.loads(done.out)
    its_trials = f"tags.`mlflow.parentRunId` = '{result['run_id']}' AND tags.trial LIKE '%'"
    runs = client.search_runs(["0"], its_trials, order_by=["metrics.selection_score DESC"])
    pruned = [run for run in runs if "pruned" in run.data.tags]
    assert len(runs) == result["trials"] == 12 and f"{len(pruned)} of the trials" in done.err
    assert 0 < len(pruned) == result["pruned"] and runs[-len(pruned) :] == pruned
    for run in pruned:
        curve = {m.step: m.value for m in client.get_metric_history(run.info.run_id, "curve/error")}
        assert curve[int(run.data.params["k"])] == run.data.metrics["cv_error"]
        assert run.data.metrics["folds"] == 1 and "pruned after 1 fold" in run.info.run_name
        assert "winner" not in run.data.tags and run.info.status == "FINISHED"
    done = knntune("export", pruned[0].info.run_id, "--out", tmp_path / "model")
    assert done.status == 0 and "was pruned" in done.err
