from dataclasses import replace

import numpy as np
import pytest

from knntune.datasets.loading import make_dataset
from knntune.evaluation.curves import Evaluator
from knntune.evaluation.sampling import Sample, sample_folds, scored_weights
from knntune.evaluation.splits import make_folds
from knntune.model.candidate import Geometry
from knntune.model.fitted import fit_model
from knntune.tasks import Classification
from oracles import ORACLES, POSITIVE, scorings_of


def lopsided(rows):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, rows, p=[0.9, 0.09, 0.01])
    return make_dataset(rng.normal(size=(rows, 2)) + labels[:, None], labels)


@pytest.mark.parametrize(("most", "n_folds"), [(600, 2), (14_000, 3), (25_000, 5)])
def test_a_sample_keeps_the_training_rows_and_the_rare_classes(most, n_folds):
    dataset = lopsided(60_000)
    splits = make_folds(dataset, 5, 0)
    folds = sample_folds(splits, dataset.targets, Sample(most))
    assert len(folds) == n_folds
    assert most <= sum(len(fold.scored) for fold in folds) <= 1.5 * most
    for fold, (train, valid) in zip(folds, splits[-n_folds:], strict=True):
        truth, sizes = dataset.targets[fold.scored], np.bincount(dataset.targets[valid])
        assert fold.train is train and np.isin(fold.scored, valid).all()
        assert np.bincount(truth)[2] >= min(sizes[2], most / n_folds / 6)
        np.testing.assert_allclose(np.bincount(truth, scored_weights(fold, dataset)), sizes)


@pytest.mark.parametrize("scoring", scorings_of(Classification))
def test_a_samples_score_is_scikit_learns_with_each_row_at_its_worth(scoring):
    dataset, votes = lopsided(3000), [("distance", "none")]
    dataset = replace(dataset, task=replace(dataset.task, positive=POSITIVE))
    evaluator = Evaluator(dataset, make_folds(dataset, 3, 0), votes, scoring, 2, Sample(400))
    (curve,) = evaluator.curves(Geometry(), [1, 9, 25])
    expected = []
    for fold in evaluator.folds:
        model = fit_model(dataset.take(fold.train), curve.at(1))
        truth, shares = (
            dataset.targets[fold.scored],
            model.estimate(dataset.values[fold.scored]),
        )
        expected.append(ORACLES[scoring](truth, shares, scored_weights(fold, dataset)))
    assert curve.scores[scoring][1] == pytest.approx(np.mean(expected), abs=1e-10)
