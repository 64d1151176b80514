import numpy as np
import pytest
from scipy.sparse import csr_matrix, random_array
from sklearn.neighbors import KNeighborsClassifier

from knntune import KNNClassifier, KNNRegressor


def counts(rows, seed):
    """Few whole numbers, so there are ties, copies and rows of zeros."""
    rng = np.random.default_rng(seed)
    return rng.integers(-1, 3, (rows, 40)) * (rng.random((rows, 40)) < 0.06)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_sparse_rows_give_the_answers_of_dense_ones(p):
    x, new, y = counts(200, 0), counts(50, 1), np.arange(200) % 3
    weights = np.arange(200) % 5
    dense, thin = (KNNClassifier(7, p=p).fit(each, y, weights) for each in (x, csr_matrix(x)))
    for queries in (new, csr_matrix(new), None):
        np.testing.assert_allclose(thin.predict_proba(queries), dense.predict_proba(queries))
        np.testing.assert_allclose(thin.kneighbors(queries)[0], dense.kneighbors(queries)[0])


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_very_wide_rows_are_never_made_dense(metric):
    x = random_array((300, 200), density=0.1, rng=0, format="csr")
    y, expected = np.arange(300) % 2, KNeighborsClassifier(metric=metric).fit(x, np.arange(300) % 2)
    graph = expected.kneighbors_graph(x[:40], mode="distance").toarray()
    x.resize(300, 5_000_000)
    ours = KNNRegressor(metric=metric).fit(x, y).kneighbors_graph(x[:40], mode="distance")
    np.testing.assert_allclose(ours.toarray(), graph, atol=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {"p": 3, "metric_params": {"w": [1, 0, 8]}},
        {"metric": lambda a, b, scale: scale * abs(a - b).sum(), "metric_params": {"scale": 2}},
    ],
)
def test_metric_params_are_scikit_learns(options):
    x, y = np.random.default_rng(0).random((60, 3)), np.arange(60) % 2
    ours, theirs = (kind(**options).fit(x, y) for kind in (KNNClassifier, KNeighborsClassifier))
    np.testing.assert_allclose(ours.kneighbors(), theirs.kneighbors())
    assert (ours.kneighbors_graph() != theirs.kneighbors_graph()).nnz == 0
    with pytest.raises(ValueError, match="takes no 'V'"):
        KNNClassifier(metric_params={"V": 1}).fit(x, y)
