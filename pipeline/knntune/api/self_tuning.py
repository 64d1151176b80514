"""The study as scikit-learn estimators."""

import inspect
import warnings
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from knntune.datasets.dataset import Dataset
from knntune.datasets.loading import make_dataset
from knntune.errors import StudyWarning, UserError, bad_setting, some_of
from knntune.evaluation.dependence import as_given, find_dependence
from knntune.evaluation.leaks import describe_leaks, find_leaks
from knntune.evaluation.splits import Split
from knntune.model.estimators import read_sample_weight
from knntune.model.fitted import Model
from knntune.model.reasons import Explainer
from knntune.neighbors import check_k
from knntune.scores import SCORES
from knntune.scores.score import Score
from knntune.tables.cells import text_of
from knntune.tables.encoded import Inputs
from knntune.tables.frames import is_frame, to_pandas
from knntune.tables.schema import Schema
from knntune.tasks import Classification, Regression
from knntune.tasks.task import Task
from knntune.threads import count_threads, using_cores
from knntune.tuning.assessment import shuffled_error
from knntune.tuning.budget import Budget
from knntune.tuning.cluster import connect
from knntune.tuning.result import RUSHED
from knntune.tuning.running import Studies
from knntune.tuning.space import Space
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import SELECTION_SCORE, Trial
from knntune.workflow.destination import check_model_folder, new_model_folder
from knntune.workflow.models import read_model

