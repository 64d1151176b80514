"""The model that ends a study, and the learned metrics of its folds."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from job import QUICK
from knntune import TunedKNNClassifier, TunedKNNRegressor
from knntune.datasets.loading import make_dataset
from knntune.learners import LEARNERS
from knntune.learners.stack import Stack
from knntune.model.fitted import Member
from knntune.model.saved import load_model, save_model
from knntune.tasks import Classification, Regression
from knntune.tuning.budget import Budget
from knntune.tuning.result import fit_members
from knntune.tuning.running import run_study
from knntune.tuning.study_settings import StudySettings
from knntune.workflow.models import read_model
from oracles import ORACLES


def steps_and_slopes(rows, seed=0):
    """Trees suit one part of it and maps the other, so a blend pays."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("v")
    y = 2.0 * (x.v0 > 0.5) * (x.v1 > -0.5) + np.sin(x.iloc[:, 2:].sum(axis=1) / 1.5)
    return x, y + rng.normal(0, 0.3, rows)


@pytest.mark.parametrize("task", [Classification, Regression])
def test_a_blends_score_is_that_of_its_members_mixed_on_each_fold(task):
    x, y = steps_and_slopes(1500)
    dataset = make_dataset(x, y if task is Regression else y > 0.4, task=task)
    study = run_study(dataset, StudySettings(trials=7, folds=3, prune=False))
    assert 1 < len(study.members) <= 3 and sum(s for _, s in study.members) == pytest.approx(1)
    assert study.members[0][0] is study.best
    assert study.blend.metrics["selection_score"] > study.best.value
    scores, scoring = [], task.default_score
    for number, (train, valid, _) in enumerate(study.folds):
        mixed = 0
        for trial, share in study.members:
            embedding = study.fold_embeddings[trial.candidate.geometry][number]
            member = Member.of(dataset.take(train), trial.candidate, embedding, 1)
            mixed += share * member.averages(dataset.values[valid], 1)
        scores.append(ORACLES[scoring](dataset.targets[valid], mixed, None))
    assert study.blend.metrics[f"cv_{scoring}"] == pytest.approx(np.mean(scores))


def test_a_blend_does_better_on_new_rows_and_its_intervals_hold():
    known, (x, y) = steps_and_slopes(800), steps_and_slopes(3000, seed=1)
    blend, single = (TunedKNNRegressor(7, max_members=most).fit(*known) for most in (3, 1))
    assert single.members_ == [{"trial": single.best_index_, "share": 1}]
    assert len(blend.members_) > 1 and blend.best_params_ == single.best_params_
    assert blend.score(x, y) > single.score(x, y)
    assert 0.87 < y.between(*blend.predict_interval(x).T).mean() < 0.95


def test_a_space_with_no_learned_metric_gives_one_setting():
    x, y = steps_and_slopes(200)
    model = TunedKNNClassifier(space={"metric_learning": "none"}).fit(x, y > 0.4)
    assert len(model.members_) == len(model.model_.members) == 1


@pytest.mark.parametrize("learning", [name for name in LEARNERS if not LEARNERS[name].needs])
@pytest.mark.parametrize("task", [Classification, Regression])
def test_each_learner_helps_and_its_model_is_saved_and_fitted_again_alike(task, learning, tmp_path):
    x, y = steps_and_slopes(2400)
    x = x.join(pd.DataFrame(np.random.default_rng(1).normal(size=(2400, 12))).add_prefix("noise"))
    whole = make_dataset(x, y if task is Regression else y > 0.4, task=task)
    dataset, queries, errors = whole.take(np.arange(600)), whole.values[600:], []
    for name in ("none", learning):
        settings = StudySettings(trials=2, folds=3, space={"metric_learning": name})
        study = run_study(dataset, settings)
        model, _ = fit_members(dataset, study.rows, [(study.best.candidate, 1.0)], settings)
        errors.append(
            np.mean((model.task.decide(model.estimate(queries)) - whole.targets[600:]) ** 2)
        )
    assert errors[1] < errors[0]
    assert isinstance(model.members[0].embedding, Stack) == LEARNERS[learning].averages_folds
    shipped = study.model(study.final_refit(Budget()))
    np.testing.assert_array_equal(shipped.estimate(queries), model.estimate(queries))
    save_model(model, tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).estimate(queries), model.estimate(queries))
    np.testing.assert_array_equal(model.estimate(queries[7:8]), model.estimate(queries)[7:8])
    assert model.explain(queries).far.mean() < 0.05 and model.explain(queries[:1] + 1e3).far[0]


def test_a_blend_is_a_run_of_its_own_and_any_trial_is_exported_alone(
    study, knntune, client, tmp_path
):
    x, y = steps_and_slopes(600)
    x.assign(y=y).to_csv(data := tmp_path / "t.csv", index=False)
    (config := tmp_path / "quick.yaml").write_text(QUICK)
    done = knntune("tune", data, "--config", config, "--trials=7", "--json")
    result = json.loads(done.out)
    members = {member["trial"]: member["share"] for member in result["members"]}
    assert len(members) > 1 and all(
        f"{s:.0%} trial {n}: k=" in done.err for n, s in members.items()
    )
    runs = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{result['run_id']}'")
    (blend,), (winner,) = ([r for r in runs if tag in r.data.tags] for tag in ("blend", "winner"))
    assert len(runs) == 8 and blend.data.metrics["cv_error"] < winner.data.metrics["cv_error"]
    assert winner.data.params["k"] == str(result["best"]["k"])

    why = pd.read_csv(io.StringIO(knntune("predict", result["model_uri"], data, "--explain").out))
    for row in why[:20].itertuples():
        rows, votes = json.loads(row.neighbor_rows), np.array(json.loads(row.neighbor_votes))
        assert len(set(rows)) == len(rows) and (np.diff(votes) <= 0).all() and votes[-1] > 0
        np.testing.assert_allclose(json.loads(row.neighbor_labels), y[np.array(rows) - 1])
        assert votes @ y[np.array(rows) - 1] == pytest.approx(row.prediction, abs=0.02)

    client.delete_logged_model(result["model_uri"].removeprefix("models:/"))
    for run, shares in ((winner, [1]), (blend, [*members.values()])):
        assert knntune("export", run.info.run_id, "--out", tmp_path / "m").status == 0
        assert [member.share for member in read_model(str(tmp_path / "m")).members] == shares
