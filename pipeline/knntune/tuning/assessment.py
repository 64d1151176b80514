"""Run the study so that its winner's error is measured on rows that influenced nothing."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from knntune.evaluation.predictions import Predictions
from knntune.tuning.study import StudyResult


class AssessmentSettings(BaseModel):
    """How the reported error is measured."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Literal["auto", "holdout", "nested"] = "auto"
    test_fraction: float = Field(default=0.2, gt=0, lt=1)
    outer_folds: int = Field(default=5, ge=2)
    baselines: bool = True


@dataclass(frozen=True)
class Assessment:
    """A study, and how its way of choosing a model does on new rows."""

    study: StudyResult  # the one that is logged, and whose winner ships
    tuning_rows: int  # how many rows that study saw
    method: Literal["holdout", "nested", "test file"]
    scoring: str
    test: Predictions
    test_error: float
    interval: tuple[float, float]  # 95%, of the error
    test_score: float  # by `scoring`
    baselines: dict[str, float]  # each rival's error on the same rows
    baseline_scores: dict[str, float]  # and its score
    verdicts: tuple[str, ...]  # what the result means
    notes: tuple[str, ...]  # how it was measured
