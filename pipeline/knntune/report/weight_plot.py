"""The plot of which columns mattered."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from knntune.report.canvas import BLUE, EDGE, GREY, INK, add_axes, fit_names, new_figure

TITLE = "Column weights"
MOST_COLUMNS = 30  # What can be read at a glance.
WIDTH, ROW, BOTTOM, GAP, RIGHT, BARS = 8.0, 0.22, 0.6, 0.1, 2.2, 3.0


def plot_weights(
    columns: Sequence[str], weights: NDArray[np.float64], fold_weights: NDArray[np.float64]
) -> Figure:
    """A bar for each of the heaviest columns, with a dot for its weight in each fold."""
    if np.all(weights == 1) and np.all(fold_weights == 1):
        subtitle = "No weights were learned: the winner gives every column the same weight."
        return new_figure(TITLE, subtitle, WIDTH, 0)

    shown = np.lexsort((-fold_weights.mean(axis=0), -weights))[:MOST_COLUMNS]
    rows, in_folds = np.arange(len(shown)), fold_weights[:, shown]
    names, widest = fit_names(np.array(columns, object)[shown])
    kept = np.count_nonzero(weights)
    subtitle = f"{kept:,} kept and {len(weights) - kept:,} dropped as useless."
    if len(shown) < len(weights):
        subtitle += f" These are the heaviest {len(shown)}; columns.csv lists all {len(weights):,}."

    left, height = EDGE + widest + GAP, ROW * len(shown)
    width = max(WIDTH - left - RIGHT, BARS)
    figure = new_figure(TITLE, subtitle, left + width + RIGHT, BOTTOM + height)
    axes = add_axes(figure, left, BOTTOM, width, height)
    axes.barh(rows, weights[shown], height=0.7, color=BLUE, alpha=0.55)
    axes.plot(in_folds.ravel(), np.tile(rows, len(in_folds)), ".", color=INK, ms=4, clip_on=False)
    axes.set(xlim=(0, 1.02), ylim=(len(shown) - 0.5, -0.5), yticks=[])
    axes.set_xlabel("Weight in the model (bar) and in each fold (dots)")
    axes.grid(axis="x")

    beside = axes.get_yaxis_transform()
    for row, (name, weight, folds) in enumerate(
        zip(names, weights[shown], in_folds.T, strict=True)
    ):
        colour = INK if weight else GREY
        verdict = f"{weight:.2f}" if weight else "dropped"
        note = f"{verdict}; kept by {np.count_nonzero(folds)} of {len(folds)} folds"
        axes.text(-GAP / width, row, name, color=colour, ha="right", va="center", transform=beside)
        axes.text(1 + GAP / width, row, note, color=colour, va="center", transform=beside)
    return figure
