"""What the test rows say about k-NN on this table, in sentences."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.baselines import TEXTBOOK
from knntune.evaluation.intervals import paired_margins
from knntune.evaluation.splits import Rows
from knntune.scores.score import Score
from knntune.tasks.task import Predictions, effective_rows

# A coin falls on one side five times running more often than 5 times in 100.
FEWEST_DIFFERING = 6
# From this share of the test rows on, new rows will mostly repeat old ones too.
MOSTLY_REPEATS = 0.5


def compare(
    winner: Predictions,
    rivals: Mapping[str, Predictions],
    score: Score,
    clusters: Rows,
    inflation: float,
    repeated: NDArray[np.bool_] | None = None,
    sampled: Collection[str] = (),
) -> list[str]:
    """Whom k-NN loses to, beats, or cannot be told from, by paired comparisons of `score`.

    `repeated` marks the test rows that repeat a training row, which k-NN need only look up. A lead
    must hold without them, unless they are the rule. `sampled` rivals trained on fewer rows.
    """
    signs = lead_signs(winner, rivals, score, np.arange(len(clusters)), clusters, inflation)
    if repeated is not None and 0 < repeated.mean() < MOSTLY_REPEATS:
        fresh = lead_signs(winner, rivals, score, np.flatnonzero(~repeated), clusters, inflation)
        signs = {name: min(sign, max(0, fresh[name])) for name, sign in signs.items()}
    ahead = [name for name in rivals if signs[name] < 0]
    level = [name for name in rivals if signs[name] == 0]
    behind = [name for name in rivals if signs[name] > 0 and name not in sampled]
    hampered = [name for name in sampled if signs[name] > 0]
    sentences = [
        template.format(names=_listed(names), measure=score.title)
        for template, names in (
            ("Tuned k-NN loses to {names} on {measure}, by more than chance explains.", ahead),
            ("Tuned k-NN beats {names} on {measure}.", behind),
            ("Tuned k-NN had more rows than {names}, so its lead there is no verdict.", hampered),
            ("These test rows cannot tell tuned k-NN from {names} on {measure}.", level),
        )
        if names
    ]
    if winner.task.constant_rival in ahead + level:
        sentences.append("Nothing shows that k-NN does better than ignoring the columns.")
        if score.name == winner.task.default_score:
            sentences += winner.task.advice()
    return sentences


def lead_signs(
    winner: Predictions,
    rivals: Mapping[str, Predictions],
    score: Score,
    rows: Rows,
    clusters: Rows,
    inflation: float,
) -> dict[str, int]:
    """For each rival, 1 if `winner` leads it on `rows` beyond chance, -1 if it trails so, or 0."""
    clusters = np.unique(clusters[rows], return_inverse=True)[1]

    def leads(among: Rows) -> dict[str, float]:
        own = score.of(winner.take(part := rows[among]))
        return {
            name: score.gain(own - score.of(rival.take(part))) for name, rival in rivals.items()
        }

    def differs_enough(rival: Predictions) -> bool:
        """A few rows that differ, or that have all the weight, can lead with no spread at all."""
        differing = clusters[winner.task.losses(winner)[rows] != rival.task.losses(rival)[rows]]
        count = len(np.unique(differing)) if score.counts_decisions else np.inf
        return min(count, effective_rows(winner.weights[rows])) >= FEWEST_DIFFERING

    lead, margin = leads(np.arange(len(rows))), paired_margins(leads, clusters, inflation)
    return {
        name: int(np.sign(lead[name]))
        if abs(lead[name]) > margin[name] and differs_enough(rival)
        else 0
        for name, rival in rivals.items()
    }


def _listed(names: list[str]) -> str:
    *others, last = (name if name == TEXTBOOK else f"the {name}" for name in names)
    return f"{', '.join(others)} and {last}" if others else last
