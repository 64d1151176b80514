"""What the test rows say about k-NN on this table, in sentences."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.baselines import MAJORITY, TEXTBOOK
from knntune.evaluation.intervals import paired_margins
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.scores import gain, score
from knntune.evaluation.splits import Rows

# A vote is as good as tied when the runner-up has this share of the winner's votes (60 to 40).
TIED_RATIO = 2 / 3
# Two normal classes tie this often when the best possible error is nearly 30%.
OFTEN_TIED = 0.25
# A coin falls on one side five times running more often than 5 times in 100.
FEWEST_DIFFERING = 6
# From this share of the test rows on, new rows will mostly repeat old ones too.
MOSTLY_REPEATS = 0.5


def compare(
    winner: Predictions,
    rivals: Mapping[str, Predictions],
    scoring: str,
    clusters: Rows,
    inflation: float,
    repeated: NDArray[np.bool_] | None = None,
    sampled: Collection[str] = (),
) -> list[str]:
    """Whom k-NN loses to, beats, or cannot be told from, by paired comparisons of `scoring`.

    `repeated` marks the test rows that repeat a training row, which k-NN need only look up. A lead
    must hold without them, unless they are the rule. `sampled` rivals trained on fewer rows.
    """
    signs = _signs(winner, rivals, scoring, np.arange(len(clusters)), clusters, inflation)
    if repeated is not None and 0 < repeated.mean() < MOSTLY_REPEATS:
        fresh = _signs(winner, rivals, scoring, np.flatnonzero(~repeated), clusters, inflation)
        signs = {name: min(sign, max(0, fresh[name])) for name, sign in signs.items()}
    ahead = [name for name in rivals if signs[name] < 0]
    level = [name for name in rivals if signs[name] == 0]
    behind = [name for name in rivals if signs[name] > 0 and name not in sampled]
    hampered = [name for name in sampled if signs[name] > 0]
    sentences = [
        template.format(names=_listed(names), measure=scoring.replace("_", " "))
        for template, names in (
            ("Tuned k-NN loses to {names} on {measure}, by more than chance explains.", ahead),
            ("Tuned k-NN beats {names} on {measure}.", behind),
            ("Tuned k-NN had more rows than {names}, so its lead there is no verdict.", hampered),
            ("These test rows cannot tell tuned k-NN from {names} on {measure}.", level),
        )
        if names
    ]
    if MAJORITY in ahead + level:
        sentences.append("Nothing shows that k-NN does better than ignoring the columns.")
    return sentences


def _signs(
    winner: Predictions,
    rivals: Mapping[str, Predictions],
    scoring: str,
    rows: Rows,
    clusters: Rows,
    inflation: float,
) -> dict[str, int]:
    """For each rival, 1 if k-NN leads it on `rows` beyond chance, -1 if it trails so, or else 0."""
    clusters = np.unique(clusters[rows], return_inverse=True)[1]

    def leads(among: Rows) -> dict[str, float]:
        truth = winner.truth[part := rows[among]]
        own = score(scoring, truth, winner.probabilities[part])
        return {
            name: float(gain(scoring, own - score(scoring, truth, rival.probabilities[part])))
            for name, rival in rivals.items()
        }

    def differs_enough(rival: Predictions) -> bool:
        """Where only the decisions count, a few rows can give a lead with no spread at all."""
        differing = clusters[winner.predicted[rows] != rival.predicted[rows]]
        return scoring in ("roc_auc", "log_loss") or len(np.unique(differing)) >= FEWEST_DIFFERING

    lead, margin = leads(np.arange(len(rows))), paired_margins(leads, clusters, inflation)
    return {
        name: int(np.sign(lead[name]))
        if abs(lead[name]) > margin[name] and differs_enough(rival)
        else 0
        for name, rival in rivals.items()
    }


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
