"""Test error of a default study on real tables, beside a tuned scikit-learn k-NN and a forest.

    python benchmarks/accuracy.py TABLES [NAME ...] [--task regression]

The tuned k-NN is the best by five folds of four scalers, p = 1 and 2, two votes and 19 values of k.
If CatBoost is installed, it is a rival too, with its defaults.
"""

import time
from collections import Counter
from importlib.util import find_spec
from itertools import product

import numpy as np
import pandas as pd
from sklearn import ensemble, neighbors, preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from knntune import TunedKNNClassifier, TunedKNNRegressor
from splits import error_of, error_ratio, measure_splits, read_arguments

KS = (*range(1, 12), 13, 15, 20, 30, 40, 50, 100, 200)
SCALERS = {
    "standard": preprocessing.StandardScaler,
    "quantile": lambda: preprocessing.QuantileTransformer(random_state=0),
    "minmax": preprocessing.MinMaxScaler,
    "none": lambda: "passthrough",
}


def encoder(scaler: str):
    numbers = make_pipeline(SimpleImputer(strategy="median"), SCALERS[scaler]())
    words = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_selector(dtype_include="number")
    return make_column_transformer((numbers, columns), remainder=words)


def knntune(x, y, has_classes: bool):
    return (TunedKNNClassifier if has_classes else TunedKNNRegressor)(split="random").fit(x, y)


def tuned_knn(x, y, has_classes: bool):
    """One search for each fold, scaler and p, and running votes: as fast as an expert's script."""
    codes, losses = pd.factorize(y, sort=True)[0], Counter()
    ballots = np.eye(codes.max() + 1)[codes] if has_classes else y.to_numpy()[:, None]
    ks = np.array([k for k in KS if k < 0.8 * len(x) - 1])
    folds = (StratifiedKFold if has_classes else KFold)(5, shuffle=True, random_state=0)
    for (train, valid), scaler in product(folds.split(x, codes), SCALERS):
        encode = encoder(scaler).fit(x.iloc[train]).transform
        references, queries = encode(x.iloc[train]), encode(x.iloc[valid])
        for p in (2, 1):
            search = neighbors.NearestNeighbors(n_neighbors=ks[-1], p=p).fit(references)
            distances, nearest = search.kneighbors(queries)
            inverse = 1 / (distances[..., None] + 1e-12)
            for vote, weights in (("uniform", np.ones_like(inverse)), ("distance", inverse)):
                sums = (ballots[train][nearest] * weights).cumsum(axis=1)[:, ks - 1]
                if has_classes:
                    each = sums.argmax(axis=2) != codes[valid, None]
                else:
                    each = (sums / weights.cumsum(axis=1)[:, ks - 1])[..., 0] - ballots[valid]
                keys = ((scaler, p, vote, k) for k in ks)
                losses.update(dict(zip(keys, np.square(each * 1.0).sum(axis=0), strict=True)))
    scaler, p, vote, k = min(losses, key=losses.__getitem__)
    kind = neighbors.KNeighborsClassifier if has_classes else neighbors.KNeighborsRegressor
    return make_pipeline(encoder(scaler), kind(k, weights=vote, p=p)).fit(x, y)


def forest(x, y, has_classes: bool):
    trees = ensemble.RandomForestClassifier(300)
    if not has_classes:
        trees = ensemble.RandomForestRegressor(100, max_features=0.5)
    return make_pipeline(encoder("none"), trees.set_params(n_jobs=-1, random_state=0)).fit(x, y)


def catboost(x, y, has_classes: bool):
    from catboost import CatBoostClassifier, CatBoostRegressor

    words = x.columns.difference(x.select_dtypes("number").columns).tolist()
    kind = CatBoostClassifier if has_classes else CatBoostRegressor
    model = kind(cat_features=words, verbose=False, allow_writing_files=False)
    filled = preprocessing.FunctionTransformer(lambda rows: rows.fillna(dict.fromkeys(words, "")))
    return make_pipeline(filled, model).fit(x, y)


RIVALS = [tuned_knn, forest, *[catboost] * bool(find_spec("catboost"))]


def measure(split: list, has_classes: bool) -> dict[str, float]:
    x, test_x, y, test_y = split
    found = {}
    for fit in (knntune, *RIVALS):
        start = time.perf_counter()
        model = fit(x, y, has_classes)
        found[f"{fit.__name__}_seconds"] = time.perf_counter() - start
        found[fit.__name__] = error_of(np.ravel(model.predict(test_x)), test_y, has_classes)
        if hasattr(model, "predict_interval"):
            found["covered"] = test_y.between(*model.predict_interval(test_x).T).mean()
    return found


def main() -> None:
    args = read_arguments(__doc__)
    results, has_classes = measure_splits(measure, args, n_jobs=1), args.has_classes
    print(results.round(4).to_string())
    for rival in (each.__name__ for each in RIVALS):
        ratio = error_ratio(results["knntune"], results[rival], has_classes)
        halves = (results[::2], results[1::2])
        one, other = (error_ratio(h["knntune"], h[rival], has_classes) for h in halves)
        print(f"Every other table from the first: {one:.3f}; from the second: {other:.3f}")
        wins = (results[rival] < results["knntune"]).sum()
        print(f"{ratio:.3f} of the errors of {rival}, which wins {wins} of {len(results)} tables")
    totals = results.sum()
    print(f"Fits take {totals.knntune_seconds / totals.tuned_knn_seconds:.2f} times tuned_knn's")
    if "covered" in results:
        print(f"Intervals cover {results.covered.mean():.1%} of the test rows")


if __name__ == "__main__":
    main()
