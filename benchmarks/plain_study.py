"""The peer of `benchmarks/job.py`: a study over k and p as one would write it without knntune.

python benchmarks/plain_study.py TABLE TRIALS
"""

import math
import sys
import time

import mlflow
import numpy as np
import optuna
import pandas as pd
from mlflow.entities import Metric
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def pipeline(k, p):
    return make_pipeline(StandardScaler(), KNeighborsClassifier(k, p=p, algorithm="brute"))


def main(table, trials):
    X = pd.read_csv(table)
    y = X.pop(X.columns[-1])
    X_train, X_test, y_train, y_test = train_test_split(
        X.to_numpy(), y.to_numpy(str), test_size=0.2, stratify=y, random_state=0
    )
    ks = range(1, math.isqrt(len(X_train)) + 2, 2)

    def objective(trial):
        k, p = trial.suggest_int("k", 1, ks[-1], step=2), trial.suggest_float("p", 1, 8, log=True)
        accuracy = {j: np.mean(cross_val_score(pipeline(j, p), X_train, y_train)) for j in ks}
        now = int(1000 * time.time())
        with mlflow.start_run(nested=True) as run:
            mlflow.log_params(trial.params)
            mlflow.log_metrics({"cv_accuracy": accuracy[k], "cv_error": 1 - accuracy[k]})
            curves = [Metric("curve/accuracy", accuracy[j], now, j) for j in ks]
            curves += [Metric("curve/error", 1 - accuracy[j], now, j) for j in ks]
            mlflow.MlflowClient().log_batch(run.info.run_id, curves)
        return 1 - accuracy[k]

    with mlflow.start_run():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(objective, trials)
        best = pipeline(**study.best_params)
        mlflow.log_params(study.best_params)
        mlflow.log_metric("test_error", 1 - best.fit(X_train, y_train).score(X_test, y_test))
        mlflow.sklearn.log_model(best.fit(X, y), name="model", input_example=X.head())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
