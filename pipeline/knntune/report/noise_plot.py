"""The plot of the irrelevant-attribute experiment."""

from pathlib import Path

from matplotlib.ticker import PercentFormatter

from knntune.report.canvas import BLUE, EDGE, GREY, ORANGE, add_axes, new_figure, plain_style
from knntune.tuning.noise_experiment import Decline

WIDTH, LEFT, BOTTOM, HEIGHT, TITLE = 8.0, 0.7, 0.9, 2.8, 0.25
TITLES = {"line": "Side of a line", "scores": "Pass or fail", "table": "Your table"}


def write_noise_plot(path: Path, declines: list[Decline]) -> None:
    with plain_style():
        subtitle = f"Test {declines[0].error.title} on one fixed 70/30 split"
        figure = new_figure("Adding irrelevant columns", subtitle, WIDTH, BOTTOM + HEIGHT + TITLE)
        width = (WIDTH - EDGE) / len(declines)
        top = 1.08 * max(max(d.plain.max(), d.constant, *d.tuned.values()) for d in declines)
        for place, decline in enumerate(declines):
            axes = add_axes(figure, place * width + LEFT, BOTTOM, width - LEFT, HEIGHT)
            (mean, *band), counts = decline.over_k.values(), range(len(decline.plain))
            axes.plot(mean, color=BLUE, label="Plain k-NN, mean over k")
            label = f"Its best to worst k, of 1 to {decline.ks[-1]}"
            axes.fill_between(counts, band[0], band[1], color=BLUE, alpha=0.15, lw=0, label=label)
            tuned = list(decline.tuned), list(decline.tuned.values())
            axes.plot(*tuned, "o-", color=ORANGE, clip_on=False, label="knntune")
            axes.axhline(
                decline.constant,
                color=GREY,
                ls="--",
                lw=1,
                label=decline.task.constant_rival.capitalize(),
            )
            axes.set(title=TITLES[decline.name], xlabel="Noise columns", xlim=(0, counts[-1]))
            axes.set_ylim(0, top or 1)
            if decline.error.unit == "share":
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(axis="y")
        figure.legend(*axes.get_legend_handles_labels(), loc="lower center", ncols=4)
        figure.savefig(path)