_DEFAULTS = StudySettings()
_ARGUMENTS = {"trials": "n_trials", "folds": "cv", "seed": "random_state"}
_OVERRULE = 'If new rows will be related to these in the same way, pass split="random".'
_NAMED_COLUMNS = 20
_NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _TunedKNN(BaseEstimator):
    """All but what the targets mean."""

    _task: ClassVar[type[Task]]

    def __init__(
        self,
        n_trials: int = _DEFAULTS.trials,
        time_limit: float | None = None,
        scoring: Any = None,
        cv: Any = _DEFAULTS.folds,
        space: dict[str, Any] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = _DEFAULTS.seed,
        scheduler: str | None = None,
        split: str = _DEFAULTS.split,
        sampler: Any = _DEFAULTS.sampler,
        max_members: int = _DEFAULTS.max_members,
        positive: Any = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        class_weight: str | dict[Any, float] | None = None,
        prune: bool = _DEFAULTS.prune,
    ) -> None:
        self.n_trials = n_trials
        self.time_limit = time_limit
        self.scoring = scoring
        self.cv = cv
        self.space = space
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.scheduler = scheduler
        self.split = split
        self.sampler = sampler
        self.max_members = max_members
        self.positive = positive
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.class_weight = class_weight
        self.prune = prune

    def __getstate__(self) -> Any:
        if any(
            each.frame.f_globals.get("__name__", "").startswith("skops")
            for each in inspect.stack(0)[1:3]
        ):
            raise UserError(
                "skops, which mlflow.sklearn uses, cannot store this estimator. Call "
                "model.save(folder), which writes an MLflow model, and "
                'mlflow.log_artifacts(folder, "model"). Or pass serialization_format="cloudpickle".'
            )
        return super().__getstate__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        metric = self.space.get("metric") if isinstance(self.space, dict) else None
        tags.input_tags.pairwise = metric in ("precomputed", ["precomputed"])
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        settings = self._settings()
        budget = Budget(settings.time_limit)
        X, y, groups = map(to_pandas, (X, y, groups))
        if isinstance(X, pd.Series | list) and pd.api.types.infer_dtype(X) == "string":
            raise UserError("Give texts as a column of a frame, such as pd.DataFrame({'text': X}).")
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, y, skip_check_array=True)
        else:
            X, y = validate_data(self, X, y, ensure_min_samples=2, **_NUMBERS)
        with using_cores(settings.n_jobs):
            table = make_dataset(
                X, y, groups, None, read_sample_weight(sample_weight, len(X)), self._task
            )
        table = replace(table, task=table.task.with_goal(settings.goal))
        folds = None if isinstance(self.cv, Integral | None) else self._folds(table, X, y, groups)
        if folds or "precomputed" in settings.space.metric:
            dependence = as_given(table, "only distances were given")
        else:
            dependence = find_dependence(table, settings.split, count_threads(settings.n_jobs))
        dataset = dependence.dataset
        with connect(self.scheduler) as cluster:
            (result,) = Studies.prepare(dataset, settings, folds=folds).run(budget, cluster)
        self.study_, self.best_index_ = result.study, result.best.number
        self.members_ = [{"trial": t.number, "share": share} for t, share in result.members]
        self.cv_results_ = _tabulate(result.trials, result.settings.scorecard.chosen)
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self._adopt(result.model(final := result.final_refit(budget)))

        shuffled = shuffled_error(dependence, result, budget) if dependence.is_found else None
        self.split_ = None if folds else dependence.summary(shuffled)
        for sentence in (
            *([f"{dependence.describe(shuffled)} {_OVERRULE}"] if dependence.is_found else []),
            *dataset.notes,
            *_describe_left_out(dataset.schema),
            *describe_leaks(find_leaks(dataset)),
            *result.notes(),
            *(result.task.describe_rule() if self.min_precision or self.min_recall else ()),
            *[RUSHED] * final.is_rushed,
        ):
            warnings.warn(sentence, StudyWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        estimates = self._estimate(X)
        return self.model_.decide(estimates)

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row: its answer, its neighbours, and a `reason`, as with `--explain`."""
        inputs = self._encode(X)
        table = Explainer(self.model_).table(inputs, "typed", "typed")
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def kneighbors(
        self, X: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """By the winner's distance, with each neighbour's position in the X that was fitted."""
        inputs = self._encode(X)
        member, threads = self.model_.members[0], count_threads(self.n_jobs)
        check_k(k := member.candidate.k if n_neighbors is None else n_neighbors, len(member.rows))
        blocks = member.voters.query(
            member.embed(inputs, threads), int(k), lambda found, _: found[:2], threads
        )
        distances, places = map(np.concatenate, zip(*blocks, strict=True))
        return (distances, member.rows[places] - 1) if return_distance else member.rows[places] - 1

    def save(self, folder: str | Path) -> None:
        """Write the MLflow model that `--out` would. `knntune.load` gives it back."""
        from knntune.tracking.packaging import write_model  # MLflow is slow to import.

        check_is_fitted(self, "model_")
        check_model_folder(Path(folder))
        with new_model_folder(Path(folder)) as draft:
            write_model(self.model_, draft, None)

    def _estimate(self, X: Any) -> NDArray[np.float64]:
        inputs = self._encode(X)
        return self.model_.estimate(inputs)

    def _encode(self, X: Any) -> Inputs:
        check_is_fitted(self, "model_")
        if not is_frame(X) and not hasattr(self, "feature_names_in_"):
            X = validate_data(self, X, reset=False, **_NUMBERS)
        return self.model_.encode(X)

    def _folds(self, table: Dataset, X: Any, y: ArrayLike, groups: ArrayLike | None) -> list[Split]:
        """The user's own, as positions in the table, which has no rows without a label."""
        positions = np.full(len(X), -1)
        folds: list[Split] = []
        positions[table.rows - 1] = np.arange(len(table))
        for split in check_cv(self.cv).split(X, y, groups):
            train, valid = (rows[rows >= 0] for rows in (positions[side] for side in split))
            if not len(train) or not len(valid):
                raise UserError(
                    f"Fold {len(folds)} of cv has a side with no labelled row. Mend it."
                )
            folds.append((train, valid))
        if not folds:
            raise UserError("cv gave no folds. If it is a generator, it is used up: give a list.")
        return folds

    def _adopt(self, model: Model) -> Self:
        self.model_, self.best_params_ = model, model.candidate.params
        weights = dict(zip(model.schema.names, model.column_weights, strict=True))
        self.feature_weights_ = np.array([weights.get(c.name, 0.0) for c in model.schema.columns])
        return self

    def _settings(self) -> StudySettings:
        seed, scoring, space = self.random_state, self.scoring, self.space or {}
        ours = {alias for name, score in SCORES.items() for alias in (name, *score.aliases)}
        if isinstance(scoring, str) and scoring not in ours and scoring in get_scorer_names():
            scoring = get_scorer(scoring)
        weights = self.class_weight if isinstance(self.class_weight, dict) else {}
        if self.class_weight and not weights:
            space = space | {"class_weight": self.class_weight}
        given = {
            "trials": self.n_trials,
            "time_limit": self.time_limit,
            "scoring": scoring,
            "class_weights": {text_of(label): weight for label, weight in weights.items()} or None,
            "split": self.split,
            "sampler": self.sampler or _DEFAULTS.sampler,
            "max_members": self.max_members,
            "prune": self.prune,
            "positive": None if self.positive is None else text_of(self.positive),
            "min_precision": self.min_precision,
            "min_recall": self.min_recall,
            "folds": self.cv if isinstance(self.cv, Integral) else _DEFAULTS.folds,
            "seed": seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31),
            "n_jobs": 1 if self.n_jobs is None else self.n_jobs,
            "space": space,
        }
        try:
            return StudySettings.model_validate(given)
        except ValidationError as errors:
            error = errors.errors()[0]
        name = ".".join(_ARGUMENTS.get(str(part), str(part)) for part in error["loc"][:2])
        raise bad_setting(error, name, {key: key for key in Space.model_fields})


