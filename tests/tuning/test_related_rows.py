"""With no flag, the reported score holds on fresh subjects and on later days."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from knntune import StudyWarning, TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.evaluation.dependence import find_dependence
from knntune.evaluation.design import AssessmentSettings, make_design
from knntune.tuning import budget
from knntune.tuning.assessment import assess
from knntune.tuning.budget import Budget
from knntune.tuning.running import Studies
from knntune.tuning.study_settings import StudySettings
from oracles import recalls
from related import (
    as_table,
    dated,
    noise,
    numbered,
    oversampled,
    shops,
    shuffled,
    smote,
    visits,
    weak,
    windows,
)

QUICK = {"trials": 4, "folds": 3, "space": {"metric_learning": ["none", "weights"]}}


def run(table, **settings):
    settings = StudySettings(**QUICK | settings)
    found = find_dependence(make_dataset(table.drop(columns="y"), table["y"]), settings.split)
    design = make_design(found.dataset, None, AssessmentSettings(baselines=False), 0)
    studies = Studies.prepare(found.dataset, settings, design).run(Budget())
    return assess(design, found, studies, studies[0].final_refit(Budget()), Budget())


def fit(table, groups=None, **arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = TunedKNNClassifier(**arguments).fit(table.drop(columns="y"), table["y"], groups)
    return model, [str(each.message) for each in caught if each.category is StudyWarning]


def name(patient, visit):
    return f"S{patient:02}_{visit}"


CASES = {
    "patient_id": ("group", lambda rng, n: visits(rng, 400 * n, 5, patient_id=lambda p, _: p)),
    "who": (
        "group",
        lambda rng, n: shuffled(visits(rng, 100 * n, 20, who=lambda p, _: f"P{p}"), rng),
    ),
    "stems": ("group", lambda rng, n: visits(rng, 400 * n, 5, name=name)),
    "no key": ("order", lambda rng, n: visits(rng, 400 * n, 5)),
    "recordings": ("group", lambda rng, n: visits(rng, 32 * n**3, 6, 0.4, name=name)),
    "near copies": ("copies", lambda rng, n: shuffled(visits(rng, 600 * n, 3, 0.01), rng)),
    "windows": ("time", lambda rng, n: dated(windows(rng, 1500 * n))),
    "record number": ("random", lambda rng, n: numbered(rng, 1200 * n)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_interval_holds(case):
    (by, draw), held = CASES[case], 0
    for rng in map(np.random.default_rng, range(3)):
        result, fresh = run(draw(rng, 1)), draw(rng, 4)
        model = result.study.model(result.study.final_refit(Budget()))
        assert result.split["by"] == by
        assert model.schema.names == [f"v{at}" for at in range(8)]
        assert by == "random" or result.shuffled_error < result.test_error - 0.1
        held += result.interval[0] <= np.mean(model.predict(fresh) != fresh.y) <= result.interval[1]
    assert held >= 2  # It is a 95% interval.


def test_made_rows_are_not_scored_so_noise_is_no_better_than_chance():
    result = run(smote(np.random.default_rng(0)))
    assert result.test.rows.tolist() == list(range(1, 461))
    assert recalls(result.test).mean() == pytest.approx(0.5, abs=0.07)
    assert "340 rows are interpolated" in result.split["reason"]


def test_an_oversampled_table_loses_its_index_and_scores_as_noise():
    results = [run(oversampled(np.random.default_rng(seed)), trials=3) for seed in range(8)]
    assert all("Unnamed: 0" not in each.study.dataset.schema.names for each in results)
    assert 0.45 <= np.mean([each.test_error for each in results]) <= 0.55


@pytest.mark.parametrize("column", ["y", "v0"])
def test_a_sorted_table_keeps_the_score_of_shuffled_folds(column):
    table = weak(np.random.default_rng(0), 1200)
    table = table.assign(y=table.v0 > 0.3).sort_values(column)
    assert run(table).test_error == run(table, split="random").test_error < 0.05


def test_a_shop_that_tells_the_label_stays_a_feature():
    result = run(shops(np.random.default_rng(0), 3000))
    assert (result.split["by"], result.leaks) == ("random", [])
    assert result.test_error == pytest.approx(0.12, abs=0.035)


def sites(rng, n_groups, n_sites):
    groups = np.arange(n_groups).repeat(10)
    labels, site = (rng.permutation(n_groups)[groups] % n for n in (2, n_sites))
    table = as_table(rng.normal(size=(len(groups), 2)) + np.outer(labels, [2, 0]), labels)
    return table.assign(site=[f"site {number}" for number in site]), groups


@pytest.mark.parametrize("n_sites", [60, 25])
def test_a_site_that_is_constant_in_each_group_gets_no_weight(n_sites):
    rng = np.random.default_rng(0)
    (table, groups), (fresh, _) = sites(rng, 60, n_sites), sites(rng, 500, n_sites)
    model, _ = fit(table, groups, space={"metric_learning": ["weights"]}, n_trials=2)
    assert model.feature_weights_[-1] == 0
    assert np.mean(model.predict(fresh) != fresh.y) < 0.2


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_leave_the_learned_metric_as_good(jitter):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=5250)
    values = rng.normal(size=(5250, 22)) + np.outer(labels, [1.8, 1.8] + [0] * 20)
    once, fresh = as_table(values[:250], labels[:250]), as_table(values[250:], labels[250:])
    thrice = pd.concat([once] * 3)
    thrice.iloc[:, :-1] += jitter * rng.normal(size=(750, 22))
    errors = [np.mean(fit(each)[0].predict(fresh) != fresh.y) for each in (once, thrice)]
    assert errors[1] < errors[0] + 0.015 < 0.145


def test_a_leak_stays_and_is_named_beside_the_score():
    rng = np.random.default_rng(0)
    table = noise(rng, labels := rng.integers(2, size=1100))
    result = run(table.assign(status=np.where(labels, rng.choice(["paid", "late"], 1100), "lost")))
    assert result.test_error < 0.02
    assert "'status' alone gives the label away" in result.caveats[-1]


def test_the_estimator_tells_what_it_did_unless_it_was_told_what_to_do():
    table = visits(np.random.default_rng(0), 60, 12, who=lambda patient, _: f"P{patient}")
    model, (split, left_out) = fit(table, n_trials=3)
    assert model.best_score_ < 0.8 and split.startswith(model.split_["reason"])
    assert "share 'who' are kept together" in split and "would have claimed" in split
    assert left_out == "These columns are left out: 'who' (gives the groups)."
    for told in ({"split": "random"}, {"cv": KFold(3, shuffle=True, random_state=0)}):
        model, said = fit(table, n_trials=3, **told)
        assert model.best_score_ > 0.95 and not any("kept together" in each for each in said)
    assert not fit(weak(np.random.default_rng(0), 200), n_trials=3)[1]


def test_a_sampled_study_says_so_and_keeps_every_fold_that_it_was_given(monkeypatch):
    monkeypatch.setattr(budget, "_USUAL_ROWS", 200)
    monkeypatch.setattr(budget, "_USUAL_CYCLES", 0)
    _, said = fit(weak(np.random.default_rng(0), 2000), n_trials=1, cv=KFold(8))
    assert "of the 2,000 validation rows, in 8 folds" in said[0]
