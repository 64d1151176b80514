"""What a study leaves beside its model: a page, plots and tables."""

from knntune.report.artifacts import write_artifacts

__all__ = ["write_artifacts"]
