"""Predict rows that influenced nothing with the winner and its rivals, and say what that shows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.evaluation import notes, verdicts
from knntune.evaluation.baselines import (
    FOREST,
    TEXTBOOK,
    baseline_estimates,
    baseline_rules,
    trains_on_all,
)
from knntune.evaluation.curves import Evaluator
from knntune.evaluation.dependence import Dependence
from knntune.evaluation.design import Design
from knntune.evaluation.intervals import error_interval, find_clusters, score_interval
from knntune.evaluation.leaks import describe_leaks, find_leaks
from knntune.evaluation.sampling import Sample
from knntune.evaluation.splits import Rows, make_folds
from knntune.learners.features import count_features
from knntune.scores import Scorecard
from knntune.scores.score import Score
from knntune.second_process import SecondProcess
from knntune.tasks.task import Floats, Predictions, Targets
from knntune.threads import count_threads
from knntune.tuning.budget import SHUFFLED_FOLDS, TEST_REFIT, Budget
from knntune.tuning.result import RUSHED, Refit, StudyResult
from knntune.tuning.study_settings import StudySettings

Answered = dict[str, tuple[Floats, Targets]]  # Each model's estimates and decisions for some rows.
Baselines = Callable[[], list[dict[str, Floats]]]  # Their estimates, for each split's test rows.

WINNER = "tuned k-NN"
# In nested folds each row also trains the others' models, so their errors vary together, and the
# variance is more than a binomial's. Set by benchmarks/coverage.py.
NESTED_INFLATION = 1.4
# Stretches of rows that resemble each other still do across their ends. Set by the same.
STRETCH_INFLATION = 1.4
_OUTRUN = (
    "The outer folds' studies did not all get as far as the winner's trial, so the error is that "
    "of a shorter search, and probably too high."
)
# Rows are predicted in random order: the first whatever the time, and the rest so many at once.
_FIRST_ROWS, _BLOCK_ROWS = 1000, 2000
# The figure for shuffled folds is only for comparison, so it is rough: it takes as many folds as
# hold the first number of rows, scores no more than the second, and learns from the third.
_FEWEST_SCORED, _MOST_SCORED, _MOST_LEARNED = 200, 2000, 4000
_MOST_SENT = 1e7  # Cells, to a second process. On a larger table the baselines are a small share.
_SHUFFLED_KS = range(1, 32, 2)


@dataclass(frozen=True)
class Assessment:
    """A study, and how its way of choosing a model does on new rows."""

    study: StudyResult  # The one that is logged, and whose winner ships.
    method: str
    test: Predictions
    errors: dict[str, float]  # Of the winner, and then of each rival on the same rows.
    scores: dict[str, float]  # The same, by the study's scoring.
    interval: tuple[float, float]  # 95%, of the winner's error,
    score_interval: tuple[float, float]  # and of its score.
    dependence: Dependence  # How the rows were split,
    shuffled_error: float | None  # and what shuffled folds would have claimed instead.
    leaks: list[str]  # The columns that give the label away.
    verdicts: tuple[str, ...]  # What the result means.
    notes: tuple[str, ...]  # How it was measured.

    @property
    def card(self) -> Scorecard:
        return self.study.settings.scorecard

    @property
    def test_error(self) -> float:
        return self.errors[WINNER]

    @property
    def test_score(self) -> float:
        return self.scores[WINNER]

    @property
    def baselines(self) -> dict[str, float]:
        return {name: error for name, error in self.errors.items() if name != WINNER}

    @property
    def columns(self) -> list[tuple[Score, dict[str, float], tuple[float, float]]]:
        """For each score that is shown, the leading one first: all models', and the interval."""
        own = (self.card.chosen, self.scores, self.score_interval)
        return [own, (self.card.error, self.errors, self.interval)][-len(self.card.shown) :]

    @property
    def decision(self) -> tuple[str, ...]:
        """How the model that ships decides, unless that is the usual way."""
        return tuple(self.study.task.describe_rule())

    @property
    def split(self) -> dict[str, Any]:
        return self.dependence.summary(self.shuffled_error)

    @property
    def caveats(self) -> tuple[str, ...]:
        """What belongs beside the score wherever it is shown."""
        return (self.split["reason"], *describe_leaks(self.leaks))


