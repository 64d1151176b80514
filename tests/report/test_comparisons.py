import math
from types import SimpleNamespace

import numpy as np
import pytest

from knntune.model.candidate import Candidate
from knntune.report.comparisons import GRID_KS, effects, leaders, ranked, score_grid
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Trial


def trial(selection_score, errors, **settings):
    errors = np.array(errors, float)
    curves = {"error": errors, "accuracy": 1 - errors, "log_loss": errors}
    ks, metrics = list(range(1, 2 * len(errors), 2)), {"selection_score": selection_score}
    return Trial(Candidate(**settings), metrics, ks, curves, {"error": errors[None]})


def study(*trials, scoring="accuracy"):
    settings = StudySettings(scoring=scoring)
    return SimpleNamespace(settings=settings, trials=trials, best=ranked(trials)[0])


def test_the_selection_score_ranks_and_the_first_of_equals_wins():
    trials = a, b, c, d = [trial(1, [0.3]), trial(0, [0.1]), trial(2, [0.2]), trial(2, [0.0])]
    assert ranked(trials) == [c, d, a, b]
    assert leaders(trials) == [a, c]


def test_the_grid_has_each_distance_once_and_blanks_past_a_short_curve():
    grid = score_grid(
        study(
            trial(0, [0.1, 0.1]),
            trial(1, [0.5, 0.4], p=math.inf),
            trial(2, [0.3, 0.2, 0.1], scaler="rank"),
            trial(1, [0.6, 0.7], metric="cosine"),
        )
    )
    assert grid.ks == [1, 3, 5]
    assert {distance: errors for distance, _, errors in grid.rows} == {
        "cosine": [0.6, 0.7, None],
        "p=2": [0.3, 0.2, 0.1],
        "p=∞": [0.5, 0.4, None],
    }
    assert grid.standing(0.7) == 0 < grid.standing(0.4) < grid.standing(0.1)


def test_a_long_curve_is_thinned_but_keeps_its_ends_and_the_winner():
    ks = score_grid(study(trial(0, [0.1] * 200, k=301))).ks
    assert {1, 301, 399} <= set(ks)
    assert len(ks) <= GRID_KS + 1


@pytest.mark.parametrize("scoring", ["accuracy", "log_loss"])
def test_a_setting_is_not_blamed_for_the_others_in_its_trial(scoring):
    trials = study(
        trial(0, [0.20, 0.12]),
        trial(2, [0.15, 0.10], vote="quadratic"),
        trial(1, [0.40, 0.50], vote="distance", p=math.inf),
        trial(0, [0.90, 0.90], p=1.0, scaler="rank"),
        scoring=scoring,
    )
    found = effects(trials)
    assert [(each.setting, [choice for choice, _ in each.choices]) for each in found] == [
        ("p", ["2", "∞"]),
        ("k", ["3", "1"]),
        ("weights", ["quadratic", "uniform"]),
    ]
    assert [each.spread for each in found] == pytest.approx([0.30, 0.05, 0.02])
