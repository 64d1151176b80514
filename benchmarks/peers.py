"""Other exact searches, each in every setting that could be its best. All build and then search."""

from collections.abc import Callable, Iterator
from functools import partial

import faiss
import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

try:
    from sklearnex.neighbors import NearestNeighbors as IntelNeighbors
except ImportError:  # It exists for x86 alone.
    IntelNeighbors = None

Search = Callable[[np.ndarray, np.ndarray], object]

_MOST_TREE_COLUMNS = 32  # No peer's tree comes near its own scan beyond this.


def peers(columns: int, k: int, p: float) -> Iterator[tuple[str, type, Search]]:
    """Each contender's name, the precision that it is handed, and its search."""
    trees = columns <= _MOST_TREE_COLUMNS
    yield "FAISS", np.float32, partial(_faiss, k=k, p=p)
    for name, kind in (("scikit-learn", NearestNeighbors), ("intelex", IntelNeighbors)):
        if kind is not None:
            search = partial(_estimator, kind, k=k, p=p)
            yield name, np.float32, partial(search, algorithm="brute")
            yield name, np.float64, partial(search, algorithm="brute")
            if trees:
                precision = np.float32 if kind is IntelNeighbors else np.float64
                yield name, precision, partial(search, algorithm="kd_tree")
    for leaf in (16, 64) if trees else ():
        for compact in (False, True):
            yield "cKDTree", np.float64, partial(_scipy, k=k, p=p, leaf=leaf, compact=compact)


def _faiss(references, queries, k, p):
    named = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}
    return faiss.knn(queries, references, k, metric=named.get(p, faiss.METRIC_Lp), metric_arg=p)


def _estimator(kind, references, queries, k, p, algorithm):
    metric = {"metric": "chebyshev"} if p == np.inf else {"p": p}
    search = kind(n_neighbors=k, algorithm=algorithm, n_jobs=-1, **metric)
    return search.fit(references).kneighbors(queries)


def _scipy(references, queries, k, p, leaf, compact):
    tree = cKDTree(references, leafsize=leaf, balanced_tree=False, compact_nodes=compact)
    return tree.query(queries, k, p=p, workers=-1)
