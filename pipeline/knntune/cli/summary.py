"""The end of `knntune tune`: the winner, its test, and where to go next."""

import math
import shlex
from typing import Any

import numpy as np
from rich.console import Console

from knntune.cli.terminal import finite, plain, print_lines, print_sentences, print_table
from knntune.errors import some_of
from knntune.tuning.assessment import WINNER, Assessment
from knntune.tuning.result import StudyResult
from knntune.workflow.tune import Outcome

# What fits on a screen. The report holds everything.
LISTED_COLUMNS = 10
BAR_WIDTH = 20


def as_json(outcome: Outcome) -> dict[str, Any]:
    assessment, best = outcome.assessment, outcome.assessment.study.best
    scores = {name: finite(score) for name, score in assessment.scores.items()}
    return {
        "run_id": outcome.run_id,
        "model_uri": outcome.model_uri,
        "task": assessment.test.task.name,
        "trials": len(assessment.study.trials),
        "pruned": sum(trial.pruned for trial in assessment.study.trials),
        # JSON has no infinity.
        "best": {name: "inf" if v == math.inf else v for name, v in best.params.items()},
        "members": [{"trial": t.number, "share": share} for t, share in assessment.study.members],
        "cv_error": best.metrics["cv_error"],
        "test_error": assessment.test_error,
        "test_error_interval": list(map(finite, assessment.interval)),
        "scoring": assessment.card.chosen.name,
        "test_score": scores.pop(WINNER),
        "test_score_interval": list(map(finite, assessment.score_interval)),
        "baseline_scores": scores,
        "positive": assessment.study.task.goal.positive,
        "threshold": assessment.study.task.threshold,
        "split": assessment.split,
        "leaks": assessment.leaks,
        "assessment": assessment.method,
        "baseline_errors": assessment.baselines,
        "verdicts": assessment.verdicts,
        "notes": [*assessment.decision, *assessment.caveats, *assessment.notes],
        "journal": str(outcome.journal),
        "logged": outcome.logged,
    }


def show_outcome(console: Console, outcome: Outcome, program: str) -> None:
    """Details first, so that the result and the next steps stay on the screen."""
    _show_weights(console, outcome)
    _show_review(console, outcome.assessment)
    _show_scores(console, outcome.assessment)
    study = outcome.assessment.study
    model = shlex.quote(str(outcome.out or outcome.model_uri))
    also = f", and in {model}" if outcome.out and outcome.model_uri.startswith("models:") else ""
    console.print()
    print_lines(
        console,
        [
            f"Run:      {outcome.run_id}",
            f"Model:    {outcome.model_uri}{also}",
            f"          It holds the {len(study.dataset):,} training rows: share it as you "
            "would the table.",
            *(f"          {sentence}" for sentence in outcome.replaced),
            f"Predict:  {program} predict {model} NEW_ROWS.csv",
            f"Compare:  {program} ui",
        ],
    )
    resume = f"{program} tune --resume {outcome.run_id}"
    if outcome.refusal:  # It is told last, as an error.
        return
    if not outcome.logged:
        print_lines(console, [f"MLflow's store has gone away. To log the rest later: {resume}"])
    elif study.cut_short:
        print_lines(console, [f"Continue: {resume}"])
        if study.settings.time_limit:
            console.print("          The time limit then starts again; --time-limit inf lifts it.")
    if outcome.has_stale_params:
        console.print(
            "A tracking server lets no parameter change, so the study's are still its first "
            "winner's. The new winner's are in its tags best.*, and on its model."
        )


def _describe_blend(study: StudyResult) -> list[str]:
    return [
        f"{'' if at else 'Blend:':<10}{share:4.0%} trial {t.number}: {t.candidate.describe()}"
        for at, (t, share) in enumerate(study.blend.members if study.blend else ())
    ]


def _show_weights(console: Console, outcome: Outcome) -> None:
    study, weights = outcome.assessment.study, outcome.column_weights
    names, in_folds = study.dataset.schema.names, study.fold_weights
    if np.all(weights == 1):
        console.print("\nThe model gives every column the same weight.")
        return
    kept = [column for column in np.argsort(-weights, kind="stable") if weights[column] > 0]
    rows = [
        (
            names[column],
            "#" * round(BAR_WIDTH * weights[column]),
            f"{weights[column]:.2f}",
            f"{in_folds[:, column].min():.2f} to {in_folds[:, column].max():.2f}",
            f"{np.count_nonzero(in_folds[:, column])} of {len(in_folds)}",
        )
        for column in kept[:LISTED_COLUMNS]
    ]
    print_table(console, ["Column", "", "Weight", "Across folds", "Kept in"], rows, words=2)
    if lighter := kept[LISTED_COLUMNS:]:
        console.print(f"{len(lighter):,} more weigh {weights[lighter[0]]:.2f} or less.")
    if dropped := [name for name, weight in zip(names, weights, strict=True) if weight == 0]:
        listed = some_of(dropped, LISTED_COLUMNS)
        console.print(plain(f"Dropped as useless: {listed}. New rows may leave them blank."))


def _show_review(console: Console, assessment: Assessment) -> None:
    table = assessment.test.task.review(assessment.test, assessment.study.dataset.targets).brief
    print_table(console, table.headers, table.rows, len(table.words))
    if table.footnote:
        console.print(table.footnote)


def _show_scores(console: Console, assessment: Assessment) -> None:
    columns, study = assessment.columns, assessment.study
    headers = ["On the same test rows", *(score.heading for score, *_ in columns)]
    rows = [
        [name, *(s.spell(values[name]) for s, values, _ in columns)] for name in assessment.errors
    ]
    print_table(console, headers, rows)
    console.print()
    if pruned := len(study.trials) - len(study.complete):
        console.print(
            f"{pruned} of the trials were behind after their first folds, and were pruned."
        )
    print_sentences(console, [*assessment.notes, *assessment.verdicts])

    lines = [
        f"\nWinner:   {study.best.candidate.describe()} "
        f"(trial {study.best.number}, of {len(study.trials)})",
        *_describe_blend(study),
    ]
    for name, (score, values, interval) in zip(assessment.card.shown, columns, strict=True):
        on_folds = (study.blend or study.best).metrics[f"cv_{name}"]
        tested, low, high, tuned = map(score.spell, (values[WINNER], *interval, on_folds))
        lines.append(
            f"{score.heading + ':':<9} {tested} on test rows (95% interval {low} to {high})"
            + f"; {tuned} in tuning" * (score is columns[0][0])
        )
    console.print("\n".join(lines), style="bold")
    if assessment.decision:
        print_sentences(console, [f"Decision: {' '.join(assessment.decision)}"])
    split, *leaks = assessment.caveats
    print_sentences(console, [f"Split:    {split}"])
    if assessment.dependence.is_found:
        console.print("          If new rows will be related to these too, give --split random.")
    print_sentences(console, (f"Warning:  {leak}" for leak in leaks))
