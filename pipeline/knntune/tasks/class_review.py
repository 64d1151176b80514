"""Where a classifier goes wrong on the test rows, in sentences, tables and charts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from knntune.tables.cells import quoted
from knntune.tasks.decisions import Cuts, Floor, Rule
from knntune.tasks.task import Confusions, Predictions, Review, Table, Targets, Tradeoff

_MATRIX_CLASSES, _LISTED_CLASSES, _LISTED_MISTAKES = 8, 30, 3  # What fits on a screen.
_BINS, _BIN_ROWS = 10, 20  # The most points of a calibration plot, and the fewest rows in each.
_CURVE_POINTS = 400
# A vote is as good as tied when the runner-up has this share of the winner's votes (60 to 40). Two
# normal classes tie this often when the best possible error is nearly 30%.
_NEARLY_TIED, _OFTEN_TIED = 2 / 3, 0.25


def describe_rule(rule: Rule, floor: Floor | None, class_names: Sequence[str]) -> Iterator[str]:
    name = repr(class_names[rule.positive])
    if rule.threshold is not None:
        yield f"It answers {name} where its probability is at least {rule.threshold:.6g}."
    elif len(set(rule.class_weights)) > 1:
        yield "It favours rare classes in its answers, which may then not be the likeliest."
    if not floor:
        return
    subject = f"The floor of {100 * floor.level:g}% {floor.measure}"
    if rule.reached is None:
        yield f"{subject} cannot be met: the folds scored no row of {name}."
    elif rule.reached < floor.level:
        yield f"{subject} cannot be met. The nearest that the folds came is {rule.reached:.1%}."
    else:
        yield f"{subject} is met on the folds, with {rule.reached:.1%}."


def describe_flags(
    test: Predictions, positive: int, name: str, floor: Floor | None
) -> Iterator[str]:
    parts = [test.predicted == positive, test.truth == positive, test.estimates[:, positive]]
    claims, rate, mean = np.average(parts, axis=1, weights=test.weights)
    yield f"{rate:.1%} of the test rows are {name!r}, and the model expected {mean:.1%}."
    if not (found := _measure_flags(test, positive)):
        yield f"No test row is predicted as {name!r}. To find some, give --min-recall."
        return
    short = floor and found[floor.measure] < floor.level
    yield (
        f"{claims:.1%} are predicted as {name!r}, with a precision of {found['precision']:.1%} "
        f"and a recall of {found['recall']:.1%}{', which is below the floor' * bool(short)}."
    )


def _measure_flags(test: Predictions, positive: int) -> dict[str, float]:
    """Their precision and recall, or nothing if no row is flagged."""
    flagged, own = test.predicted == positive, test.truth == positive
    claims, rate, hits = np.average([flagged, own, flagged & own], axis=1, weights=test.weights)
    return {"precision": hits / claims, "recall": hits / rate} if claims else {}


def describe_ties(test: Predictions) -> Iterator[str]:
    runner_up, top = np.partition(test.estimates, -2, axis=1)[:, -2:].T
    if (share := (runner_up >= _NEARLY_TIED * top).mean()) >= _OFTEN_TIED:
        yield (
            f"The vote is tied or nearly tied on {share:.0%} of the test rows: in these "
            "columns, the classes overlap too much for k-NN to separate them."
        )


def review_classes(
    test: Predictions, targets: Targets, class_names: Sequence[str], positive: int | None
) -> Review:
    """The tables count rows, whatever their sample weights."""
    names, counts = np.array(class_names, object), np.zeros((len(class_names),) * 2, np.intp)
    np.add.at(counts, (test.truth, test.predicted), 1)
    sizes, tested = np.bincount(targets, minlength=len(class_names)), counts.sum(axis=1)
    recall = counts.diagonal() / np.where(tested, tested, np.nan)
    hardest = np.argsort(recall, kind="stable")

    def mistakes(c: int, most: int) -> str:
        taken_for = np.argsort(-counts[c], kind="stable")[: most + 1]
        wrong = [other for other in taken_for if other != c and counts[c, other]]
        return ", ".join(f"{names[other]} ({counts[c, other]:,})" for other in wrong[:most])

    def scores(c: int, digits: int) -> list[str]:
        return [f"{tested[c]:,}", f"{recall[c]:.{digits}%}" if tested[c] else "untested"]

    headers = ["Class, hardest first", "Rows", "Tested", "Recall", "", "Most often taken for"]
    bars = np.nan_to_num(recall)
    rows = [[names[c], f"{sizes[c]:,}", *scores(c, 2), bars[c], mistakes(c, 1)] for c in hardest]
    if len(class_names) <= _MATRIX_CLASSES:
        brief = Table(
            ["True \\ predicted", *names, "Rows", "Recall"],
            [[name, *counts[c], *scores(c, 1)] for c, name in enumerate(names)],
        )
    else:
        listed = hardest[:_LISTED_CLASSES]
        footnote = f"These are the {len(listed)} hardest of {len(class_names):,} classes."
        brief = Table(
            ["Class", "Most often taken for", "Rows", "Recall"],
            [[names[c], mistakes(c, _LISTED_MISTAKES), *scores(c, 1)] for c in listed],
            (0, 1),
            footnote * (len(listed) < len(class_names)),
        )
    charts: dict[str, Any] = {"calibration.svg": _calibration(test, class_names, positive)}
    if positive is not None and positive in test.truth:
        charts["precision_recall.svg"] = _precision_recall(test, class_names[positive], positive)
    charts["confusion.svg"] = Confusions(counts, names)
    return Review("Probabilities and mistakes", charts, Table(headers, rows, (0, 5)), brief)


def _calibration(test: Predictions, names: Sequence[str], positive: int | None) -> Tradeoff:
    """Of the positive class or, without one, of each row's likeliest."""
    named = test.estimates.argmax(axis=1) if positive is None else positive
    chances, came_true = test.estimates[np.arange(len(test.truth)), named], test.truth == named
    parts = np.linspace(0, 1, min(_BINS, max(1, len(chances) // _BIN_ROWS)) + 1)[1:-1]
    bins = np.unique(np.quantile(chances, parts).searchsorted(chances), return_inverse=True)[1]
    sizes = np.bincount(bins, test.weights)
    x, y = (np.bincount(bins, test.weights * each) / sizes for each in (chances, came_true))
    ends = [0, max(x.max(), y.max())]
    what = "the likeliest class" if positive is None else quoted(names[positive])
    return Tradeoff(
        "Calibration",
        f"Test rows, grouped by the probability of {what}.",
        "Mean probability",
        "Share that came true",
        {"The model": (x, y), "Perfect": (ends, ends)},
    )


def _precision_recall(test: Predictions, name: str, positive: int) -> Tradeoff:
    cuts = Cuts.of(test, positive)
    shown = np.unique(np.linspace(0, 1, _CURVE_POINTS) ** 2 * (len(cuts.recall) - 1) // 1)
    at = shown.astype(int)
    lines: dict[str, Any] = {
        "The model": (cuts.recall[at], cuts.precision[at]),
        "Chance": ([0, 1], [cuts.precision[-1]] * 2),
    }
    subtitle = f"Of {quoted(name)} on the test rows, at each threshold."
    if found := _measure_flags(test, positive):
        lines["Chosen"] = [found["recall"]], [found["precision"]]
    else:
        subtitle += " The chosen one flags no row."
    return Tradeoff("Precision against recall", subtitle, "Recall", "Precision", lines)
