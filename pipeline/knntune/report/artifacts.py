"""Write all of a study's artifacts."""

from pathlib import Path

from knntune.model.fitted import Model
from knntune.report.plots import plot_curve
from knntune.report.sheets import curves_table, predictions_table
from knntune.tables.dataset import Dataset
from knntune.tables.writing import write_csv
from knntune.tuning.assessment import Assessment


def write_artifacts(folder: Path, dataset: Dataset, assessment: Assessment, model: Model) -> None:
    write_csv(curves_table(assessment.study.trials), folder / "curves.csv")
    write_csv(predictions_table(assessment.test), folder / "test_predictions.csv")
    for name in ("error", "accuracy"):
        plot_curve(assessment, name).savefig(folder / f"{name}_against_k.png")
