"""The estimators beside scikit-learn on `letter`, and their memory as the rows grow.

python benchmarks/estimators.py TABLES
"""

import math
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knntune import KNNClassifier, KNNRegressor, TunedKNNClassifier, kneighbors
from timing import best_time, read_table

POWERS, KS, TRAINING = (1, 2, math.inf, 1.5), np.arange(1, 128, 2), 16_000
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
PLAIN = {"scaler": ["standard"], "weights": ["uniform"], "metric_learning": ["none"]}
# Test accuracy, %, of unscaled Euclidean k-NN at k = 1, 3, ... 11, from the UCI descriptions
# (Alpaydin and Kaynak; Alpaydin and Alimoglu), with the number of training rows.
PUBLISHED = {
    "optdigits": (3823, (98.00, 97.83, 97.89, 97.66, 97.72, 97.89)),
    "pendigits": (7494, (97.74, 97.80, 97.60, 97.54, 97.46, 97.34)),
}


def published(tables: Path) -> None:
    for name, (split, figures) in PUBLISHED.items():
        x, y = (part.to_numpy() for part in read_table(tables, name))
        models = (KNNClassifier(k).fit(x[:split], y[:split]) for k in range(1, 12, 2))
        ours = np.array([100 * model.score(x[split:], y[split:]) for model in models])
        print(f"{name}: {ours.round(2)}, within {np.abs(ours - figures).max():.2f} points")


def their_search(references, queries, p):
    return NearestNeighbors(n_neighbors=KS[-1], p=p, n_jobs=-1).fit(references).kneighbors(queries)


def search(x: np.ndarray) -> None:
    for p in POWERS:
        theirs = best_time(partial(their_search, x[:TRAINING], x[TRAINING:], p))
        ours = best_time(partial(kneighbors, x[:TRAINING], x[TRAINING:], KS[-1], p))
        print(f"kneighbors, p={p}: {theirs / ours:.1f} times scikit-learn's speed")


def expert(x: np.ndarray, y: np.ndarray, p: float) -> float:
    """The least error over k, from one search of each fold and running votes in NumPy."""
    wrong = np.zeros(len(KS))
    for train, valid in FOLDS.split(x, y):
        scaler = StandardScaler().fit(x[train])
        indices = their_search(scaler.transform(x[train]), scaler.transform(x[valid]), p)[1]
        votes = np.eye(y.max() + 1, dtype=np.int8)[y[train][indices]].cumsum(1, np.int8)
        wrong += (votes[:, KS - 1].argmax(axis=2) != y[valid, None]).sum(axis=0)
    return wrong.min() / len(y)


def study(x: np.ndarray, y: np.ndarray) -> None:
    def ours(powers) -> float:
        tuner = TunedKNNClassifier(cv=FOLDS, space=PLAIN | {"p": powers, "k": KS})
        return best_time(lambda: tuner.fit(x, y), budget=1.5)

    scripts, grid = {p: best_time(partial(expert, x, y, p), budget=1.5) for p in POWERS}, 0.0
    for p in POWERS:
        print(f"study, p={p}: {scripts[p] / ours([p]):.1f} times the script's speed", flush=True)
        middle = make_pipeline(StandardScaler(), KNeighborsClassifier(63, p=p, n_jobs=-1))
        grid += len(KS) * best_time(partial(cross_val_score, middle, x, y, cv=FOLDS))
    whole, script = ours(POWERS), sum(scripts.values())
    print(f"whole study: {whole:.2f} s; {script / whole:.0f} times the script ({script:.1f} s);")
    print(f"  {grid / whole:.0f} times a grid search ({grid:.0f} s, projected from k=63)")


def predict(x: np.ndarray, y: np.ndarray, our_kind: type, their_kind: type) -> None:
    half = len(x) // 2
    ours = our_kind().fit(x[:half], y[:half])
    theirs = [their_kind(n_jobs=n).fit(x[:half], y[:half]) for n in (None, -1)]
    for rows in (x[-1:], x[half:]):
        peer, seconds = (
            min(best_time(partial(model.predict, rows), most=500) for model in models)
            for models in (theirs, [ours])
        )
        speed = f"{peer / seconds:.1f} times scikit-learn's speed"
        print(f"{our_kind.__name__}.predict, {len(rows)} rows: {speed}")


def memory() -> None:
    """All that NumPy reserves counts, touched or not. The kernels allocate nothing themselves."""
    space = {"p": [2], "scaler": ["standard"], "metric_learning": ["none", "linear"]}
    for rows in (20_000, 200_000):
        x, y = make_classification(rows, 16, n_informative=8, n_classes=4, random_state=0)
        TunedKNNClassifier(space=space).fit(x[:5000], y[:5000])  # Loads the kernels.
        tracemalloc.start()
        TunedKNNClassifier(space=space).fit(x, y).predict(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"study and predict, {rows:,} rows: {peak / 1e6:.0f} MB at the peak", flush=True)


def main(tables: Path) -> None:
    frame, labels = read_table(tables, "letter")
    x, y = frame.to_numpy(float).copy(order="C"), np.unique(labels, return_inverse=True)[1]
    published(tables)
    search(x)
    predict(x, y, KNNClassifier, KNeighborsClassifier)
    predict(x[:, 1:].copy(), x[:, 0], KNNRegressor, KNeighborsRegressor)
    study(x[:TRAINING], y[:TRAINING])
    memory()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
