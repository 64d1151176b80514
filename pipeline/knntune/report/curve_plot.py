"""The plot of a score against k."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from knntune.report.canvas import BLUE, EDGE, GREY, INK, ORANGE, PALE, WIDTH, add_axes, new_figure
from knntune.scores.score import Score
from knntune.tuning.trials import Trial, ranked

LEFT, BOTTOM, HEIGHT = 0.8, 1.25, 2.3


def plot_curve(trials: Sequence[Trial], name: str, score: Score, tuning_rows: int) -> Figure:
    """The winner's curve with its spread over the folds, in front of the other trials'."""
    best, textbook = ranked(trials)[0], trials[0]
    title, winner = (
        f"{score.heading} against k, on the folds",
        f"Winner: {best.candidate.describe()}",
    )
    figure = new_figure(title, winner, WIDTH, BOTTOM + HEIGHT)
    axes = add_axes(figure, LEFT, BOTTOM, WIDTH - LEFT - EDGE, HEIGHT)

    axes.plot(best.ks, best.curves[name], ".-", color=BLUE, zorder=3, label="Winner's curve")
    folds = best.by_fold.get(name, best.curves[name][None])  # Old journals keep only the error's.
    band = best.ks, np.fmin.reduce(folds), np.fmax.reduce(folds)
    spread: dict[str, Any] = {"color": BLUE, "alpha": 0.15, "label": "Its best to worst fold"}
    one_k = len(best.ks) == 1
    if one_k:
        axes.vlines(*band, lw=7, **spread)
    else:
        axes.fill_between(*band, lw=0, **spread)
    if textbook is not best:
        curve = textbook.ks, textbook.curves[name]
        axes.plot(*curve, ".--", color=GREY, lw=1, ms=4, label="Textbook's curve")
    if others := [trial for trial in trials if trial not in (best, textbook)]:
        # One line with gaps. As a bare artist it leaves the scale to the curves that matter.
        xs, ys = np.hstack([([*t.ks, np.nan], [*t.curves[name], np.nan]) for t in others])
        line = Line2D(xs, ys, color=PALE, lw=0.8, marker="o" if one_k else "", zorder=0.9)
        axes.add_artist(line).set_label("Other trials")

    k, value, rule = best.candidate.k, best.metrics[f"cv_{name}"], math.sqrt(tuning_rows) / 2
    label = f"{score.spell(value)} at k={k}"
    axes.plot(k, value, "*", color=ORANGE, mec="white", ms=16, zorder=4, clip_on=False, label=label)
    axes.axvline(rule, color=INK, ls=":", lw=1, label=f"√N/2 = {rule:.1f}")

    axes.set_xlim(0, 1 + 1.02 * max(*best.ks, *textbook.ks, rule))
    axes.set(xlabel="k, the number of neighbours", ylabel=score.heading)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if score.unit == "share":
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -0.001), min(high, 1.001))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    figure.legend(loc="lower center", ncols=2, columnspacing=1)
    return figure
