import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from knntune.datasets.loading import make_dataset
from knntune.evaluation import baselines
from knntune.evaluation.baselines import FOREST, baseline_estimates, baseline_rules
from knntune.scores import SCORES
from knntune.tasks.task import Aim


def answer(train, queries):
    return baseline_estimates(train, queries, seed=0, n_jobs=1)


def test_categories_blanks_and_large_offsets_are_learned():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"colour": rng.choice(list("rgb"), 400), "t": 1.7e9 + rng.random(400)})
    dataset = make_dataset(frame, (frame.colour == "g") | (frame.t > 1.7e9 + 0.7))
    dataset.values[::50] = np.nan
    dataset.values[-1, 1] = 1e300
    answers = answer(dataset.take(np.arange(300)), dataset.values[300:])
    errors = {
        name: (p.argmax(axis=1) != dataset.targets[300:]).mean() for name, p in answers.items()
    }
    assert max(errors["logistic regression"], errors[FOREST]) < 0.1 < 0.4 < errors["majority class"]


@pytest.mark.parametrize("n_rows", [10, 20])
def test_a_class_without_training_rows_gets_no_probability(n_rows):
    dataset = make_dataset(np.arange(30.0)[:, None], np.repeat([2, 1, 0], 10))
    for probabilities in answer(dataset.take(np.arange(n_rows)), dataset.values).values():
        assert (probabilities[:, 0] == 0).all()
        assert probabilities.sum(axis=1) == pytest.approx(1)


def test_a_large_table_is_sampled_and_its_trees_grown_in_batches(monkeypatch):
    monkeypatch.setattr(baselines, "MAX_ROWS", 500)
    monkeypatch.setattr(baselines, "SAMPLED_ROWS", 99)
    monkeypatch.setattr(baselines, "BATCH_CELLS", 5000)
    X = np.sort(np.random.default_rng(0).random((900, 1)), axis=0)
    dataset = make_dataset(X, np.arange(900) // 300)
    fits, fit = [], RandomForestClassifier.fit

    def note(self, rows, labels, sample_weight):
        fits.append((self.n_estimators, len(rows)))
        return fit(self, rows, labels)

    monkeypatch.setattr(RandomForestClassifier, "fit", note)
    forest = answer(dataset, X)[FOREST]
    assert fits == [(17, 99), (17, 99), (16, 99)]
    assert forest.sum(axis=1) == pytest.approx(1)
    assert 0.9 < (forest.argmax(axis=1) == dataset.targets).mean() < 1


def test_baselines_get_a_rule_that_finds_a_rare_class():
    y = np.arange(500) < 25
    dataset = make_dataset(np.random.default_rng(0).normal(size=(500, 1)) + y[:, None], y)
    rules = baseline_rules(dataset, Aim(SCORES["balanced_accuracy"].gains), seed=0, n_jobs=1)
    chances = answer(dataset, np.array([[-1.0], [1.5]]))["logistic regression"]
    assert chances[:, 1].max() < 0.5
    assert rules["logistic regression"].decide(chances).tolist() == [0, 1]
    assert not baseline_rules(dataset, Aim(), seed=0, n_jobs=1)
