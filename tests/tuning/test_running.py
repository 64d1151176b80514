"""Studies that are cut short, and that go on. Time is a count of looks at the clock."""

from itertools import count

import numpy as np
import pytest

from knntune.datasets.loading import make_dataset
from knntune.errors import UserError
from knntune.evaluation.baselines import TEXTBOOK
from knntune.evaluation.dependence import Dependence
from knntune.evaluation.design import AssessmentSettings, make_design
from knntune.halting import Stop, attempt, checkpoint
from knntune.threads import spread
from knntune.tuning import budget as budgets
from knntune.tuning.assessment import assess
from knntune.tuning.budget import Budget
from knntune.tuning.journal import open_journal
from knntune.tuning.running import Studies, run_study
from knntune.tuning.study_settings import StudySettings

PLAIN = {"metric_learning": ["none"]}
UNIFORM = PLAIN | {"weights": ["uniform"]}


def table(rows, gap=1.0, classes=2):
    labels = np.arange(rows) % classes
    values = np.random.default_rng(0).normal(size=(rows, 4))
    return make_dataset(values + gap * labels[:, None] * [1, 1, 0, 0], labels)


def run(dataset, settings, budget, method="auto", journal=None, on_trial=id):
    design = make_design(dataset, None, AssessmentSettings(method=method, outer_folds=3), 0)
    return design, Studies.prepare(dataset, settings, design, journal).run(budget, None, on_trial)


def records(studies):
    return [[(t.candidate, t.metrics, t.ks) for t in study.trials] for study in studies]


@pytest.mark.parametrize(
    ("gap", "method", "options"),
    [(1, "holdout", {}), (0.1, "nested", {"space": PLAIN, "scoring": "log_loss"})],
)
def test_a_study_stopped_after_every_trial_is_the_uninterrupted_one(tmp_path, gap, method, options):
    dataset, settings = table(200, gap), StudySettings(trials=18, folds=2, **options)
    whole, sittings = run(dataset, settings, Budget(), method)[1], 0
    parts = None
    while parts is None or any(study.cut_short for study in parts):
        known, budget, sittings = len(parts[0].trials) if parts else 0, Budget(), sittings + 1

        def stop(trial, known=known, budget=budget):
            if trial.number >= known:
                budget.stop.request()

        with open_journal(tmp_path / "journal.log") as journal:
            parts = run(dataset, settings, budget, method, journal, stop)[1]
        counts = [len(study.trials) for study in parts]
        assert max(counts) - min(counts) <= 1
    assert sittings > 15
    assert records(parts) == records(whole)


class StopsAtLook(Stop):
    """Each checkpoint, and each turn between two trials, looks at whether it has been stopped."""

    def __init__(self, looks):
        super().__init__()
        self.looks = looks

    @property
    def requested(self):
        self.looks -= 1
        return self.looks < 0


@pytest.mark.parametrize(
    ("gap", "space"), [(0.2, UNIFORM), (1, {"metric_learning": ["none", "weights"]})]
)
def test_a_study_stopped_at_any_checkpoint_resumes_to_the_same_winner(tmp_path, gap, space):
    dataset = table(600 if gap < 1 else 200, gap)
    settings = StudySettings(trials=4, folds=2, n_jobs=1, scoring="log_loss", space=space)
    whole = run(dataset, settings, Budget(stop=(counter := StopsAtLook(10**6))), "holdout")[1]
    provisional = 0
    for looks in range(10**6 - counter.looks):
        with open_journal(path := tmp_path / f"{looks}.log") as journal:
            (part,) = run(dataset, settings, Budget(stop=StopsAtLook(looks)), "holdout", journal)[1]
        provisional += part.trials[-1].provisional
        with open_journal(path) as journal:
            resumed = run(dataset, settings, Budget(), "holdout", journal)[1]
        assert records(resumed) == records(whole)
    assert provisional or gap == 1  # Among weak classes, the range of k doubles.


def test_a_spent_limit_still_gives_the_best_k_a_model_and_an_error():
    dataset, budget = table(8000), Budget(1e-9)
    design, studies = run(dataset, StudySettings(space={"metric_learning": "weights"}), budget)
    (study,), result = (
        studies,
        assess(design, Dependence(design.dataset), studies, studies[0].final_refit(budget), budget),
    )
    assert study.best.value > study.trials[0].value and len(study.trials) == 2
    assert len(study.model(study.final_refit(budget)).members[0].rows) == 8000
    assert len(result.test.rows) == 1000 and list(result.baselines) == [TEXTBOOK]
    assert result.interval[0] < 0.24 < result.interval[1]  # the least possible error
    for words in ("cut short after 2", "a random 1,000 of the 1,600", "No time was left for the"):
        assert any(words in note for note in result.notes)


def test_a_limit_cuts_into_a_trial_and_leaves_time_for_the_rest(monkeypatch):
    ticks = count()
    monkeypatch.setattr(budgets, "monotonic", lambda: next(ticks) / 10)
    budget = Budget(200)
    design, studies = run(table(3000), StudySettings(trials=999, n_jobs=1), budget)
    assess(design, Dependence(design.dataset), studies, studies[0].final_refit(budget), budget)
    assert 2 < len(studies[0].trials) < 50
    assert -1 < budget.left() < 40


def test_work_on_every_thread_is_called_off():
    done = []

    def work(task):
        for _ in range(10**9):
            checkpoint()
            done.append(task)

    assert attempt(lambda: spread(work, range(8), 2), lambda: len(done) > 100) is None
    assert len(done) < 110
    checkpoint()


def test_a_large_table_learns_its_metric_once_from_a_sample():
    settings = StudySettings(trials=1, space={"metric_learning": "weights"}, validation_rows=500)
    study = run_study(table(64_000), settings)
    model = study.model(study.final_refit(Budget()))
    assert model.members[0].embedding is study.fold_embeddings[study.best.candidate.geometry][-1]
    assert len(model.members[0].rows) == 64_000 and model.column_weights[2:].max() < 0.3
    assert "sample of 500 of the 64,000" in " ".join(study.notes())
    assert "learned on a sample of 50,000" in " ".join(study.notes())


def test_a_study_too_large_for_memory_is_refused_before_it_starts():
    settings = StudySettings(
        scoring="roc_auc", validation_rows=10**6, space={"k": range(1, 9000, 2)}
    )
    with pytest.raises(UserError, match=r"needs about [\d,]+\.\d GB of memory, and .* GB is free"):
        Studies.prepare(table(200_000, classes=1000), settings)
