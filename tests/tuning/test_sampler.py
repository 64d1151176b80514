"""What Optuna's sampler chooses, and what Optuna's own tools make of a study."""

import math

import matplotlib
import numpy as np
import optuna
import pytest
import yaml
from optuna.visualization import matplotlib as plots

from job import ROOT
from knntune import TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.report.comparisons import score_grid
from knntune.tuning.running import run_study
from knntune.tuning.study_settings import StudySettings

POINTS = np.random.default_rng(0).normal(size=(150, 4))
LABELS = POINTS[:, 0] * POINTS[:, 1] + POINTS[:, 2] / 2 > 0
MINKOWSKI = yaml.safe_load((ROOT / "conf" / "minkowski.yaml").read_text())["space"]


def powers(**settings):
    return TunedKNNClassifier(**settings).fit(POINTS, LABELS).cv_results_["param_p"].tolist()


@pytest.fixture(scope="module")
def long_study():
    return TunedKNNClassifier(n_trials=28, cv=3).fit(POINTS, LABELS)


def test_the_classic_study_tries_a_new_setting_in_each_trial_and_the_report_shows_them():
    study = run_study(make_dataset(POINTS, LABELS), StudySettings(trials=40, space=MINKOWSKI))
    tried = [trial.candidate.p for trial in study.trials]
    assert len({trial.candidate for trial in study.trials}) == 40
    assert tried[:4] == [2, 2, 1, math.inf] and len(set(tried)) == len(score_grid(study).rows) == 39


@pytest.mark.parametrize(("low", "high", "exact"), [(1, 4, {1, 2}), (2.5, 3, {2.5})])
def test_a_range_narrows_p(low, high, exact):
    tried = powers(n_trials=12, space=MINKOWSKI | {"p": {"low": low, "high": high}})
    assert (
        exact <= set(tried) and low <= min(tried) and max(tried) <= high and len(set(tried)) == 11
    )


def test_the_users_sampler_is_asked_and_told():
    heard = []

    class Rising(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            return 3 + trial.number / 10

        def after_trial(self, study, trial, state, values):
            heard.append((trial.params["k"], *values))

    model = TunedKNNClassifier(n_trials=7, space=MINKOWSKI, sampler=Rising()).fit(POINTS, LABELS)
    assert model.cv_results_["param_p"][4:].tolist() == [3.3, 3.4, 3.5]
    assert heard == [(trial.params["k"], trial.value) for trial in model.study_.trials[1:]]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("name", ["RandomSampler", "QMCSampler", "NSGAIISampler", "TPESampler"])
def test_a_seeded_sampler_gives_one_study(name):
    kind = getattr(optuna.samplers, name)
    one, again = (powers(n_trials=12, space=MINKOWSKI, sampler=kind(seed=1)) for _ in range(2))
    assert one == again != powers(n_trials=12, space=MINKOWSKI) and len(set(one)) == 11


def test_later_trials_search_p_the_scaler_and_the_penalty(long_study):
    results = long_study.cv_results_
    assert {1, 2, math.inf} < set(results["param_p"][:16])
    assert min(len(set(results[f"param_{name}"][8:])) for name in ("p", "scaler", "penalty")) > 2


@pytest.mark.filterwarnings("ignore")
def test_optunas_plots_and_importances_work(long_study):
    matplotlib.use("agg")
    study = long_study.study_
    assert {"k", "p", "metric_learning"} <= set(optuna.importance.get_param_importances(study))
    for plot in (plots.plot_slice, plots.plot_parallel_coordinate, plots.plot_contour):
        assert np.size(plot(study, params=["k", "p"]))
    complete = np.count_nonzero(~long_study.cv_results_["pruned"])
    assert len(plots.plot_optimization_history(study).collections[0].get_offsets()) == complete
    assert len(plots.plot_intermediate_values(study).lines) == 28