class TunedKNNClassifier(ClassifierMixin, _TunedKNN):
    """k-NN that tunes itself: the same study as `knntune tune`, then a refit on all rows.

    It takes an array of numbers or a raw DataFrame, with blanks in either. It sets no test rows
    aside, so `best_score_` is a little optimistic. It writes no file and no MLflow run. What it
    does unasked, such as leaving a column out, it tells in a `StudyWarning`.

    Parameters
    ----------
    n_trials : The most trials.
    time_limit : Seconds for all of `fit`.
    scoring : "accuracy", the default, another of the scores in docs/study.md, or a
        scikit-learn scorer.
    cv : A number of folds, a scikit-learn splitter, or a list of splits.
    space : A dict that narrows the search, such as `{"p": [1, 2], "scaler": ["standard"]}`.
    n_jobs : Cores to use. They change no result.
    random_state : The same seed gives the same study.
    scheduler : The address of a Dask scheduler, whose workers then run the trials.
    split : "auto" keeps related rows in one fold, unless `cv` or `groups` say how to split.
        "random" shuffles the rows regardless.
    sampler : "random", "tpe", or any of Optuna's samplers.
    max_members : The most trials that the model blends. With 1, it is the best trial alone.
    positive : The class to find, for "f1", "average_precision" and a floor. Of two, the rarer.
    min_precision, min_recall : A floor for that class, which `predict` keeps to.
    class_weight : "balanced", or a dict from label to a factor. It bears on decisions alone.
    prune : Where metrics are learned, stop a trial after its first folds if it is behind.

    Attributes
    ----------
    best_params_, best_index_ : The winner's settings, and its trial's number.
    best_score_ : Its mean score over the folds. A loss is negated, so that larger is better.
    members_ : The trials that the model blends, each with its `trial` and `share`.
    threshold_ : The probability from which `predict` answers the positive class, if one was tuned.
    cv_results_ : One entry for each trial, ready for `pandas.DataFrame`.
    study_ : The Optuna study.
    feature_weights_ : How much each column of X counts: 1 for the most, and 0 if it was dropped.
    split_ : How the rows were split and why, as under `split` in `knntune tune --json`.
    """

    _task = Classification

    @property
    def classes_(self) -> NDArray[Any]:
        return self.model_.task.decode(np.arange(self.model_.task.width))

    @property
    def threshold_(self) -> float | None:
        return self.model_.task.threshold

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self._estimate(X)


class TunedKNNRegressor(RegressorMixin, _TunedKNN):
    """The same as `TunedKNNClassifier`, for a target that is a number.

    Its `scoring` is "rmse", the default, "mae" or "r2".
    """

    _task = Regression

    def predict_interval(self, X: Any) -> NDArray[np.float64]:
        """(rows, 2): the low and the high end of each prediction's 90% interval."""
        return self._estimate(X)[:, 1:]


def load(folder_or_uri: str | Path) -> _TunedKNN:
    """The fitted estimator of a model's folder or an MLflow URI. None of its stored code is run."""
    return as_estimator(read_model(str(folder_or_uri)))


def as_estimator(model: Model) -> _TunedKNN:
    """A fitted estimator around a saved model. It has no study; a refit keeps its settings."""
    (kind,) = (each for each in _TunedKNN.__subclasses__() if isinstance(model.task, each._task))
    goal, space = model.task.goal._asdict(), model.candidate.params
    if weights := goal.pop("class_weights"):
        del space["class_weight"]
    scoring = model.origin.settings.get("scoring")
    estimator = kind(scoring=scoring, space=space, class_weight=weights, **goal)._adopt(model)
    estimator.n_features_in_ = len(model.schema.columns)
    estimator.feature_names_in_ = np.array([c.name for c in model.schema.columns], object)
    return estimator


def _describe_left_out(schema: Schema) -> Iterator[str]:
    left_out = [f"{c.name!r} ({c.note})" for c in schema.columns if c.kind == "dropped"]
    if left_out:
        yield f"These columns are left out: {some_of(left_out, _NAMED_COLUMNS)}."


def _tabulate(trials: list[Trial], score: Score) -> dict[str, Any]:
    metrics = {name: np.array([t.metrics[name] for t in trials]) for name in trials[0].metrics}
    pruned = np.array([trial.pruned for trial in trials])
    metrics[SELECTION_SCORE][pruned] = np.nan  # Nothing may rank them among the others.
    ranks = pd.Series(-metrics[SELECTION_SCORE]).rank(method="min", na_option="bottom")
    return {
        "params": [trial.params for trial in trials],
        **{
            f"param_{name}": np.array([t.params[name] for t in trials]) for name in trials[0].params
        },
        "mean_test_score": np.where(pruned, np.nan, score.gain(metrics[f"cv_{score.name}"])),
        "rank_test_score": ranks.to_numpy(int),
        "pruned": pruned,
        "folds": np.array([trial.folds for trial in trials]),
        **metrics,
        "ks": [trial.ks for trial in trials],
        **{f"curve_{name}": [t.curves[name] for t in trials] for name in trials[0].curves},
    }