def start_baselines(
    design: Design, settings: StudySettings, budget: Budget, second: SecondProcess
) -> Baselines:
    """They need nothing from the trials, so they run beside them, if time and memory allow."""
    fit = partial(baseline_estimates, seed=settings.seed, n_jobs=settings.n_jobs)
    tests = list(zip(design.splits, _rows_to_test(design, settings.seed), strict=True))

    def start(process: SecondProcess) -> Iterator[Callable[[], dict[str, Floats]]]:
        for (training, _), wanted in tests:
            yield process.submit(fit, design.dataset.take(training), design.source.inputs[wanted])

    cells = (len(design.dataset) + design.to_test) * count_features(design.dataset, learned=False)
    process = second if cells <= _MOST_SENT else SecondProcess()
    is_early = design.baselines and not budget.limit and process is second
    pending = list(start(process)) if is_early else start(process)
    return lambda: [result() for result in pending]


def assess(
    design: Design,
    dependence: Dependence,
    studies: list[StudyResult],
    final: Refit,
    budget: Budget,
    baselines: Baselines | None = None,
) -> Assessment:
    """Test the studies that ran on the design's tunings. `final` is the model that ships."""
    study, card, task = studies[0], studies[0].settings.scorecard, design.source.task
    baselines = baselines or start_baselines(design, study.settings, budget, SecondProcess())
    tested, models, is_rushed = _predict_test_rows(design, studies, final, baselines, budget)
    budget = budget.after_testing(len(tested) * task.width, card.chosen)
    if card.chosen.ranks_rows and (constant := models.get(task.constant_rival)):
        # It differs a little from fold to fold, which would pass for a ranking of the rows.
        level = np.broadcast_to(constant.estimates.mean(axis=0), constant.estimates.shape)
        models[task.constant_rival] = replace(constant, estimates=level)
    winner, rivals = models[WINNER], {name: m for name, m in models.items() if name != WINNER}
    clusters, repeated = find_clusters(design.source, tested), design.repeats_training[tested]
    whole = trains_on_all(design.most_trained)
    sampled = [] if whole else [name for name in rivals if name in (task.linear_rival, FOREST)]
    inflation = NESTED_INFLATION if design.method == "nested" else 1.0
    if design.source.places is not None:
        inflation *= STRETCH_INFLATION
    outrun = any(each.cut_short and len(each.trials) <= study.best.number for each in studies)
    return Assessment(
        study=study,
        method=design.method,
        test=winner,
        errors={name: card.error.of(model) for name, model in models.items()},
        scores={name: card.chosen.of(model) for name, model in models.items()},
        interval=error_interval(winner, clusters, inflation),
        score_interval=score_interval(winner, card.chosen, clusters, inflation),
        dependence=dependence,
        shuffled_error=shuffled_error(dependence, study, budget),
        leaks=find_leaks(design.dataset),
        verdicts=(
            *verdicts.compare(winner, rivals, card.chosen, clusters, inflation, repeated, sampled),
            *task.verdicts(winner),
        ),
        notes=(
            *study.notes(),
            *[RUSHED] * (is_rushed or final.is_rushed),
            *[_OUTRUN] * outrun,
            *notes.describe_test(design, tested),
            *notes.describe_weights(design.source, tested),
            *notes.describe_repeats(design.dataset),
            *task.notes(winner, design.dataset.task),
            *notes.describe_baselines(design, FOREST in rivals),
        ),
    )


def shuffled_error(dependence: Dependence, study: StudyResult, budget: Budget) -> float | None:
    """The least error over k that shuffled folds give the textbook geometry and the best one.

    If that learned no metric, one that does is tried too, as it would find a key among the columns.
    None if the rows were shuffled in any case, or if there is no time.
    """
    if dependence.by == "random":
        return None
    table, settings = dependence.unrelated, study.settings
    geometries = [trial.candidate.geometry for trial in (study.trials[0], study.best)]
    if study.best.candidate.metric_learning == "none":
        tried = (trial.candidate.geometry for trial in study.trials)
        geometries += [each for each in tried if each.metric_learning == "weights"][:1]
    start, folds = budget.now(), make_folds(table, settings.folds, settings.seed)
    folds = folds[: max(2, math.ceil(_FEWEST_SCORED / len(folds[0][1])))]
    ks = [k for k in settings.space.k or _SHUFFLED_KS if k <= min(len(train) for train, _ in folds)]
    votes, threads = [(study.best.candidate.vote, "none")], count_threads(settings.n_jobs)
    sample = Sample(_MOST_SCORED, _MOST_LEARNED)
    evaluator = Evaluator(table, folds, votes, table.task.default_score, threads, sample)
    searches = (
        budget.within(SHUFFLED_FOLDS, partial(evaluator.curves, geometry, ks), start)
        for geometry in dict.fromkeys(geometries)
    )
    return min((float(c[0].scores["error"].min()) for c in searches if c), default=None)


