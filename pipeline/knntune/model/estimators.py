"""The scikit-learn estimators for one fixed k."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from knntune.datasets.dataset import check_weights
from knntune.errors import UserError, suggest
from knntune.model.candidate import FIXED_P, Function, Metric, Similarity
from knntune.model.voters import Voters
from knntune.neighbors import check_k, check_search
from knntune.neighbors.index import DEFAULT_LEAF_SIZE
from knntune.neighbors.records import Neighbors
from knntune.neighbors.votes import TAPERS, Poll, Vote, are_weights
from knntune.tables.frames import to_pandas
from knntune.tables.schema import Column
from knntune.tasks import Classification, Regression
from knntune.tasks.task import Targets, Task
from knntune.threads import count_threads

Floats = NDArray[np.float64]

_ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}
_NARROW = 32  # Sparse rows of no more columns are searched faster as dense ones.


class _KNN(BaseEstimator):
    """All but what the targets mean."""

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
        metric_params: dict[str, Any] | None = None,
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
        self.metric_params = metric_params

    def _read_targets(
        self, y: NDArray[Any], weights: Floats | None
    ) -> tuple[Task, Targets, Floats]:
        """The task, the encoded targets, and a factor for the votes in each bin."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A row's vote is multiplied by its `sample_weight`. One of weight 0 is no neighbour."""
        self._check_settings()
        X, y = to_pandas(X), to_pandas(y)
        self._columns = list(getattr(X, "columns", ()))
        rows, targets = validate_data(self, X, y, order="C", copy=True, **self._accepted())
        self._is_sparse = sparse.issparse(rows) and rows.shape[1] > _NARROW
        if self._is_sparse and (self.similarity or callable(self.metric)):
            raise UserError("A function takes dense rows. Name a metric for sparse ones.")
        if self.metric == "precomputed" and rows.min() < 0:
            raise UserError("Negative values in data cannot be precomputed distances.")
        if self.metric == "precomputed" and rows.shape[0] != rows.shape[1]:
            raise UserError(f"Precomputed distances must be square, not {rows.shape}.")
        weights = read_sample_weight(sample_weight, rows.shape[0])
        self.n_samples_fit_ = rows.shape[0]
        metric, p, self._scales = self._read_metric(rows.shape[1])
        rows = self._as_points(rows)
        # The rows that vote, and the points of those that do not, if there are any.
        self._present, self._absent = np.arange(rows.shape[0]), rows[:0].copy()
        if weights is not None and not weights.all():
            self._present, self._absent = np.flatnonzero(weights), rows[weights == 0]
            rows, targets, weights = (each[self._present] for each in (rows, targets, weights))
            rows, self._absent = self._to_present(rows), self._to_present(self._absent)
        task, targets, self._bin_weights = self._read_targets(targets, weights)
        search = metric, p, self.algorithm, self.leaf_size
        self._voters = Voters(rows, task, targets, weights, *search, casual=True)
        return self

    def _read_metric(self, columns: int) -> tuple[Any, float, Floats | None]:
        """The metric, its p, and any factor for each column."""
        params, scales = dict(self.metric_params or {}), None
        if self.feature_weights is not None:
            scales = _check_weights("feature_weights", self.feature_weights, columns)
        if callable(function := self.similarity or self.metric):
            function = partial(function, **params) if params else function
            return Similarity(function) if self.similarity else function, self.p, scales
        metric, p = _ALIASES.get(function, function), self.p
        if metric == "minkowski":
            check_search(p := params.pop("p", p), self.algorithm)
        if metric in ("minkowski", *FIXED_P) and (w := params.pop("w", None)) is not None:
            w = _check_weights("metric_params['w']", w, columns)
            scales = np.where(w, w ** (1 / FIXED_P.get(metric, p)), 0) * (
                1 if scales is None else scales
            )
        if unknown := [name for name, value in params.items() if value is not None]:
            raise UserError(f"The metric {metric} takes no {unknown[0]!r}. Mend metric_params.")
        return metric, p, scales

    def _accepted(self) -> dict[str, Any]:
        return {"dtype": np.float64, "accept_sparse": self.metric != "precomputed" and "csr"}

    def _as_points(self, rows: Any) -> Any:
        """Weighted, and sparse only if the training rows are."""
        if not self._is_sparse:
            rows = rows if type(rows) is np.ndarray else sparse.csr_array(rows).toarray()
            return rows if self._scales is None else rows * self._scales
        (rows := sparse.csr_array(rows, copy=True)).sum_duplicates()
        if self._scales is not None:
            rows.data *= self._scales[rows.indices]
        return rows

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """A CSR matrix with a row for each query, and 1 or the distance at each neighbour."""
        _check_choice("mode", mode, ("connectivity", "distance"))
        distances, indices = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(distances.size)
        parts = values, indices.ravel(), np.arange(len(indices) + 1) * indices.shape[1]
        return sparse.csr_matrix(parts, shape=(len(indices), self.n_samples_fit_))

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Distances and row numbers, ordered by distance and then by row number."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        distances, indices = self._query(X, k, lambda found: found[:2])
        if self._absent.shape[0]:
            indices = self._present[indices]
        return (distances, indices) if return_distance else indices

    def predict(self, X: ArrayLike | None) -> NDArray[Any]:
        winners = self._poll(X, lambda task, poll: task.winners(poll, int(self.n_neighbors)))
        return self._voters.task.decode(winners)

    def _poll(self, X: Any, count: Callable[[Task, Poll], NDArray[Any]]) -> NDArray[Any]:
        def read(found: Neighbors) -> list[NDArray[Any]]:
            voters = self._voters
            vote = Vote(
                self._check_votes(), self._bin_weights, isinstance(voters.metric, Similarity)
            )
            return [count(voters.task, *voters.ballots.polls(found, [vote]))]

        return self._query(X, self.n_neighbors, read)[0]

    def _query(self, X: Any, k: int, read: Callable[[Neighbors], Any]) -> list[NDArray[Any]]:
        """Each array that `read` makes of the neighbours, with a line for each row of X."""

        def search(queries: Floats | None) -> list[NDArray[Any]]:
            threads = count_threads(self.n_jobs)
            blocks = self._voters.query(queries, int(k), lambda found, _: read(found), threads)
            return [*map(np.concatenate, zip(*blocks, strict=True))] if blocks[1:] else blocks[0]

        arrays = search(self._queries(X, k))
        if X is not None or not self._absent.shape[0]:
            return arrays
        order = np.r_[self._present, np.delete(np.arange(self.n_samples_fit_), self._present)]
        pairs = zip(arrays, search(self._absent), strict=True)
        return [np.concatenate(pair)[order.argsort()] for pair in pairs]

    def _to_present(self, points: Floats) -> Floats:
        """Precomputed distances, less those to the rows that do not vote."""
        if self.metric != "precomputed" or not self._absent.shape[0]:
            return points
        return points[:, self._present]

    def _queries(self, X: Any, k: int) -> Floats | None:
        if not hasattr(self, "_voters"):
            check_is_fitted(self, "_voters")
        check_k(k, len(self._present) - (X is None))
        if X is None:
            return None
        if type(X) is not np.ndarray:
            X = self._in_order(to_pandas(X))
        # scikit-learn's checks cost more than the search for one row. The index refuses NaN itself.
        rows = np.asarray(X) if self._named_alike(X) else np.empty(0)
        fits = rows.size > 0 and rows.shape[1:] == (self.n_features_in_,)
        if not fits or rows.dtype.kind not in "fiu":
            rows = validate_data(self, X, reset=False, **self._accepted())
        elif self._is_sparse:
            check_array(rows)
        return self._to_present(self._as_points(rows.astype(np.float64, copy=False)))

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


