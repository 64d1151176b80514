"""What a study leaves beside its model: a page, plots and tables."""

from knntune.report.artifacts import write_artifacts
from knntune.report.page import Source

__all__ = ["Source", "write_artifacts"]
