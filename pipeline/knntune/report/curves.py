"""The plots of error and accuracy against k."""

import math
from typing import Literal

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from knntune.report.canvas import BLUE, EDGE, GREY, INK, ORANGE, PALE, WIDTH, add_axes, new_figure
from knntune.tuning.study import StudyResult

LEFT, BOTTOM, HEIGHT = 0.8, 1.0, 2.9


def plot_curve(study: StudyResult, tuning_rows: int, name: Literal["error", "accuracy"]) -> Figure:
    """The winner's curve with its spread over the folds, in front of the other trials'."""
    best, textbook = study.best, study.trials[0]
    title, winner = f"Cross-validated {name} against k", f"Winner: {best.candidate.describe()}"
    figure = new_figure(title, winner, WIDTH, BOTTOM + HEIGHT)
    axes = add_axes(figure, LEFT, BOTTOM, WIDTH - LEFT - EDGE, HEIGHT)

    axes.plot(best.ks, best.curves[name], ".-", color=BLUE, zorder=3, label="Winner's curve")
    folds = best.fold_errors if name == "error" else 1 - best.fold_errors
    axes.fill_between(
        best.ks,
        folds.min(axis=0),
        folds.max(axis=0),
        color=BLUE,
        alpha=0.15,
        linewidth=0 if len(best.ks) > 1 else 12,  # At a single k the band has no area.
        label="Its best to worst fold",
    )
    axes.plot(textbook.ks, textbook.curves[name], ".--", color=GREY, lw=1, label="Textbook's curve")
    others = [
        np.column_stack([trial.ks, trial.curves[name]])
        for trial in study.trials
        if trial not in (best, textbook) and len(trial.ks) > 1
    ]
    if others:
        # They do not set the scale: one bad trial would flatten the curves that matter.
        lines = LineCollection(
            others, colors=PALE, linewidths=0.8, zorder=0.9, label="Other trials"
        )
        axes.add_collection(lines, autolim=False)

    k, score, rule = best.candidate.k, best.metrics[f"cv_{name}"], math.sqrt(tuning_rows) / 2
    label = f"Winner: {score:.2%} at k={k}"
    axes.plot(k, score, "*", color=ORANGE, mec="white", ms=16, zorder=4, clip_on=False, label=label)
    axes.axvline(rule, color=INK, ls=":", lw=1, label=f"√N/2 = {rule:.1f}, for N = {tuning_rows:,}")

    low, high = axes.get_ylim()
    axes.set_ylim(max(low, -0.001), min(high, 1.001))
    axes.set_xlim(0, 1 + 1.02 * max(*best.ks, *textbook.ks, rule))
    axes.set(xlabel="k, the number of neighbours", ylabel=name.capitalize())
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    figure.legend(loc="lower center", ncols=3, columnspacing=3)
    return figure
