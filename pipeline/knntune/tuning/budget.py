"""What a run can afford: its time, the rows that its trials use, and its memory.

Trials, refits, test rows and baselines can each be cut short, and run `within` a share of the time.
What cannot, such as saving the model, has its time kept back. A budget never changes: whoever keeps
time back gets a smaller one.

Samples and memory are told from the table's shape and read no clock, so the same settings give the
same study on any machine. The constants are rough, and were read off `benchmarks/large.py`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import mean
from time import monotonic

from knntune.datasets.dataset import Dataset
from knntune.evaluation.baselines import baseline_seconds
from knntune.evaluation.design import Design
from knntune.evaluation.sampling import Sample
from knntune.halting import Result, Stop, attempt
from knntune.learners import LEARNERS
from knntune.learners.features import count_features
from knntune.learners.lineage import MOST_LEARNED, MOST_SCALED
from knntune.memory import require_memory
from knntune.neighbors.costs import INTEGER_POWERS, Costs
from knntune.scores.score import Score
from knntune.threads import count_threads
from knntune.tuning.space import Scope
from knntune.tuning.study_settings import StudySettings

GRACE = 4.0  # After a stop, the work that can be cut short gets this many seconds.
# Shares of the spare time: to choose a blend; to refit the model that ships, whose test needs the
# rest; to refit each model of a test; and to see what shuffled folds would have claimed.
BLENDING, FINAL_REFIT, TEST_REFIT, SHUFFLED_FOLDS = 0.4, 0.5, 0.3, 0.1
# Shares of a limit: the most that is kept for the refits and the test rows, for a blend, and for
# the baselines, which are left out if they would need more.
_MOST_WANTED, _MOST_FOR_BLEND, _MOST_FOR_BASELINES = 0.15, 0.1, 0.2
# The report, the last of the logging and the exit: seconds in all, and for each row.
_CLOSING_SECONDS, _CLOSING_SECONDS_PER_ROW = 1.5, 1e-6
_BLENDED_SEARCHES = 3  # To choose a blend and index its members costs as much as so many trials.
_SECONDS_PER_CELL = 5e-8  # To embed and index a cell of the table, or save it in a model.
# To compare the models on one estimate of a test row and write it out, and to rank it.
_ESTIMATE_SECONDS, _RANKING_SECONDS = 1.5e-6, 1.1e-5

# A trial scores this many rows, or as many as this many cycles search if that is more.
_USUAL_ROWS, _USUAL_CYCLES = 25_000, 5e9
# Learning a metric costs each fold the same, however few rows it scores. So past this many rows a
# trial takes this share of the folds, and scores so many rows, or this share of them if more.
_PLENTY_ROWS, _SHARE_OF_FOLDS, _SCORED_OF_PLENTY, _SHARE_OF_ROWS = 15_000, 0.6, 10_000, 0.2
# Under a limit, a trial gets this many cycles for each second of it, so that about sixteen fit on
# two cores; but it scores no fewer rows than these.
_CYCLES_PER_SECOND, _FEWEST_ROWS = 6e7, 1000
# Under a limit, rows x rows x (features + overhead) that a metric learns from, for each second of
# it; but no fewer rows than these, as its batches get no smaller.
_PAIRS_PER_SECOND, _PAIR_OVERHEAD, _FEWEST_LEARNED = 2e9, 50, 6000
# To count one row's vote at one k, and to rank it for one class.
_VOTE_CYCLES, _RANKING_CYCLES = 40, 200
_CALL_CYCLES = 5000  # Of a metric that is a Python function.
_MODEL_BYTES = 20e6
_LIBRARY_BYTES = 200e6  # Of code that is loaded after the study has begun.


@dataclass(frozen=True)
class Budget:
    limit: float | None = None
    stop: Stop = field(default_factory=Stop)  # It ends the trials, and hurries the rest.
    started: float = field(default_factory=lambda: monotonic())
    closing: float = 0.0  # Seconds kept back for what comes last, even after a stop.
    kept: float = 0.0  # And for other work that has been promised.

    def left(self) -> float:
        end = self.started + (self.limit or math.inf)
        return min(end, self.stop.at + GRACE + self.closing) - monotonic()

    def spare(self) -> float:
        return self.left() - self.closing - self.kept

    def keeping(self, seconds: float) -> "Budget":
        return replace(self, kept=self.kept + seconds)

    def with_report(self, rows: int) -> "Budget":
        return replace(self, closing=_CLOSING_SECONDS + _CLOSING_SECONDS_PER_ROW * rows)

    def after_testing(self, estimates: int, score: Score) -> "Budget":
        """With the time kept back that it will take to judge so many estimates."""
        return self.keeping(estimates * (_ESTIMATE_SECONDS + _RANKING_SECONDS * score.ranks_rows))

    def for_baselines(self, design: Design) -> float:
        """Their seconds; 0 if they are not wanted, or would take too much of the time."""
        dataset, sizes = design.dataset, [len(training) for training, _ in design.splits]
        seconds = baseline_seconds(sizes, dataset.values.shape[1], dataset.task.width)
        affordable = seconds <= _MOST_FOR_BASELINES * (self.limit or math.inf)
        return seconds * (design.baselines and affordable)

    def within(
        self, share: float, work: Callable[[], Result], since: float | None = None
    ) -> Result | None:
        """The work's result, or None if it needed more than this share of the spare time.

        Work that comes in parts gives each of them the moment `since` which the first began.
        """
        start = self.now() if since is None else since

        def is_due() -> bool:
            spent = monotonic() - start
            return spent > share * (spent + self.spare())

        return attempt(work, is_due)

    @staticmethod
    def now() -> float:
        return monotonic()


@dataclass(frozen=True)
class Reserve:
    """The time that must be left when the trials end."""

    budget: Budget
    design: Design | None
    needed: float  # For what cannot be cut short,
    wanted: float  # and for what can.

    @classmethod
    def of(cls, budget: Budget, dataset: Dataset, design: Design | None) -> "Reserve":
        cells = len(dataset) * count_features(dataset, learned=False)
        # The model that ships, and for each test the winner and the textbook setting.
        needed = _SECONDS_PER_CELL * cells * (1 + 2 * len(design.splits) if design else 1)
        needed += budget.for_baselines(design) if design else 0
        return cls(budget, design, needed, _MOST_WANTED * (budget.limit or 0))

    def judged_by(
        self, seconds: list[float], scored: int, relearns: bool, learners: int
    ) -> "Reserve":
        """A smaller one, if trials of these seconds, each scoring so many rows, allow it.

        A blend costs a search for each of the `learners` that they have tried.
        """
        tests, tested = (len(self.design.splits), self.design.to_test) if self.design else (0, 0)
        refits = relearns * (1 + tests) * max(seconds) / 2
        searches = mean(seconds) * (
            min(learners, _BLENDED_SEARCHES) * (1 + tests / 2) + 2 * tested / scored
        )
        most = (_MOST_WANTED + _MOST_FOR_BLEND * (learners > 1)) * (self.budget.limit or 0)
        return replace(self, wanted=min(most, refits + searches))

    def is_reached(self) -> bool:
        return self.budget.stop.requested or self.budget.spare() < self.needed + self.wanted

    def is_spent(self) -> bool:
        """Whether only the time for what cannot be cut short is left."""
        return self.budget.spare() < self.needed


def choose_sample(
    dataset: Dataset,
    settings: StudySettings,
    scope: Scope,
    references: int,
    offered: int,
    n_studies: int,
) -> Sample:
    """For folds that train on so many `references`, in one of `n_studies` that share the time."""
    seconds, score = (settings.time_limit or math.inf) / n_studies, settings.scorecard.chosen
    query = _query_cycles(dataset, score, scope, references)
    usual = usual_sample(offered, settings, scope.learns)
    scored = min(
        usual.scored if usual.folds else max(usual.scored, _USUAL_CYCLES / query),
        max(_FEWEST_ROWS, seconds * _CYCLES_PER_SECOND / query),
    )
    width = count_features(dataset, learned=True) + _PAIR_OVERHEAD
    affordable = math.sqrt(seconds * _PAIRS_PER_SECOND / width)
    learned = _rounded(min(MOST_LEARNED, max(_FEWEST_LEARNED, affordable)))
    if settings.validation_rows:
        return Sample(settings.validation_rows, learned)
    return Sample(_rounded(scored), learned, usual.folds if scored == usual.scored else None)


def usual_sample(offered: int, settings: StudySettings, learns: bool) -> Sample:
    """Of so many validation rows. A score that may rest on a rare class has no plenty of them."""
    score = settings.scorecard.chosen
    if offered < _PLENTY_ROWS or not learns or score.needs_rule or score.ranks_rows:
        return Sample(_USUAL_ROWS)
    scored = min(max(_SCORED_OF_PLENTY, _SHARE_OF_ROWS * offered), _USUAL_ROWS)
    return Sample(scored, folds=max(3, round(_SHARE_OF_FOLDS * settings.folds)))


def _query_cycles(dataset: Dataset, score: Score, scope: Scope, references: int) -> float:
    """To search one row at the first geometry, and to score its votes."""
    p, metric = scope.geometries[0].p, scope.geometries[0].metric
    if not isinstance(metric, str):
        return references * _CALL_CYCLES
    costs = Costs(references, count_features(dataset, learned=False), p)
    vote = _VOTE_CYCLES + score.ranks_rows * _RANKING_CYCLES * dataset.task.width
    votes = len(scope.ks) * len(scope.votes)
    return costs.scan(p in INTEGER_POWERS) + costs.settle(scope.ks[-1]) + votes * vote


def _rounded(rows: float) -> int:
    return int(float(f"{rows:.2g}"))


def check_memory(
    dataset: Dataset, settings: StudySettings, scope: Scope, scored: list[int], tested: int
) -> None:
    """`scored` has the rows that each fold of each study scores.

    The estimate assumes that no column turns out to be useless, so it is often twice the real peak.
    """
    (rows, columns), classes = dataset.values.shape, dataset.task.width
    plain = count_features(dataset, learned=False)
    offered = count_features(dataset, scope.learns)
    learners = filter(None, (LEARNERS.get(g.metric_learning) for g in scope.geometries))
    # Points with a metric of their own stay side by side, one set for each fold.
    widths = (each.most_dimensions * (settings.folds if each.metric else 1) for each in learners)
    widest = max([offered, *widths])

    kept: float = len(scored) * (8 * rows + 16 * columns * min(rows, 128))  # Positions and knots.
    scaling = 32 * columns * min(rows, MOST_SCALED)
    learning = 24 * offered * min(rows, MOST_LEARNED) * scope.learns
    fitting = min(count_threads(settings.n_jobs), settings.folds) * max(scaling, learning)
    # Each fold keeps its training cells of the wide columns, and a linear model of each.
    held = sum(getattr(each, "nnz", 0) * 8 or each.size * 4 for each in dataset.blocks.values())
    kept += len(scored) * (held * min(1, MOST_LEARNED / rows) + _MODEL_BYTES * len(dataset.blocks))
    members = min(settings.max_members, len({g.metric_learning for g in scope.geometries}))
    model = rows * (
        8 * columns + members * (10 * widest + 40)
    )  # Its rows, points, screen and targets.
    test = model + rows * 10 * plain + 80 * tested * classes if tested else 0
    ranking, remedy = 0, "Tune on fewer rows or columns."
    if (score := settings.scorecard.chosen).ranks_rows:
        longest = max(len(scope.ks_for(geometry)) for geometry in scope.geometries)
        ks = max(longest, len(scope.allowed[: 2 * len(scope.ks)]))  # The range often doubles.
        ranking = 8 * max(scored) * ks * classes * (len(scope.votes) + 1)
        remedy = f"Tune on fewer rows or columns, or for another score than {score.title}."
    require_memory(
        _LIBRARY_BYTES + kept + max(fitting, model + ranking, test),
        f"A study of {rows:,} rows and {columns:,} columns",
        remedy,
    )
