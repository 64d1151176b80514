"""Exact nearest neighbours, on NumPy and Numba alone.

A search has two steps. A `scan` passes every row by a rough screen in int16 or float32, perhaps of
its `principal` axes alone, or a `tree` passes the nearby ones. A proven bound on the screen's error
says which rows may be among the k nearest. In `settling`, those `survivors`, few more than k, get
`exact` float64 distances and a `ranking`. The second step alone decides the answer, so it is the
same whichever screen, tree, batch or thread count was used.

`Index` dispatches to the kernels; `PairwiseIndex` serves distances that only the user can compute.
Input is checked above them, once. `votes` says how much each neighbour counts. Nothing here knows
what the rows' targets mean.
"""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knntune.errors import UserError
from knntune.neighbors.index import ALGORITHMS, Index
from knntune.threads import count_threads


def kneighbors(
    references: ArrayLike,
    queries: ArrayLike,
    k: int,
    p: float = 2.0,
    *,
    algorithm: str = "auto",
    n_jobs: int | None = -1,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The distances and row numbers of each query's k nearest references.

    They are ordered by distance and then by row number, and are those of a naive float64 search.
    `p` is any number above 0, or infinity. `algorithm` ("auto", "brute", "kd_tree" or "ball_tree")
    and `n_jobs` change the speed alone. Bad input, NaN included, raises ValueError.

    >>> kneighbors([[0, 0], [3, 4], [1, 0]], [[0, 0]], k=2)
    (array([[0., 1.]]), array([[0, 2]]))
    """
    rows, points = _matrix(references, "references"), _matrix(queries, "queries")
    if rows.shape[1] != points.shape[1]:
        raise UserError(
            f"The references have {rows.shape[1]} columns and the queries {points.shape[1]}. "
            "Give both the same columns."
        )
    check_search(p, algorithm)
    check_k(k, len(rows))
    threads = count_threads(n_jobs)
    index = Index(rows, p=p, algorithm=algorithm, threads=threads, casual=True)
    index.prepare(points, int(k), threads)
    found = index.search(points, int(k), threads)
    return found.distances, found.indices


def rehearse() -> None:
    """Measure and rank two rows, which compiles that unless it is in the cache."""
    kneighbors(np.eye(2), np.eye(2), 1, n_jobs=1)


def check_search(p: object, algorithm: object) -> None:
    if not isinstance(p, Real) or not float(p) > 0:
        raise UserError(f"p must be a number above 0, or infinity, not {p!r}.")
    if algorithm not in ALGORITHMS:
        raise UserError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}.")


def check_k(k: object, rows: int | None = None) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise UserError(f"k (n_neighbors) must be a whole number from 1, not {k!r}.")
    if rows is not None and int(k) > rows:
        raise UserError(
            f"k (n_neighbors) is {k}, but there are only {rows} rows to choose from "
            f"(n_samples = {rows}). Lower k."
        )


def _matrix(values: ArrayLike, name: str) -> NDArray[np.float64]:
    try:
        array = np.asarray(values)
        if array.ndim == 2 and array.shape[1] and array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        pass
    raise UserError(f"The {name} must be a dense table of real numbers, with rows and columns.")
