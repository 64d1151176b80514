"""The experiment of Devana and Matodkar, "k-NN Classifiers and Irrelevant Attributes" (2018).

Random columns are added to a table one by one. On one fixed split, plain Euclidean k-NN is scored
at every odd k after each, and a whole study at a few counts.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.datasets.loading import make_dataset
from knntune.errors import UserError
from knntune.evaluation.curves import Evaluator
from knntune.evaluation.dependence import find_dependence
from knntune.evaluation.splits import make_holdout
from knntune.learners.scaling import Scaler
from knntune.model.candidate import Geometry
from knntune.scores import scorecard
from knntune.scores.score import Score
from knntune.tables.schema import Column
from knntune.tasks.task import Predictions, Task
from knntune.threads import count_threads
from knntune.tuning.budget import Budget
from knntune.tuning.running import run_study
from knntune.tuning.study_settings import StudySettings

Floats = NDArray[np.float64]

ROWS, TESTED, MOST_NOISE, LARGEST_K = 1000, 0.3, 50, 49
TUNED_AT = (0, 10, 25, 50)


@dataclass(frozen=True)
class Subject:
    """A table, its noise columns, and how plain k-NN scales them."""

    name: str
    dataset: Dataset
    noise: Floats
    scaler: Scaler = "none"

    def with_noise(self, count: int) -> Dataset:
        schema, added = self.dataset.schema, (Column(f"noise {i}", "numeric") for i in range(count))
        return replace(
            self.dataset,
            values=np.hstack([self.dataset.values, self.noise[:, :count]]),
            schema=replace(schema, columns=(*schema.columns, *added)),
        )


@dataclass(frozen=True)
class Decline:
    """Test errors as noise is added."""

    name: str
    ks: list[int]
    plain: Floats  # (noise columns from 0, ks)
    tuned: dict[int, float]  # By the number of noise columns.
    constant: float  # The error of ignoring the columns.
    task: Task
    tested: int  # Rows.

    @property
    def error(self) -> Score:
        return scorecard(self.task.default_score).error

    @property
    def over_k(self) -> dict[str, Floats]:
        """Plain k-NN's mean, least and greatest error, for each number of noise columns."""
        return {
            "plain_error": self.plain.mean(axis=1),
            "plain_error_min": self.plain.min(axis=1),
            "plain_error_max": self.plain.max(axis=1),
        }


def papers_subjects(pass_mark: float, seed: int) -> list[Subject]:
    rng = np.random.default_rng(seed)
    x1, offset = rng.random(ROWS), rng.uniform(-3, 3, ROWS)
    x2 = rng.uniform(-3, 3) * x1 + rng.uniform(-3, 3) + offset
    scores = rng.uniform(0, 30, (ROWS, 2))
    passed = scores.mean(axis=1) >= pass_mark
    if not 0 < passed.mean() < 1:
        raise UserError(f"With a pass mark of {pass_mark:g}, all pass or all fail. Try 15 to 18.")
    shape = (ROWS, MOST_NOISE)
    return [
        Subject(
            "line",
            make_dataset(np.column_stack([x1, x2]), offset > 0),
            rng.uniform(x2.min(), x2.max(), shape),
        ),
        Subject("scores", make_dataset(scores, passed), rng.uniform(0, 50, shape)),
    ]


def users_subject(table: Dataset, settings: StudySettings) -> Subject:
    """Plain k-NN standardises this table, so each noise column counts as much as a real number."""
    dataset = find_dependence(table, settings.split, count_threads(settings.n_jobs)).dataset
    noise = np.random.default_rng(settings.seed).random((len(dataset), MOST_NOISE))
    return Subject("table", dataset, noise, "standard")


def add_noise(
    subject: Subject, settings: StudySettings, on_stage: Callable[[str], None]
) -> Decline:
    split = train, test = make_holdout(subject.dataset, TESTED, settings.seed)
    table, ks = subject.dataset, list(range(1, min(LARGEST_K, len(train)) + 1, 2))
    task, known = table.task, (table.rows[test], table.targets[test], table.weights_at(test))

    def error_of(estimates: Floats) -> float:
        return scorecard(task.default_score).error.of(Predictions(task, *known, estimates))

    plain, tuned, threads = [], {}, count_threads(settings.n_jobs)
    for count in range(MOST_NOISE + 1):
        dataset = subject.with_noise(count)
        evaluator = Evaluator(dataset, [split], [("uniform", "none")], task.default_score, threads)
        plain.append(evaluator.curves(Geometry(scaler=subject.scaler), ks)[0].scores["error"])
        if count in TUNED_AT:
            on_stage(f"Tuning on {subject.name} with {count} noise columns")
            study = run_study(dataset.take(train), settings)
            model = study.model(study.final_refit(Budget()))
            tuned[count] = error_of(model.estimate(dataset.inputs[test]))
    constant = task.constant(table.targets[train], table.weights_at(train))
    constant_error = error_of(np.tile(constant, (len(test), 1)))
    return Decline(subject.name, ks, np.array(plain), tuned, constant_error, task, len(test))
