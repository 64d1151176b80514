"""Write all of a study's artifacts."""

from pathlib import Path

from knntune.model.fitted import Model
from knntune.report.canvas import plain_style
from knntune.report.confusion import plot_confusion
from knntune.report.curves import plot_curve
from knntune.report.page import render_page
from knntune.report.sheets import columns_table, curves_table, predictions_table
from knntune.report.weights import plot_weights
from knntune.tables.dataset import Dataset
from knntune.tables.writing import write_csv
from knntune.tuning.assessment import Assessment


def write_artifacts(folder: Path, dataset: Dataset, assessment: Assessment, model: Model) -> None:
    """Write report.html into `folder`, and beside it its plots and the numbers behind it."""
    study = assessment.study
    columns = columns_table(model, study.fold_weights)
    write_csv(columns, folder / "columns.csv")
    write_csv(curves_table(study.trials), folder / "curves.csv")
    write_csv(predictions_table(assessment.test), folder / "test_predictions.csv")

    with plain_style():
        # Plots that hold users' text are SVG, so that the reader's fonts draw it in any script.
        figures = {
            "error_against_k.png": plot_curve(study, assessment.tuning_rows, "error"),
            "accuracy_against_k.png": plot_curve(study, assessment.tuning_rows, "accuracy"),
            "column_weights.svg": plot_weights(model, study.fold_weights),
            "confusion.svg": plot_confusion(assessment.test),
        }
        for name, figure in figures.items():
            figure.savefig(folder / name)

    plots = {name: (folder / name).read_bytes() for name in figures}
    page = render_page(dataset, assessment, columns, plots)
    (folder / "report.html").write_text(page, encoding="utf-8")
