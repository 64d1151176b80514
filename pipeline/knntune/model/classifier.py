"""The scikit-learn estimator for one fixed k."""

from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knntune.errors import UserError, suggest
from knntune.model.candidate import Function, Metric, Similarity
from knntune.model.voters import Voters
from knntune.model.votes import TAPERS, Vote, are_weights
from knntune.neighbors import check_k, check_search
from knntune.neighbors.index import DEFAULT_LEAF_SIZE
from knntune.tables.frames import to_pandas
from knntune.threads import count_threads

Floats = NDArray[np.float64]

_ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}


class KNNClassifier(ClassifierMixin, BaseEstimator):
    """An exact k-nearest-neighbour classifier, to stand in for `KNeighborsClassifier`.

    It takes dense, finite numbers and does no scaling. Rows as far as the k-th share the remaining
    votes, and a tied vote goes to the class with the nearest row, then to the first in `classes_`.
    Pass None for X to `predict`, `predict_proba`, `kneighbors` or `score` for leave-one-out.

    Parameters
    ----------
    n_neighbors : k. More than there are rows is an error.
    weights : "uniform", "distance", "triangular", "quadratic", or a function of the distances.
    p : The Minkowski power: above 0, or infinity.
    metric : "minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "precomputed", or a
        function of two rows.
    algorithm, leaf_size, n_jobs : These change the speed, and never an answer.
    similarity : A function of two rows for which larger is nearer, in place of `metric`.
        `kneighbors` reports its negative, and "distance" votes weigh by its positive part.
    feature_weights : Each column is multiplied by its weight.
    class_weight : "balanced", or a dict from label to the weight of its votes.

    >>> KNNClassifier(1).fit([[0], [10]], ["near", "far"]).predict([[2]]).tolist()
    ['near']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        p: float = 2,
        metric: Metric | Function = "minkowski",
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        n_jobs: int | None = -1,
        similarity: Function | None = None,
        feature_weights: ArrayLike | None = None,
        class_weight: str | dict[Any, float] | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.p = p
        self.metric = metric
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.similarity = similarity
        self.feature_weights = feature_weights
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_settings()
        X, y = to_pandas(X), to_pandas(y)
        self._columns = list(getattr(X, "columns", ()))
        rows, targets = validate_data(self, X, y, dtype=np.float64, order="C", copy=True)
        check_classification_targets(targets)
        if self.metric == "precomputed" and rows.min() < 0:
            raise UserError("Negative values in data cannot be precomputed distances.")
        if self.metric == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise UserError(f"Precomputed distances must be square, not {rows.shape}.")
        self.classes_, labels = np.unique(targets, return_inverse=True)
        self.n_samples_fit_ = len(rows)
        by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=targets)
        self._class_weights = _check_weights("class_weight", by_class, len(self.classes_))
        self._scales = None
        if self.feature_weights is not None:
            self._scales = _check_weights("feature_weights", self.feature_weights, rows.shape[1])
            rows *= self._scales
        metric: Any = self.metric
        if isinstance(metric, str):  # A function may be an object that cannot be hashed.
            metric = _ALIASES.get(metric, metric)
        if self.similarity:
            metric = Similarity(self.similarity)
        self._voters = Voters(
            rows, labels.astype(np.int32), metric, self.p, self.algorithm, self.leaf_size
        )
        return self

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Distances and row numbers, ordered by distance and then by row number."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        queries = self._queries(X, k)
        parts = self._voters.poll(queries, k, lambda found, _: found, count_threads(self.n_jobs))
        indices = np.concatenate([part.indices for part in parts])
        if not return_distance:
            return indices
        return np.concatenate([part.distances for part in parts]), indices

    def predict_proba(self, X: ArrayLike | None) -> Floats:
        ballot = self._ballot(X)
        return self._voters.probabilities(*ballot)

    def predict(self, X: ArrayLike | None) -> NDArray[Any]:
        ballot = self._ballot(X)
        return self.classes_[self._voters.winners(*ballot)]

    def _ballot(self, X: ArrayLike | None) -> tuple[Floats | None, int, Vote, int]:
        queries = self._queries(X, self.n_neighbors)
        vote = self._voters.vote(self._check_votes(), self._class_weights)
        return queries, int(self.n_neighbors), vote, count_threads(self.n_jobs)

    def _queries(self, X: Any, k: int) -> Floats | None:
        if not hasattr(self, "_voters"):
            check_is_fitted(self, "_voters")
        check_k(k, self.n_samples_fit_ - (X is None))
        if X is None:
            return None
        if type(X) is not np.ndarray:
            X = self._in_order(to_pandas(X))
        # scikit-learn's checks cost more than the search for one row. The index refuses NaN itself.
        rows = np.asarray(X) if self._named_alike(X) else np.empty(0)
        fits = rows.size > 0 and rows.shape[1:] == (self.n_features_in_,)
        if not fits or rows.dtype.kind not in "fiu":
            rows = validate_data(self, X, reset=False, dtype=np.float64)
        rows = rows.astype(np.float64, copy=False)
        return rows if self._scales is None else rows * self._scales

    def _in_order(self, X: Any) -> Any:
        """A frame's columns are matched by name. scikit-learn says which are missing or new."""
        names, given = getattr(self, "_columns", []), list(getattr(X, "columns", ()))
        return X[names] if given != names and set(given) == set(names) else X

    def _named_alike(self, X: Any) -> bool:
        if hasattr(self, "feature_names_in_"):
            return list(getattr(X, "columns", ())) == self.feature_names_in_.tolist()
        return type(X) is np.ndarray

    def _check_votes(self) -> Any:
        weights = "uniform" if self.weights is None else self.weights
        _check_choice("weights", weights, tuple(TAPERS))
        return weights

    def _check_settings(self) -> None:
        check_k(self.n_neighbors)
        check_search(self.p, self.algorithm)
        count_threads(self.n_jobs)
        self._check_votes()
        _check_choice("metric", self.metric, (*get_args(Metric), *_ALIASES))
        if not isinstance(self.leaf_size, int | np.integer) or self.leaf_size < 1:
            raise UserError(f"leaf_size must be a whole number from 1, not {self.leaf_size!r}.")
        if self.similarity is not None and not callable(self.similarity):
            raise UserError("similarity must be a function of two rows.")
        if self.similarity is not None and self.metric != "minkowski":
            raise UserError("Give a metric or a similarity, not both.")
        if self.metric == "precomputed" and self.feature_weights is not None:
            raise UserError("Precomputed distances have no columns to weigh. Drop feature_weights.")


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not callable(value) and value not in choices:
        raise UserError(f"Unknown {name} {value!r}. {suggest(value, choices)}")


def _check_weights(name: str, values: ArrayLike, size: int) -> Floats:
    weights = np.array(values, np.float64)
    if not are_weights(weights, (size,)):
        raise UserError(f"{name} must give {size} finite weights, none below 0.")
    return weights
