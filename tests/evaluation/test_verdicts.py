from dataclasses import replace

import numpy as np
import pytest

from knntune.evaluation.baselines import FOREST, TEXTBOOK
from knntune.evaluation.verdicts import compare
from knntune.scores import SCORES
from knntune.tasks import Classification
from oracles import predictions, scorings_of

ROWS = np.arange(400)


def wrong_on(rows, confidence=0.9):
    truth = ROWS % 2
    second = np.where(truth != np.isin(ROWS, rows), confidence, 1 - confidence)
    return predictions(Classification(np.arange(2), ("a", "b")), truth, np.c_[1 - second, second])


@pytest.mark.parametrize("scoring", scorings_of(Classification))
def test_each_rival_is_placed_by_the_chosen_score(scoring):
    rivals = {
        FOREST: wrong_on(ROWS[:10]),
        TEXTBOOK: wrong_on(ROWS[-58:]),
        "majority class": wrong_on(ROWS[:200]),
    }
    winner = wrong_on(ROWS[:60])
    winner, *others = (
        replace(t, task=replace(t.task, positive=1)) for t in (winner, *rivals.values())
    )
    rivals = dict(zip(rivals, others, strict=True))
    loses, beats, level = compare(winner, rivals, SCORES[scoring], ROWS, 1)
    assert "loses to the random forest" in loses
    assert "beats the majority class" in beats
    assert "cannot tell tuned k-NN from textbook k-NN" in level


def test_a_small_loss_counts_only_if_it_is_consistent_and_not_one_groups_doing():
    def verdict(rival_wrong, clusters):
        rivals = {FOREST: wrong_on(rival_wrong)}
        return compare(wrong_on(ROWS[:100]), rivals, SCORES["accuracy"], clusters, 1)[0]

    assert "loses" in verdict(ROWS[:85], ROWS)
    assert "cannot tell" in verdict(ROWS[-85:], ROWS)
    assert "cannot tell" in verdict(ROWS[:85], ROWS // 20)


@pytest.mark.parametrize("rows", [4, 5])
def test_a_handful_of_rows_is_no_lead(rows):
    rivals = {FOREST: wrong_on(ROWS[:rows])}
    assert "cannot tell" in compare(wrong_on([]), rivals, SCORES["accuracy"], ROWS, 1)[0]


def test_a_lead_must_hold_without_the_rows_that_repeat_training_rows():
    def verdict(repeated):
        rivals = {FOREST: wrong_on(ROWS[:30])}
        return compare(wrong_on([]), rivals, SCORES["accuracy"], ROWS, 1, repeated)[0]

    assert "cannot tell" in verdict(ROWS < 30)
    assert "beats" in verdict(ROWS > 370)
    assert "beats" in verdict(ROWS < 390)  # New rows will be repeats too.


def test_a_rival_that_trained_on_a_sample_can_win_but_not_lose():
    def verdict(own, theirs):
        rivals = {FOREST: wrong_on(ROWS[:theirs])}
        return compare(wrong_on(ROWS[:own]), rivals, SCORES["accuracy"], ROWS, 1, sampled=[FOREST])

    assert verdict(10, 60) == [
        "Tuned k-NN had more rows than the random forest, so its lead there is no verdict."
    ]
    assert "loses to the random forest" in verdict(60, 10)[0]


def test_failing_to_beat_the_majority_is_said_plainly():
    rivals = {"majority class": wrong_on(ROWS[200:])}
    sentences = compare(wrong_on(ROWS[:200]), rivals, SCORES["accuracy"], ROWS, 1)
    assert (
        "ignoring the columns" in sentences[-2] and "--scoring average_precision" in sentences[-1]
    )


def test_overlap_is_reported_only_when_votes_are_close():
    close, clear = wrong_on([], confidence=0.55), wrong_on([], confidence=0.7)
    assert "tied on 100% of the test rows" in next(close.task.verdicts(close))
    assert not list(clear.task.verdicts(clear))


def test_confusion_has_the_truth_down_and_recall_is_blank_for_an_untested_class():
    task = Classification(np.arange(3), ("a", "b", "c"))
    review = task.review(predictions(task, np.array([0, 0, 1]), np.eye(3)[[0, 2, 1]]), np.arange(3))
    assert review.charts["confusion.svg"].counts.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
    assert [row[-1] for row in review.brief.rows] == ["50.0%", "100.0%", "untested"]