def _rows_to_test(design: Design, seed: int) -> Iterator[Rows]:
    """For each split, in random order, so that any first part of them is a fair sample."""
    for _, offered in design.splits:
        order = np.random.default_rng(seed).permutation(offered)
        yield order[: math.ceil(len(offered) * design.to_test / design.set_aside)]


def _predict_test_rows(
    design: Design, studies: list[StudyResult], final: Refit, baselines: Baselines, budget: Budget
) -> tuple[Rows, dict[str, Predictions], bool]:
    """The positions that were tested, each model's answers, and whether a refit was rushed."""
    source, score = design.source, studies[0].settings.scorecard.chosen
    studies, promised = studies[-len(design.splits) :], budget.for_baselines(design)
    promised *= promised < budget.spare()
    tested: list[Rows] = []
    parts: list[Answered] = []
    is_rushed = False
    for study, wanted in zip(studies, _rows_to_test(design, studies[0].settings.seed), strict=True):
        share, own = 1 / (len(studies) - len(parts)), budget.keeping(promised)
        refit = partial(study.refit, rows=study.rows, budget=own, share=share * TEST_REFIT)
        winner = final if len(study.rows) == len(final.rows) else refit()
        refits = {WINNER: winner, TEXTBOOK: refit(only=study.trials[0])}
        is_rushed |= any(each.is_rushed for each in refits.values())
        parts.append(_by_neighbours(source, wanted, study, refits, own, share))
        tested.append(wanted[: len(parts[-1][WINNER][0])])
        budget = budget.after_testing(parts[-1][WINNER][0].size, score)

    def with_baselines() -> list[Answered]:
        each = zip(parts, baselines(), tested, studies, strict=True)
        return [part | _decided(found, len(rows), study) for part, found, rows, study in each]

    if promised:
        parts = budget.within(1, with_baselines) or parts
    rows = np.concatenate(tested)
    pooled = {name: _pool(source, rows, (part[name] for part in parts)) for name in parts[0]}
    return np.sort(rows), pooled, is_rushed


def _by_neighbours(
    source: Dataset,
    wanted: Rows,
    study: StudyResult,
    refits: dict[str, Refit],
    budget: Budget,
    share: float,
) -> Answered:
    """For as many of `wanted` as this share of the time allows. Their targets are never read."""
    models, score = list(map(study.model, refits.values())), study.settings.scorecard.chosen

    def predict(rows: Rows) -> list[Floats]:
        return [model.estimate(source.inputs[rows]) for model in models]

    blocks, began = [predict(wanted[:_FIRST_ROWS])], budget.now()
    for start in range(_FIRST_ROWS, len(wanted), _BLOCK_ROWS):
        left = budget.after_testing((start + _BLOCK_ROWS) * source.task.width, score)
        rows = wanted[start : start + _BLOCK_ROWS]
        if not (block := left.within(share, partial(predict, rows), began)):
            break
        blocks.append(block)
    joined = zip(refits.items(), map(np.concatenate, zip(*blocks, strict=True)), strict=True)
    return {name: (estimates, refit.task.decide(estimates)) for (name, refit), estimates in joined}


def _decided(baselines: dict[str, Floats], rows: int, study: StudyResult) -> Answered:
    """Of so many first rows."""
    settings, train = study.settings, study.dataset.take(study.rows)
    aim = settings.aim(study.best.candidate)
    rules = baseline_rules(train, aim, seed=settings.seed, n_jobs=settings.n_jobs)
    return {
        name: (estimates[:rows], rules.get(name, train.task).decide(estimates[:rows]))
        for name, estimates in baselines.items()
    }


def _pool(source: Dataset, tested: Rows, parts: Iterable[tuple[Floats, Targets]]) -> Predictions:
    """One model's answers from all splits, in the file's order."""
    joined = (np.concatenate(each)[tested.argsort()] for each in zip(*parts, strict=True))
    return source.predicted(np.sort(tested), *joined)
