"""Blend a few settings, by what they predict for rows that they were not fitted on.

The shares come from greedy selection with replacement (Caruana, Niculescu-Mizil, Crew and Ksikes,
2004), on the squared residuals: for classes, that is the Brier score.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.evaluation.curves import mean_over_folds
from knntune.evaluation.sampling import Fold, scored_weights
from knntune.learners.embedding import Embedding
from knntune.model.candidate import Candidate
from knntune.model.fitted import Member
from knntune.scores import Scorecard
from knntune.tasks.task import Aim, Floats, Predictions

_STEPS = 10  # So no member has less than a tenth, which would not repay its search.


def out_of_fold(
    dataset: Dataset,
    folds: Sequence[Fold],
    embeddings: Sequence[Embedding],
    candidate: Candidate,
    threads: int,
) -> list[Floats]:
    """For each fold, a setting's averages for the rows that it scores."""
    return [
        Member.of(dataset.take(fold.train), candidate, embedding, threads).averages(
            dataset.inputs[fold.scored], threads
        )
        for fold, embedding in zip(folds, embeddings, strict=True)
    ]


def blended(members: Sequence[list[Floats]], shares: Sequence[float]) -> list[Floats]:
    """From what `out_of_fold` gave for each member."""
    return [np.einsum("a,aij->ij", shares, fold) for fold in zip(*members, strict=True)]


def held_out(dataset: Dataset, folds: Sequence[Fold], averages: list[Floats]) -> Predictions:
    rows = np.concatenate([fold.scored for fold in folds])
    weights = np.concatenate([scored_weights(fold, dataset) for fold in folds])
    known = dataset.rows[rows], dataset.targets[rows], weights
    return Predictions(dataset.task, *known, np.concatenate(averages))


def choose_shares(
    dataset: Dataset,
    folds: Sequence[Fold],
    members: Sequence[list[Floats]],
    most: int,
) -> Floats:
    """One for each of `members`, starting from the first. At most `most` are above 0."""
    products = np.zeros((len(members), len(members)))
    for fold, *averages in zip(folds, *members, strict=True):
        truth, weights = dataset.targets[fold.scored], scored_weights(fold, dataset)
        residuals = np.array([dataset.task.residuals(each, truth) for each in averages])
        products += np.einsum("aij,bij,i->ab", residuals, residuals, weights)
    picks = np.eye(len(members))
    counts = picks[0]
    for _ in range(_STEPS - 1):
        options = counts + picks
        losses = np.einsum("ij,jk,ik->i", options, products, options)
        counts = options[
            np.where(np.count_nonzero(options, axis=1) > most, np.inf, losses).argmin()
        ]
    return counts / _STEPS


def score_blend(
    dataset: Dataset, folds: Sequence[Fold], averages: list[Floats], card: Scorecard, aim: Aim
) -> dict[str, float]:
    """The scorecard's curves and its smooth score, as means over the folds, like a trial's."""
    tests = [held_out(dataset, [fold], [own]) for fold, own in zip(folds, averages, strict=True)]
    if card.chosen.counts_decisions and (aim.gain or aim.class_weight != "none"):
        task = dataset.task.calibrated(held_out(dataset, folds, averages), aim)
        tests = [replace(t, decided=task.decide(task.conclude(t.estimates))) for t in tests]
    return {
        f"cv_{name}": mean_over_folds(np.array([score.of(test) for test in tests]), score).item()
        for name, score in (card.curves | {card.smooth.name: card.smooth}).items()
    }
