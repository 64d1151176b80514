"""Write all of a study's artifacts."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from knntune.report.canvas import plain_style
from knntune.report.charts import plot_chart
from knntune.report.curve_plot import plot_curve
from knntune.report.page import Source, render_page
from knntune.report.sheets import columns_table, curves_table, predictions_table
from knntune.report.weight_plot import plot_weights
from knntune.tables.writing import write_csv
from knntune.tuning.assessment import Assessment


def write_artifacts(
    folder: Path, assessment: Assessment, column_weights: NDArray[np.float64], source: Source
) -> list[Path]:
    """Write report.html into `folder`, and beside it its plots and the numbers behind it."""
    folder.mkdir(parents=True, exist_ok=True)
    study, dataset, test = assessment.study, assessment.study.dataset, assessment.test
    review, card = test.task.review(test, dataset.targets), assessment.card
    columns = columns_table(dataset.schema, column_weights, study.fold_weights)
    write_csv(columns, folder / "columns.csv")
    write_csv(curves_table(study.trials), folder / "curves.csv")
    write_csv(predictions_table(test), folder / "test_predictions.csv")

    with plain_style():
        # Plots that hold users' text are SVG, so that the reader's fonts draw it in any script.
        figures = {
            **{f"{n}_against_k.png": plot_curve(study, n) for n in card.plotted},
            "column_weights.svg": plot_weights(dataset.schema, column_weights, study.fold_weights),
            **{name: plot_chart(chart) for name, chart in review.charts.items()},
        }
        for name, figure in figures.items():
            figure.savefig(folder / name)

    plots = {name: (folder / name).read_bytes() for name in figures}
    page = render_page(assessment, review, columns, plots, source)
    (folder / "report.html").write_text(page, encoding="utf-8")
    return sorted(folder.iterdir())
