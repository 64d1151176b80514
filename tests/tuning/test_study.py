import math

import numpy as np
import pandas as pd
import pytest

from knntune.datasets.loading import make_dataset
from knntune.evaluation.curves import Evaluator
from knntune.tuning.running import run_study
from knntune.tuning.study_settings import StudySettings

PLAIN = {"metric_learning": ["none"]}
PINNED = PLAIN | {"scaler": ["standard"], "weights": ["uniform"]}


def blobs(rows, gap=1.0, seed=0):
    labels = np.arange(rows) % 2
    return make_dataset(
        np.random.default_rng(seed).normal(size=(rows, 4)) + gap * labels[:, None], labels
    )


def study(dataset, space, **settings):
    return run_study(dataset, StudySettings(space=space, **settings))


@pytest.fixture
def searches(monkeypatch):
    """The geometry and the largest k of each search, as they happen."""
    seen, search = [], Evaluator.score_fold

    def note(self, fold, geometry, embedding, ks, threads):
        seen.extend([(geometry, ks[-1])] * (fold == 0))
        return search(self, fold, geometry, embedding, ks, threads)

    monkeypatch.setattr(Evaluator, "score_fold", note)
    return seen


def test_it_starts_at_the_textbook_setting_and_k_is_always_odd():
    result = study(blobs(400), {})
    first = result.trials[0].candidate
    assert first.k in (9, 11)
    assert first.describe() == f"k={first.k}, p=2, standard scaler, uniform votes"
    assert all(trial.params["k"] % 2 for trial in result.study.trials)
    assert all(t.ks == list(range(1, t.ks[-1] + 1, 2)) and t.ks[-1] >= 20 for t in result.trials)


def test_it_starts_as_near_to_the_textbook_as_the_space_allows():
    first = study(blobs(400), PLAIN | {"k": [1, 15, 99], "p": [1, 2.5, math.inf]}).trials[0]
    assert (first.candidate.k, first.candidate.p, first.ks) == (15, 2.5, [1, 15, 99])


def test_k_stays_within_a_fold():
    for trial in study(blobs(12), {}, folds=3).trials:
        assert trial.ks[-1] <= 8
        assert np.isfinite([*trial.metrics.values(), *trial.curves["error"]]).all()


def test_each_p_is_searched_once_and_then_it_stops(searches):
    result = study(blobs(200, gap=3), PINNED | {"p": [1, 2, math.inf]}, trials=30)
    assert sorted(geometry.p for geometry, _ in searches) == [1, 2, math.inf]
    assert len(result.trials) <= 4


@pytest.mark.parametrize("space", [{}, PLAIN])
def test_no_trial_and_no_search_is_repeated(searches, space):
    result = study(blobs(150), space, trials=40)
    assert len({trial.candidate for trial in result.trials}) == 40
    assert len(set(searches)) == len(searches)


def test_scalers_are_not_searched_without_a_number_to_scale(searches):
    rng = np.random.default_rng(0)
    dataset = make_dataset(pd.DataFrame(rng.choice(list("abc"), (90, 4))), rng.integers(0, 2, 90))
    study(dataset, PLAIN | {"p": [1], "k": [3]})
    assert len(searches) == 1


@pytest.mark.parametrize("trials", [2, 3, 7, 20])
def test_no_point_on_any_curve_beats_the_winner(trials):
    result = study(blobs(300), PLAIN, trials=trials)
    assert result.best.metrics["cv_error"] == min(t.curves["error"].min() for t in result.trials)
    for trial, record in zip(result.trials, result.study.trials, strict=True):
        at = trial.ks.index(record.params["k"])
        assert record.value == trial.metrics["cv_accuracy"] == trial.curves["accuracy"][at]


def test_the_range_grows_until_the_winner_is_inside_it():
    result = study(blobs(600, gap=0.15), PINNED | {"p": [2]}, scoring="log_loss")
    assert result.trials[0].curves["log_loss"].argmin() == len(result.trials[0].ks) - 1
    assert result.trials[0].ks[-1] <= result.best.candidate.k < result.best.ks[-1]


def test_the_seed_decides_the_study_and_the_cores_do_not():
    def record(**settings):
        return [(t.candidate, t.metrics) for t in study(blobs(200), {}, **settings).trials]

    assert record(seed=1) == record(seed=1, n_jobs=1) != record(seed=2)


def test_a_spent_time_limit_still_gives_a_winner(searches):
    result = study(blobs(200, gap=3), {}, time_limit=1e-9)
    assert len(searches) == 1 and result.cut_short
    assert result.best.metrics["cv_error"] < 0.02


@pytest.mark.parametrize(
    ("scoring", "weighted"), [("accuracy", False), ("balanced_accuracy", True)]
)
def test_class_weights_are_searched_when_the_score_calls_for_them(scoring, weighted):
    rng = np.random.default_rng(0)
    labels = rng.random(600) < 0.08
    dataset = make_dataset(rng.normal(size=(600, 2)) + labels[:, None], labels)
    best = study(dataset, PLAIN, scoring=scoring, trials=5).best
    assert (best.candidate.class_weight != "none") == weighted
    assert set(best.curves) == {"error", "accuracy", scoring}
