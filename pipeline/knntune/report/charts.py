"""Draw the charts in which a task shows where a model goes wrong."""

from functools import singledispatch

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from knntune.report.canvas import (
    BLUE,
    EDGE,
    GREY,
    ORANGE,
    PALE,
    WIDTH,
    add_axes,
    fit_names,
    new_figure,
)
from knntune.tasks.task import Confusions, Scatter, Tradeoff

MOST_CLASSES = 30  # More would not leave room for the counts.
DARKEST = 0.6  # The opacity on which dark text can still be read.
SIDE, LARGEST_CELL = 6.0, 0.9
DIGIT, LINE, GAP = 0.075, 0.3, 0.08
MOST_POINTS = 5000  # More would only hide each other.
MOST_MARKED = 20  # Points of a line.
LEFT, BOTTOM, HEIGHT = 0.9, 0.6, 2.6
LEGEND = 0.3


@singledispatch
def plot_chart(chart: object) -> Figure:
    raise TypeError(f"Nothing draws a {type(chart).__name__}.")


@plot_chart.register
def _plot_scatter(chart: Scatter) -> Figure:
    shown = np.random.default_rng(0).permutation(len(chart.x))[:MOST_POINTS]
    sample = f"A random {len(shown):,} of " * (len(shown) < len(chart.x))
    subtitle = f"{sample}{len(chart.x):,} test rows. {chart.subtitle}"
    figure = new_figure(chart.title, subtitle, WIDTH, BOTTOM + HEIGHT)
    axes = add_axes(figure, LEFT, BOTTOM, WIDTH - LEFT - EDGE, HEIGHT)
    opacity = min(0.7, 15 / len(shown) ** 0.5)
    axes.plot(chart.x[shown], chart.y[shown], ".", color=BLUE, alpha=opacity, mec="none")
    ends = np.array([chart.x[shown].min(), chart.x[shown].max()])
    axes.plot(ends, chart.slope * ends, color=ORANGE, lw=1.2)
    axes.set(xlabel=chart.x_name, ylabel=chart.y_name)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.grid()
    return figure


@plot_chart.register
def _plot_tradeoff(chart: Tradeoff) -> Figure:
    figure = new_figure(chart.title, chart.subtitle, WIDTH, BOTTOM + LEGEND + HEIGHT)
    axes = add_axes(figure, LEFT, BOTTOM + LEGEND, WIDTH - LEFT - 2 * EDGE, HEIGHT)
    styles = ((".-", BLUE, 5), ("--", GREY, 0), ("*", ORANGE, 15))
    for (label, line), (style, colour, size) in zip(chart.lines.items(), styles, strict=False):
        size *= len(line[0]) <= MOST_MARKED
        axes.plot(*line, style, color=colour, ms=size, lw=1.2, clip_on=False, label=label)
    axes.set(xlabel=chart.x_name, ylabel=chart.y_name, xlim=(0, None), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    figure.legend(loc="lower center", ncols=3, columnspacing=1)
    return figure


@plot_chart.register
def _plot_confusions(chart: Confusions) -> Figure:
    """Counts of test rows, shaded by their share of the true class."""
    counts, classes = chart.counts, chart.classes
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    subtitle = f"{counts.sum():,} test rows. Blue is right, orange wrong; darker is a larger share."
    if len(classes) > MOST_CLASSES:
        mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
        shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
        subtitle += f" The {MOST_CLASSES} most confused of {len(classes):,} classes."
        counts, shares = counts[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
        classes = classes[shown]

    names, widest = fit_names(classes)
    cell = max(min(SIDE / len(names), LARGEST_CELL), DIGIT * (len(f"{counts.max():,}") + 1))
    side, upright = cell * len(names), widest + GAP > cell
    left, bottom = EDGE + LINE + widest + GAP, EDGE + LINE + (widest if upright else 2 * GAP)
    figure = new_figure(chart.title, subtitle, left + side + EDGE, bottom + side)
    inches = figure.dpi_scale_trans
    figure.text(left + side / 2, EDGE, "Predicted", color=GREY, ha="center", transform=inches)
    figure.text(
        EDGE, bottom + side / 2, "True", color=GREY, va="center", rotation=90, transform=inches
    )

    # Plain texts stand in for ticks, which take several times as long to make.
    axes = add_axes(figure, left, bottom, side, side)
    axes.set_axis_off()
    axes.pcolormesh(_shades(shares), edgecolors=PALE, linewidth=0.4, clip_on=False)
    axes.invert_yaxis()
    gap = GAP / cell
    for at, name in enumerate(names):
        axes.text(-gap, at + 0.5, name, ha="right", va="center")
        axes.text(
            at + 0.5,
            len(names) + gap,
            name,
            ha="right" if upright else "center",
            va="center" if upright else "top",
            rotation=90 * upright,
            rotation_mode="anchor",
        )
    for true, predicted in np.argwhere(counts):
        count = f"{counts[true, predicted]:,}"
        axes.text(predicted + 0.5, true + 0.5, count, size=8, ha="center", va="center")
    return figure


def _shades(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """A colour for each cell. The square root lets rare mistakes show."""
    right = np.eye(len(shares), dtype=bool)[..., None]
    shades = np.where(right, to_rgba(BLUE), to_rgba(ORANGE))
    shades[..., 3] = DARKEST * np.sqrt(shares)
    return shades
