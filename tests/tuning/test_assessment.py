from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knntune.datasets.loading import make_dataset
from knntune.errors import UserError
from knntune.evaluation.baselines import FOREST, TEXTBOOK
from knntune.evaluation.dependence import find_dependence
from knntune.evaluation.design import AssessmentSettings, make_design
from knntune.model.fitted import fit_model
from knntune.tasks import Classification
from knntune.tuning.assessment import assess
from knntune.tuning.budget import Budget
from knntune.tuning.running import Studies
from knntune.tuning.study_settings import StudySettings
from oracles import recalls

PLAIN = {"metric_learning": ["none"]}


def run(dataset, test=None, *, method="auto", baselines=False, on_trial=id, **study):
    study = StudySettings(**{"trials": 3, "folds": 3, "space": PLAIN} | study)
    settings = AssessmentSettings(method=method, baselines=baselines, outer_folds=4)
    dependence = find_dependence(dataset, study.split)
    dataset = dependence.dataset
    design, budget = make_design(dataset, test, settings, study.seed), Budget(study.time_limit)
    studies = Studies.prepare(dataset, study, design).run(budget, on_trial=on_trial)
    return assess(design, dependence, studies, studies[0].final_refit(budget), budget)


def blobs(n_rows, seed=0, **columns):
    labels = np.arange(n_rows) % 2
    values = np.random.default_rng(seed).normal(size=(n_rows, 3)) + labels[:, None]
    return make_dataset(values, labels, **columns)


def mean_error(make_table, **settings):
    tables = (make_table(np.random.default_rng(seed)) for seed in range(20))
    return np.mean([run(table, **settings).test_error for table in tables])


def said(result, words):
    return any(words in sentence for sentence in (*result.notes, *result.verdicts))


def test_noise_is_not_sold_as_accuracy():
    def noise(rng):
        # Equal classes: in lopsided ones, guessing the larger beats 50% without any leak.
        return make_dataset(rng.normal(size=(100, 200)), rng.permutation(100) % 2)

    assert (
        0.45
        <= mean_error(
            noise, space={"metric_learning": ["none", "weights", "discriminant"]}, trials=4
        )
        <= 0.55
    )


def test_copies_do_not_inflate_the_score():
    def tripled(rng):
        return make_dataset(rng.random((200, 4)).repeat(3, 0), rng.integers(2, size=200).repeat(3))

    assert 0.45 <= mean_error(tripled) <= 0.55
    assert said(run(tripled(np.random.default_rng(0))), "Copies of other rows: 400")


def test_rows_close_in_time_do_not_inflate_the_score():
    t = np.arange(200)

    def drifting(rng):
        return make_dataset((t + rng.normal(0, 0.3, 200))[:, None], t // 10 % 2, times=t)

    assert 0.45 <= mean_error(drifting, folds=5) <= 0.55


def test_real_repeats_are_learned_from():
    codes = np.random.default_rng(0).integers(3, size=(400, 3))
    result = run(make_dataset(pd.DataFrame(np.array(list("xyz"))[codes]), codes.sum(axis=1) % 2))
    assert result.test_error < 0.02
    assert said(result, "real observations")


def test_groups_are_tested_as_new_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 6
    X, y = rng.normal(size=(100, 4))[groups] + rng.normal(0, 0.01, (600, 4)), groups % 2
    assert run(make_dataset(X, y), split="random").test_error < 0.05
    low, high = run(make_dataset(X, y, groups)).interval
    assert 0.25 < low < 0.5 < high


def test_a_class_with_one_row_trains_but_is_not_scored():
    dataset = make_dataset(np.r_[:5, 10:15, 30.0][:, None], list("aaaaabbbbbc"))
    result = run(dataset, baselines=True)
    assert result.test.rows.tolist() == list(range(1, 11))
    assert said(result, "class 'c', which cannot be scored")


def test_labels_stay_intact():
    dataset = make_dataset(blobs(60).values, ["<=50K", ">50K"] * 30)
    assert run(dataset).test.task.classes.tolist() == ["<=50K", ">50K"]


def test_a_small_table_has_every_row_tested_and_one_study_reported():
    heard = []
    result = run(blobs(90), on_trial=heard.append)
    assert (result.method, len(result.study.rows)) == ("nested", 90)
    assert result.test.rows.tolist() == list(range(1, 91))
    assert [trial.number for trial in heard] == [trial.number for trial in result.study.trials]
    assert result.interval[0] < result.test_error < result.interval[1]


def test_a_larger_table_has_a_holdout_unless_its_groups_are_few():
    result = run(blobs(1500))
    assert (result.method, len(result.study.rows), len(result.test.rows)) == ("holdout", 1200, 300)
    assert run(blobs(1500, groups=np.arange(1500) // 300)).method == "nested"


def test_the_test_rows_labels_change_no_trial():
    # Times fix the split, which would otherwise be stratified by the labels.
    dataset = blobs(200, times=np.arange(200))
    flipped = replace(dataset, targets=dataset.targets ^ (dataset.times >= 160))
    one, other = (run(d, method="holdout", space={}, trials=12) for d in (dataset, flipped))
    assert one.test.rows.tolist() == list(range(161, 201))
    assert [(t.params, t.metrics) for t in one.study.trials] == [
        (t.params, t.metrics) for t in other.study.trials
    ]
    np.testing.assert_array_equal(one.test.estimates, other.test.estimates)
    assert one.test_error + other.test_error == pytest.approx(1)


def test_a_test_file_is_scored_as_it_is():
    dataset, test = blobs(100), blobs(50, seed=1)
    test.values[:3] = dataset.values[:3]
    test.targets[-2:] = 2
    result = run(
        dataset, replace(test, task=Classification(np.arange(3), ("0", "1", "2"))), baselines=True
    )
    assert (result.method, len(result.study.rows)) == ("test file", 100)
    for error, trial in [
        (result.test_error, result.study.best),
        (result.baselines[TEXTBOOK], result.study.trials[0]),
    ]:
        predicted = fit_model(dataset, trial.candidate).estimate(test.values).argmax(axis=1)
        assert error == (predicted != test.targets).mean()
    assert recalls(result.test)[2] == 0
    assert said(result, "identical to a training row: 3")
    assert said(result, "Only the test file has class '2'")


def test_knn_is_said_to_lose_where_it_does():
    X = np.random.default_rng(0).normal(size=(600, 40))
    result = run(make_dataset(X, X[:, 0] > 0), method="holdout", baselines=True)
    assert list(result.baselines) == [TEXTBOOK, "majority class", "logistic regression", FOREST]
    assert said(result, "loses to the logistic regression and the random forest")


def test_two_groups_are_too_few_to_train_tune_and_test():
    with pytest.raises(UserError, match="too few groups"):
        run(blobs(40, groups=np.arange(40) // 20))


def test_the_majority_class_ranks_no_row_above_another():
    result = run(blobs(101), baselines=True, scoring="roc_auc")
    assert result.scores["majority class"] == 0.5