class KNNClassifier(ClassifierMixin, _KNN):
    """An exact k-nearest-neighbour classifier, to stand in for `KNeighborsClassifier`.

    It takes finite numbers, dense or sparse, and does no scaling. Rows as far as the k-th share the
    remaining votes, and a tied vote goes to the class with the nearest row, then to the first in
    `classes_`.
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
    metric_params : Keywords for a function, or for a Minkowski metric `p` and the weights `w`.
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
        metric_params: dict[str, Any] | None = None,
        class_weight: str | dict[Any, float] | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            p=p,
            metric=metric,
            algorithm=algorithm,
            leaf_size=leaf_size,
            n_jobs=n_jobs,
            similarity=similarity,
            feature_weights=feature_weights,
            metric_params=metric_params,
        )
        self.class_weight = class_weight

    def predict_proba(self, X: ArrayLike | None) -> Floats:
        return self._poll(X, lambda task, poll: task.averages(poll, int(self.n_neighbors), 0))

    def _read_targets(
        self, y: NDArray[Any], weights: Floats | None
    ) -> tuple[Task, Targets, Floats]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        factors = compute_class_weight(
            self.class_weight, classes=self.classes_, y=y, sample_weight=weights
        )
        task = Classification(self.classes_, tuple(map(str, self.classes_)))
        return task, codes.astype(np.int32), _check_weights("class_weight", factors, task.width)


class KNNRegressor(RegressorMixin, _KNN):
    """An exact k-nearest-neighbour regressor, to stand in for `KNeighborsRegressor`.

    It predicts the weighted mean of the neighbours' targets, of which each row has one. Its
    parameters and its rules are those of `KNNClassifier`, less `class_weight`.

    >>> KNNRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0]]).tolist()
    [15.0]
    """

    def _read_targets(
        self, y: NDArray[Any], weights: Floats | None
    ) -> tuple[Task, Targets, Floats]:
        numbers = check_array(y, dtype=np.float64, ensure_2d=False, copy=True, input_name="y")
        return Regression.of(Column("y", "numeric"), numbers), numbers, np.ones(1)


def read_sample_weight(given: Any, rows: int) -> Floats | None:
    if given is None:
        return None
    weights = np.array(to_pandas(given), np.float64)
    if weights.shape not in ((), (rows,)):
        raise UserError(
            f"sample_weight has shape {weights.shape}. Give one for each of {rows} rows."
        )
    check_weights(weights := np.full(rows, weights))
    return weights


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not callable(value) and value not in choices:
        raise UserError(f"Unknown {name} {value!r}. {suggest(value, choices)}")


def _check_weights(name: str, values: ArrayLike, size: int) -> Floats:
    weights = np.array(values, np.float64)
    if not are_weights(weights, (size,)):
        raise UserError(f"{name} must give {size} finite weights, none below 0.")
    return weights
