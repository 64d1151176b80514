"""The settings of one study."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from knntune.errors import UserError
from knntune.model.candidate import Candidate
from knntune.scores import SCORES, Scorecard, scorecard
from knntune.scores.foreign import from_scorer
from knntune.scores.score import Score
from knntune.tasks.task import Aim, Goal, Task
from knntune.tuning.space import Space

SAMPLERS = ("random", "tpe")  # The first wins in benchmarks/samplers.py.


class StudySettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    # The most trials. A study stops sooner if it has tried the best point of every curve.
    trials: int = Field(default=16, ge=1)
    # Seconds for the whole run. The first trial runs, and a model is made, whatever it is.
    time_limit: float | None = Field(default=None, gt=0)
    # One of `SCORES`, or for an estimator a scikit-learn scorer. The task has a default.
    scoring: Any = None
    # The label of the class to find. Of two, it is the rarer by default.
    positive: str | bool | int | float | None = None
    # A floor for that class, which the decision rule keeps to.
    min_precision: float | None = Field(default=None, gt=0, le=1)
    min_recall: float | None = Field(default=None, gt=0, le=1)
    # Factors for the classes' probabilities in the decision, by label.
    class_weights: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] | None = None
    # "score" ranks trials by the score alone, and "robust" also by their probabilities. "auto" is
    # robust where metrics are learned, as many near-equal trials then compete.
    selection: Literal["auto", "robust", "score"] = "auto"
    # Which chooses the trials after the first few. From Python, also any of Optuna's samplers.
    sampler: Any = "random"
    # Where metrics are learned, stop a trial after its first folds if it is behind.
    prune: bool = True
    # The most trials that the final model blends. With 1, it is the best trial alone.
    max_members: int = Field(default=3, ge=1)
    # "auto" keeps related rows on one side of every split, and "random" shuffles them regardless.
    split: Literal["auto", "random"] = "auto"
    folds: int = Field(default=5, ge=2)
    # About the most rows that a trial scores. Without a number, the table and the limit decide.
    validation_rows: int | None = Field(default=None, ge=100)
    seed: int = Field(default=0, ge=0, lt=2**32)
    # Cores to use; -1 is all of them.
    n_jobs: int = -1
    space: Space = Space()

    @property
    def scorecard(self) -> Scorecard:
        """Of settings that have been through `for_task`."""
        return scorecard(self.scoring)

    @property
    def goal(self) -> Goal:
        return Goal(self.positive, self.min_precision, self.min_recall, self.class_weights)

    def aim(self, candidate: Candidate) -> Aim:
        """Of a model that this candidate leads. Class weights that the user has named are kept."""
        score = self.scorecard.chosen
        judge = score if score.needs_rule else score.decides_by
        is_named = self.space.class_weight or self.class_weights
        return Aim(judge.gains if judge and not is_named else None, candidate.class_weight)

    def for_refit(self) -> dict[str, Any]:
        """What a model keeps, beside its task's goal, so that it can be fitted again alike."""
        kept = self.model_dump(mode="json", include={"split", "folds", "seed"})
        kept["scoring"] = self.scoring if isinstance(self.scoring, str) else None
        return kept | {"space": {"class_weight": self.space.class_weight}}

    def for_task(self, task: Task) -> "StudySettings":
        if not isinstance(self.scoring, str | None):
            own = (
                self.scoring if isinstance(self.scoring, Score) else from_scorer(self.scoring, task)
            )
            return self.model_copy(update={"scoring": own})
        has_floor = task.floor_score and (self.min_precision or self.min_recall)
        score = SCORES[self.scoring or (task.floor_score if has_floor else task.default_score)]
        if not isinstance(task, score.task):
            fitting = (name for name, each in SCORES.items() if isinstance(task, each.task))
            raise UserError(
                f"The scoring {score.name} is for {score.task.name}, and the task is {task.name}. "
                f"Choose from {', '.join(fitting)}."
            )
        if score.needs_positive and task.goal.positive is None:
            raise UserError(
                f"The scoring {score.name} is for one class, and there are {task.width:,}. Name it "
                "with --positive, or choose a scoring for all of them, such as f1_macro."
            )
        return self.model_copy(update={"scoring": score.name})

    @model_validator(mode="after")
    def _one_floor(self) -> "StudySettings":
        if self.min_precision and self.min_recall:
            raise UserError("One threshold keeps to one floor. Give min_precision or min_recall.")
        return self

    @field_validator("scoring")
    @classmethod
    def _known_score(cls, scoring: Any) -> Any:
        if callable(scoring):
            return scoring
        names = {alias: name for name, score in SCORES.items() for alias in (name, *score.aliases)}
        if scoring is not None and scoring not in list(names):
            raise ValueError(f"choose from {', '.join(SCORES)}")
        return scoring and names[scoring]

    @field_validator("sampler")
    @classmethod
    def _known_sampler(cls, sampler: Any) -> Any:
        if sampler not in SAMPLERS and not hasattr(sampler, "sample_independent"):
            raise ValueError(f"choose from {', '.join(SAMPLERS)}")
        return sampler

    @field_validator("n_jobs")
    @classmethod
    def _some_cores(cls, n_jobs: int) -> int:
        if n_jobs == 0:
            raise ValueError("give a count of cores, or -1 for all of them")
        return n_jobs
