import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

from job import loans
from knntune import KNNClassifier, StudyWarning, TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.errors import UserError
from knntune.model.saved import load_model, save_model
from knntune.tasks.calibration import Calibration, with_winners
from knntune.tasks.decisions import Cuts
from oracles import predictions

COLUMNS = ["rate", "term", "income"]
TRAIN, FRESH = loans(6000), loans(30_000, seed=1)
IS_BAD = FRESH["status"] == "bad"


def tuned(space=(), **options):
    space = {"metric_learning": ["none", "discriminant"], **dict(space)}
    model = TunedKNNClassifier(3, space=space, split="random", **options)
    return model.fit(TRAIN[COLUMNS], TRAIN["status"])


@pytest.mark.parametrize(
    "scoring", ["accuracy", "balanced_accuracy", "f1_macro", "f1", "average_precision", "log_loss"]
)
def test_case_74_probabilities_hold_under_every_scoring(scoring, tmp_path):
    model = tuned(scoring=scoring)
    chances, flagged = model.predict_proba(FRESH)[:, 0], model.predict(FRESH) == "bad"
    assert chances.mean() == pytest.approx(IS_BAD.mean(), rel=0.15)
    assert IS_BAD[chances > 0.15].mean() == pytest.approx(chances[chances > 0.15].mean(), rel=0.2)
    assert roc_auc_score(IS_BAD, chances) > 0.83
    if scoring in ("accuracy", "log_loss"):
        assert model.threshold_ is None and (flagged == (chances > 0.5)).all()
    else:
        assert (flagged == (chances >= model.threshold_)).all()
        assert recall_score(IS_BAD, flagged) > (0.65 if scoring == "balanced_accuracy" else 0.2)
        assert scoring == "balanced_accuracy" or f1_score(IS_BAD, flagged) > 0.33
    save_model(model.model_, tmp_path)
    assert ((load_model(tmp_path).predict(FRESH) == "bad") == flagged).all()


@pytest.mark.parametrize(
    ("floor", "measure", "level"),
    [("min_recall", recall_score, 0.8), ("min_precision", precision_score, 0.3)],
)
def test_a_floor_holds_on_fresh_rows(floor, measure, level):
    with pytest.warns(StudyWarning, match="is met on the folds"):
        model = tuned(**{floor: level})
    assert level - 0.03 < measure(IS_BAD, model.predict(FRESH) == "bad") < level + 0.1


def test_a_floor_that_cannot_be_met_is_said():
    with pytest.warns(StudyWarning, match="The floor of 99% precision cannot be met"):
        tuned(min_precision=0.99)


def test_class_weights_move_the_decision_and_no_probability():
    pinned = {
        "k": 51,
        "p": 2,
        "scaler": "standard",
        "weights": "uniform",
        "metric_learning": "none",
    }
    plain, weighed = (tuned(pinned | {"class_weight": each}) for each in ("none", "balanced"))
    low = plain.predict_proba(FRESH)[:, 0] < 0.3
    assert np.allclose(plain.predict_proba(FRESH)[low], weighed.predict_proba(FRESH)[low])
    assert weighed.threshold_ == pytest.approx((TRAIN["status"] == "bad").mean())


def test_without_a_rule_the_vote_decides():
    space = {"k": 1, "p": 2, "scaler": "none", "metric_learning": "none"}
    x, y, new = TRAIN[["rate", "income"]], TRAIN["status"], FRESH[["rate", "income"]]
    model = TunedKNNClassifier(1, space=space, split="random").fit(x, y)
    assert (model.predict(new) == KNNClassifier(1).fit(x, y).predict(new)).all()
    assert (model.classes_[model.predict_proba(new).argmax(axis=1)] == model.predict(new)).all()


def test_one_of_three_classes_can_be_the_positive_one():
    y = TRAIN["status"].mask((TRAIN["term"] == "long") & (TRAIN["status"] == "good"), "fair")
    model = TunedKNNClassifier(2, space={"metric_learning": "none"}, split="random", min_recall=0.7)
    with pytest.raises(UserError, match="--positive"):
        model.fit(TRAIN[COLUMNS], y)
    with pytest.raises(UserError, match="Did you mean 'bad'"):
        model.set_params(positive="badd").fit(TRAIN[COLUMNS], y)
    with pytest.warns(StudyWarning, match="is met"):
        answers = model.set_params(positive="BAD").fit(TRAIN[COLUMNS], y).predict(FRESH)
    assert set(answers) == set(y) and recall_score(IS_BAD, answers == "bad") > 0.67
    with pytest.raises(UserError, match="one floor"):
        model.set_params(min_precision=0.5).fit(TRAIN[COLUMNS], y)


@pytest.mark.parametrize("seed", range(3))
def test_cuts_and_calibration_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    shares, weights = rng.dirichlet([1, 2, 3], 4000).round(2) + 0.001, rng.uniform(0.5, 2, 4000)
    shares /= shares.sum(axis=1, keepdims=True)
    true = Calibration(2.0, 0.0, (1.0, 0.0, -1.0)).apply(shares)
    truth = (rng.random((4000, 1)) > true.cumsum(axis=1)).sum(axis=1)
    test = predictions(make_dataset(shares, truth).task, truth, shares, weights)
    fitted = Calibration.fit(test).apply(shares)
    assert np.abs(fitted - true).mean() < 0.015
    kept = with_winners(fitted, shares)
    assert (kept.argmax(axis=1) == shares.argmax(axis=1)).all() and np.allclose(kept.sum(axis=1), 1)
    cuts = Cuts.of(test, 0)
    for at in rng.integers(len(cuts.thresholds), size=10):
        sides = truth == 0, shares[:, 0] >= cuts.thresholds[at]
        assert cuts.recall[at] == pytest.approx(recall_score(*sides, sample_weight=weights))
        assert cuts.precision[at] == pytest.approx(precision_score(*sides, sample_weight=weights))
