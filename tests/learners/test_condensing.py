from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse import random_array
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from job import tickets
from knntune import TunedKNNClassifier, TunedKNNRegressor
from knntune.datasets.loading import make_dataset
from knntune.learners import LEARNERS, linear_model
from knntune.model.candidate import Candidate
from knntune.model.fitted import fit_model
from knntune.model.reasons import Explainer
from knntune.model.saved import load_model, save_model
from knntune.tables import ngrams

KNOWN, NEW = tickets(500), tickets(1000, seed=1)
X, Y = KNOWN.drop(columns="team"), KNOWN["team"]


@pytest.mark.parametrize("has_order", [False, True])
def test_the_linear_model_is_scikit_learns(has_order, monkeypatch):
    monkeypatch.setattr(linear_model, "_PASSES", 300)
    rows = random_array((80, 40), density=0.2, rng=0, format="csr")
    y = np.random.default_rng(0).random(80) < 0.4
    ours = linear_model.fit_linear(rows, y[:, None] * 1.0, np.ones(80), has_order)
    twin = (
        Ridge(0.5, fit_intercept=False) if has_order else LinearSVC(fit_intercept=False, tol=1e-8)
    )
    expected = twin.fit(np.c_[rows.toarray(), np.ones(80)], y).coef_
    np.testing.assert_allclose(ours.ravel(), expected.ravel(), atol=1e-3)


@pytest.mark.parametrize("learning", ["none", *LEARNERS])
def test_every_learner_uses_them_in_any_batch_and_after_saving(learning, tmp_path):
    model = fit_model(make_dataset(X, Y), Candidate(k=15, metric_learning=learning))
    assert np.mean(model.predict(NEW) == NEW["team"]) > 0.72 and model.column_weights[1] > 0
    save_model(model, tmp_path)
    rows = model.encode(pd.concat([NEW[:10], KNOWN[:10]]))
    singly = [load_model(tmp_path).estimate(rows[at : at + 1]) for at in (0, 5, 15)]
    np.testing.assert_array_equal(np.vstack(singly), model.estimate(rows)[[0, 5, 15]])
    assert b"refund" not in b"".join(file.read_bytes() for file in tmp_path.iterdir())


def test_case_76_a_column_of_384_floats_beside_a_number():
    rng = np.random.default_rng(0)
    y, directions = rng.integers(3, size=900), rng.normal(size=(3, 384)) / 4
    frame = pd.DataFrame(
        {"v": list(rng.normal(size=(900, 384)) + directions[y]), "n": rng.random(900)}
    )
    model = TunedKNNClassifier(4, cv=3).fit(frame[:500], y[:500])
    assert model.model_.schema.used[0].kind == "vector" and model.score(frame[500:], y[500:]) > 0.95


def test_useless_text_is_not_taken_for_a_flawless_column():
    letters = np.random.default_rng(0).choice(list(ascii_lowercase), (500, 8, 5))
    noise = X[["wait"]].assign(note=[" ".join(map("".join, words)) for words in letters])
    model = fit_model(make_dataset(noise, Y), Candidate(k=15, metric_learning="weights"))
    assert model.schema.used[1].kind == "text" and model.column_weights[1] < 0.5


def test_regression_learns_from_them():
    def price(table):
        return 10.0 * (table["team"] == "cards") + table["wait"]

    model = TunedKNNRegressor(5, cv=3).fit(X, price(KNOWN))
    assert model.score(NEW, price(NEW)) > 0.5
    assert model.explain(NEW[:50])["near_columns"].map(lambda c: "embedding" in c).any()


def test_explanations_name_the_text_before_a_noise_column():
    noisy = X[["question"]].assign(plan=np.roll(X["plan"], 1))
    model = fit_model(make_dataset(noisy, Y), Candidate(k=15, metric_learning="margins"))
    near = Explainer(model).table(model.encode(NEW[:200]), "typed", "typed")["near_columns"]
    assert (near.str[0] == "question").mean() > 0.7


@pytest.mark.parametrize("texts", [[""], ["a a  ab\nabcdefg", "", "返金 \0x \0y", "ab"]])
def test_ngrams_are_counted_as_scikit_learn_counts_them(texts):
    expected = sparse.hstack([each.transform(texts) for each in ngrams._hashers()], "csr")
    found = ngrams.count_ngrams(texts)
    assert found.has_canonical_format and (found != expected).nnz == 0
