"""How the reported error is measured."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class AssessmentSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # auto: nested folds for a table with few rows or few groups, and otherwise a holdout.
    method: Literal["auto", "holdout", "nested"] = "auto"
    # The holdout's share of the rows.
    test_fraction: float = Field(default=0.2, gt=0, lt=1)
    # Nested folds run one study for each outer fold, and one on all rows.
    outer_folds: int = Field(default=5, ge=2)
    # Also score the majority class, a logistic regression and a random forest.
    baselines: bool = True
