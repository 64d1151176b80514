import numpy as np
import pytest

from knntune.evaluation.baselines import FOREST, MAJORITY, TEXTBOOK
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.scores import SCORINGS
from knntune.evaluation.verdicts import compare, overlap

ROWS = np.arange(400)


def wrong_on(rows, confidence=0.9):
    truth = ROWS % 2
    second = np.where(truth != np.isin(ROWS, rows), confidence, 1 - confidence)
    return Predictions(np.array(["a", "b"]), ROWS + 1, truth, np.c_[1 - second, second])


@pytest.mark.parametrize("scoring", SCORINGS)
def test_each_rival_is_placed_by_the_chosen_score(scoring):
    rivals = {
        FOREST: wrong_on(ROWS[:10]),
        TEXTBOOK: wrong_on(ROWS[-58:]),
        MAJORITY: wrong_on(ROWS[:200]),
    }
    loses, beats, level = compare(wrong_on(ROWS[:60]), rivals, scoring, ROWS, 1)
    assert "loses to the random forest" in loses
    assert "beats the majority class" in beats
    assert "cannot tell tuned k-NN from textbook k-NN" in level


def test_a_small_loss_counts_only_if_it_is_consistent_and_not_one_groups_doing():
    def verdict(rival_wrong, clusters):
        rivals = {FOREST: wrong_on(rival_wrong)}
        return compare(wrong_on(ROWS[:100]), rivals, "accuracy", clusters, 1)[0]

    assert "loses" in verdict(ROWS[:85], ROWS)
    assert "cannot tell" in verdict(ROWS[-85:], ROWS)
    assert "cannot tell" in verdict(ROWS[:85], ROWS // 20)


@pytest.mark.parametrize("rows", [4, 5])
def test_a_handful_of_rows_is_no_lead(rows):
    rivals = {FOREST: wrong_on(ROWS[:rows])}
    assert "cannot tell" in compare(wrong_on([]), rivals, "accuracy", ROWS, 1)[0]


def test_a_lead_must_hold_without_the_rows_that_repeat_training_rows():
    def verdict(repeated):
        rivals = {FOREST: wrong_on(ROWS[:30])}
        return compare(wrong_on([]), rivals, "accuracy", ROWS, 1, repeated)[0]

    assert "cannot tell" in verdict(ROWS < 30)
    assert "beats" in verdict(ROWS > 370)
    assert "beats" in verdict(ROWS < 390)  # New rows will be repeats too.


def test_a_rival_that_trained_on_a_sample_can_win_but_not_lose():
    def verdict(own, theirs):
        rivals = {FOREST: wrong_on(ROWS[:theirs])}
        return compare(wrong_on(ROWS[:own]), rivals, "accuracy", ROWS, 1, sampled=[FOREST])

    assert verdict(10, 60) == [
        "Tuned k-NN had more rows than the random forest, so its lead there is no verdict."
    ]
    assert "loses to the random forest" in verdict(60, 10)[0]


def test_failing_to_beat_the_majority_is_said_plainly():
    rivals = {MAJORITY: wrong_on(ROWS[200:])}
    sentences = compare(wrong_on(ROWS[:200]), rivals, "accuracy", ROWS, 1)
    assert "ignoring the columns" in sentences[-1]


def test_overlap_is_reported_only_when_votes_are_close():
    assert "tied on 100% of the test rows" in overlap(wrong_on([], confidence=0.55))[0]
    assert overlap(wrong_on([], confidence=0.7)) == []


def test_confusion_has_the_truth_down_and_recall_is_blank_for_an_untested_class():
    test = Predictions(np.arange(3), np.arange(3), np.array([0, 0, 1]), np.eye(3)[[0, 2, 1]])
    assert test.confusion.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
    np.testing.assert_array_equal(test.recall, [0.5, 1, np.nan])
