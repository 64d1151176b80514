"""Run studies until they are done or their time is up.

Nested folds need several studies. They take turns, a trial each, so whenever they are cut short
those that are tested are at most a trial behind the one that ships.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.evaluation.design import Design
from knntune.evaluation.splits import Rows, Split, make_folds
from knntune.tuning.budget import Budget, Reserve, check_memory
from knntune.tuning.cluster import Cluster
from knntune.tuning.journal import Journal
from knntune.tuning.result import StudyResult
from knntune.tuning.study import Study
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Trial


@dataclass(frozen=True)
class Studies:
    """Ready to run. The first is the one whose winner ships."""

    dataset: Dataset
    design: Design | None  # The test that follows, if any.
    members: list[Study]

    @classmethod
    def prepare(
        cls,
        dataset: Dataset,
        settings: StudySettings,
        design: Design | None = None,
        journal: Journal | None = None,
        folds: Sequence[Split] | None = None,
        relate: Callable[[Dataset], Dataset] = lambda part: part,
    ) -> "Studies":
        """One study for each of the design's tunings, or else one of all rows.

        Each makes its own folds, unless `folds` are given, of its rows as `relate` returns them.
        """
        tunings = design.tunings if design else [np.arange(len(dataset))]
        journal, settings = journal or Journal(), settings.for_task(dataset.task)

        def study(number: int, rows: Rows) -> Study:
            own = folds or make_folds(relate(dataset.take(rows)), settings.folds, settings.seed)
            splits = [(rows[train], rows[valid]) for train, valid in own]
            return Study(
                dataset, rows, settings, journal, number, len(tunings), splits, bool(folds)
            )

        members = [study(number, rows) for number, rows in enumerate(tunings)]
        scored = [count for member in members for count in member.scored]
        check_memory(dataset, settings, members[0].scope, scored, design.to_test if design else 0)
        return cls(dataset, design, members)

    def run(
        self,
        budget: Budget,
        cluster: Cluster | None = None,
        on_trial: Callable[[Trial], None] = lambda _: None,
    ) -> list[StudyResult]:
        """`on_trial` hears of each trial of the first study, those of earlier runs too."""
        studies, heard = self.members, 0
        evaluators = [study.evaluator for study in studies]
        scorers = cluster.take_over(evaluators) if cluster else evaluators
        reserve = Reserve.of(budget, self.dataset, self.design)
        for study, scorer in zip(studies, scorers, strict=True):
            study.begin(scorer, reserve.is_reached)

        def is_late(study: Study) -> bool:
            """A tested study may overstay to catch up with the one that ships."""
            if study.is_provisional:
                return True
            behind = len(study.trials) < len(studies[0].trials)
            return reserve.is_spent() if behind else reserve.is_reached()

        while True:
            for trial in studies[0].trials[heard:]:
                on_trial(trial)
                heard += 1
            if heard and not cluster:  # A cluster's trials say nothing of this machine's pace.
                seconds = [trial.seconds for trial in studies[0].trials]
                learners = len({trial.candidate.metric_learning for trial in studies[0].trials})
                reserve = reserve.judged_by(
                    seconds, sum(studies[0].scored), studies[0].relearns, learners
                )
            waiting = [s for s in studies if not s.done and not (s.has_winner and is_late(s))]
            if not waiting:
                return [
                    s.result(budget.keeping(reserve.needed), 1 / (len(studies) - i))
                    for i, s in enumerate(studies)
                ]
            study = min(waiting, key=lambda study: len(study.trials))
            study.advance(partial(is_late, study))


def run_study(dataset: Dataset, settings: StudySettings) -> StudyResult:
    """Tune on all of `dataset`, in this process and in memory."""
    budget = Budget(settings.time_limit)
    return Studies.prepare(dataset, settings).run(budget)[0]
