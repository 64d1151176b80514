"""Draw all of a study's plots, from what is light enough to send to another process."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

from knntune.report.canvas import plain_style
from knntune.report.charts import plot_chart
from knntune.report.curve_plot import plot_curve
from knntune.report.weight_plot import plot_weights
from knntune.scores import scorecard
from knntune.tasks.task import Floats
from knntune.tuning.trials import Trial


def draw(
    trials: Sequence[Trial],
    scoring: str,
    tuning_rows: int,
    columns: tuple[Sequence[str], Floats, Floats],
    charts: Mapping[str, Any],
) -> dict[str, bytes]:
    """Each by its file's name. `columns` are their names, their weights, and those in each fold."""
    card, files = scorecard(scoring), {}
    with plain_style():
        # Plots that hold users' text are SVG, so that the reader's fonts draw it in any script.
        figures = {
            **{
                f"{n}_against_k.png": plot_curve(trials, n, card.curves[n], tuning_rows)
                for n in card.plotted
            },
            "column_weights.svg": plot_weights(*columns),
            **{name: plot_chart(chart) for name, chart in charts.items()},
        }
        for name, figure in figures.items():
            figure.savefig(file := BytesIO(), format=name.rpartition(".")[2])
            files[name] = file.getvalue()
    return files
