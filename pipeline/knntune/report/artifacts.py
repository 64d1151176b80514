"""Write all of a study's artifacts."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.report.page import Source, render_page
from knntune.report.sheets import columns_table, curves_table, predictions_table
from knntune.second_process import SecondProcess
from knntune.tables.writing import write_csv
from knntune.tuning.assessment import Assessment


def write_artifacts(
    folder: Path,
    assessment: Assessment,
    column_weights: NDArray[np.float64],
    source: Source,
    second: SecondProcess | None = None,
) -> list[Path]:
    """Write report.html into `folder`, and beside it its plots and the numbers behind it."""
    folder.mkdir(parents=True, exist_ok=True)
    study, dataset, test = assessment.study, assessment.study.dataset, assessment.test
    review, card = test.task.review(test, dataset.targets), assessment.card
    weights = dataset.schema.names, column_weights, study.fold_weights
    curves = study.complete, card.chosen.name, len(study.rows)
    drawing = (second or SecondProcess()).submit(_draw, *curves, weights, review.charts)
    columns = columns_table(dataset.schema, column_weights, study.fold_weights)
    write_csv(columns, folder / "columns.csv")
    write_csv(curves_table(study.trials), folder / "curves.csv")
    write_csv(predictions_table(test), folder / "test_predictions.csv")

    for name, content in (plots := drawing()).items():
        (folder / name).write_bytes(content)
    page = render_page(assessment, review, columns, plots, source)
    (folder / "report.html").write_text(page, encoding="utf-8")
    return sorted(folder.iterdir())


def _draw(*what: Any) -> dict[str, bytes]:
    from knntune.report.plots import draw  # Only the process that draws needs matplotlib.

    return draw(*what)
