"""Each of knntune's commands, as a short script of pandas, scikit-learn and MLflow.

    python benchmarks/plain_job.py COMMAND KIND DATA MODEL

Like knntune, it imports only what the command needs. `interfaces.py` times the two.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

GRID = {"n_neighbors": [1, 3, 5, 9, 15, 25], "weights": ["uniform", "distance"], "p": [1, 2]}


def read(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    return table.drop(columns="target"), table["target"]


def encoder(kind: str):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

    if kind == "vectors":
        return make_column_transformer((FunctionTransformer(np.vstack), "vector"))
    if kind == "text":
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_column_transformer((words, "text"), (letters, "text"))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_selector(dtype_include="number")
    return make_column_transformer((numbers, columns), remainder=words)


def tune(kind: str, x, y):
    """A grid of 24 settings. The columns are encoded once, before it."""
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
    from sklearn.pipeline import make_pipeline

    grid = dict(GRID)
    if kind in ("text", "vectors"):
        grid = {"metric": ["euclidean", "cosine"]} | grid | {"p": [2]}
    neighbours = KNeighborsRegressor() if kind == "numbers" else KNeighborsClassifier()
    search = GridSearchCV(neighbours, grid, cv=KFold(shuffle=True, random_state=0), n_jobs=-1)
    encode = encoder(kind)
    return make_pipeline(encode, search.fit(encode.fit_transform(x), y).best_estimator_)


def answer(model, x) -> pd.DataFrame:
    if not hasattr(model, "predict_proba"):
        return pd.DataFrame({"prediction": model.predict(x)})
    table = pd.DataFrame(model.predict_proba(x), columns=model.classes_)
    return table.assign(prediction=model.classes_[table.to_numpy().argmax(axis=1)])


def explain(model, x) -> pd.DataFrame:
    distances, rows = model[-1].kneighbors(model[0].transform(x))
    lists = {"rows": rows, "labels": model[-1]._y[rows], "distances": distances}
    return answer(model, x).assign(**{name: each.tolist() for name, each in lists.items()})


def log(model, folder: Path, score: float) -> None:
    import mlflow

    options = {"serialization_format": "cloudpickle", "pip_requirements": []}
    with mlflow.start_run():
        mlflow.log_metric("score", score)
        mlflow.sklearn.log_model(model, name="model", **options)
    mlflow.sklearn.save_model(model, folder, **options)


def main(command: str, kind: str, data: Path, folder: Path) -> None:
    x, y = read(data)
    if command == "inspect":
        print(encoder(kind).fit_transform(x).shape, y.nunique())
        return
    if command == "tune":
        from sklearn.model_selection import train_test_split

        train, test, known, truth = train_test_split(x, y, test_size=0.2, random_state=0)
        model = tune(kind, train, known)
        score = model.score(test, truth)
        log(model.fit(x, y), folder, score)
        return
    model = pickle.loads((folder / "model.pkl").read_bytes())
    if command == "evaluate":
        print(model.score(x, y))
    elif command == "refit":
        from sklearn.model_selection import cross_val_score

        score = cross_val_score(model, x, y, cv=5).mean()
        log(model.fit(x, y), Path("refitted"), score)
    else:
        {"predict": answer, "explain": explain}[command](model, x).to_csv("answers.csv")


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(Path, sys.argv[3:]))
