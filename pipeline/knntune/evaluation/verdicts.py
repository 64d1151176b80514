"""What the test rows say about k-NN on this table, in sentences."""

from collections.abc import Mapping

import numpy as np

from knntune.evaluation.baselines import MAJORITY, TEXTBOOK
from knntune.evaluation.intervals import paired_margins
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.scores import gain, score
from knntune.evaluation.splits import Rows

# A vote is as good as tied when the runner-up has this share of the winner's votes (60 to 40).
TIED_RATIO = 2 / 3
# Two normal classes tie this often when the best possible error is nearly 30%.
OFTEN_TIED = 0.25


def compare(
    winner: Predictions,
    rivals: Mapping[str, Predictions],
    scoring: str,
    clusters: Rows,
    inflation: float,
) -> list[str]:
    """Whom k-NN loses to, beats, or cannot be told from, by paired comparisons of `scoring`."""

    def leads(rows: Rows) -> dict[str, float]:
        truth = winner.truth[rows]
        own = score(scoring, truth, winner.probabilities[rows])
        return {
            name: float(gain(scoring, own - score(scoring, truth, rival.probabilities[rows])))
            for name, rival in rivals.items()
        }

    lead = leads(np.arange(len(clusters)))
    margin = paired_margins(leads, clusters, inflation)
    ahead = [name for name in rivals if lead[name] < -margin[name]]
    behind = [name for name in rivals if lead[name] > margin[name]]
    level = [name for name in rivals if name not in ahead + behind]
    sentences = [
        template.format(names=_listed(names), measure=scoring.replace("_", " "))
        for template, names in (
            ("Tuned k-NN loses to {names} on {measure}, by more than chance explains.", ahead),
            ("Tuned k-NN beats {names} on {measure}.", behind),
            ("These test rows cannot tell tuned k-NN from {names} on {measure}.", level),
        )
        if names
    ]
    if MAJORITY in ahead + level:
        sentences.append("Nothing shows that k-NN does better than ignoring the columns.")
    return sentences


def overlap(winner: Predictions) -> list[str]:
    """A warning, if the votes are often tied."""
    runner_up, top = np.partition(winner.probabilities, -2, axis=1)[:, -2:].T
    share = (runner_up >= TIED_RATIO * top).mean()
    if share < OFTEN_TIED:
        return []
    return [
        f"The vote is tied or nearly tied on {share:.0%} of the test rows: in these columns, "
        "the classes overlap too much for k-NN to separate them."
    ]


def _listed(names: list[str]) -> str:
    *others, last = (name if name == TEXTBOOK else f"the {name}" for name in names)
    return f"{', '.join(others)} and {last}" if others else last
