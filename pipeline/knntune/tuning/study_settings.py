"""The settings of one study."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from knntune.evaluation.scores import Scoring
from knntune.tuning.space import Space


class StudySettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # The most trials. A study stops sooner if it has tried the best point of every curve.
    trials: int = Field(default=16, ge=1)
    # Seconds for the whole run. The first trial runs, and a model is made, whatever it is.
    time_limit: float | None = Field(default=None, gt=0)
    scoring: Scoring = "accuracy"
    # "score" ranks trials by the score alone, and "robust" also by their probabilities. "auto" is
    # robust where metrics are learned, as many near-equal trials then compete.
    selection: Literal["auto", "robust", "score"] = "auto"
    # "auto" keeps related rows on one side of every split, and "random" shuffles them regardless.
    split: Literal["auto", "random"] = "auto"
    folds: int = Field(default=5, ge=2)
    # About the most rows that a trial scores. Without a number, the table and the limit decide.
    validation_rows: int | None = Field(default=None, ge=100)
    seed: int = Field(default=0, ge=0, lt=2**32)
    # Cores to use; -1 is all of them.
    n_jobs: int = -1
    space: Space = Space()

    @field_validator("n_jobs")
    @classmethod
    def _some_cores(cls, n_jobs: int) -> int:
        if n_jobs == 0:
            raise ValueError("give a count of cores, or -1 for all of them")
        return n_jobs
