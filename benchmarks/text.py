"""A default study of BANKING77, as text and as vectors, beside a tuned scikit-learn k-NN.

    python benchmarks/text.py FOLDER

FOLDER has banking77_train.csv.gz, banking77_test.csv.gz and banking77_minilm.npz. The peer is a
`GridSearchCV` on all cores, over five folds, six values of k, two votes and two metrics. For text,
its TF-IDF of words and characters is fitted once, before the search.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from knntune import TunedKNNClassifier

GRID = {
    "n_neighbors": [1, 3, 5, 9, 15, 25],
    "weights": ["uniform", "distance"],
    "metric": ["euclidean", "cosine"],
}


def peer(kind: str):
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    features = make_union(words, letters) if kind == "text" else FunctionTransformer(np.vstack)
    return make_pipeline(features, GridSearchCV(KNeighborsClassifier(), GRID, n_jobs=-1))


def measure(name: str, model, x, y, new, truth) -> None:
    start = time.perf_counter()
    model.fit(x, y)
    seconds, error = time.perf_counter() - start, np.mean(model.predict(new) != truth)
    print(f"{name}: {error:.2%} in {seconds:.0f} s", flush=True)


def main(folder: Path) -> None:
    tables = {part: pd.read_csv(folder / f"banking77_{part}.csv.gz") for part in ("train", "test")}
    with np.load(folder / "banking77_minilm.npz") as vectors:
        known, new = (t.assign(vector=list(vectors[n].astype("f4"))) for n, t in tables.items())
    y, truth = known["category"], new["category"]
    for kind in ("text", "vector"):
        measure(f"knntune, {kind}", TunedKNNClassifier(), known[[kind]], y, new[[kind]], truth)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    for kind in ("text", "vector"):
        measure(f"scikit-learn, {kind}", peer(kind), known[kind], y, new[kind], truth)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
