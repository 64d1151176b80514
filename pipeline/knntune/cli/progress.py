"""Progress on standard error: a live bar in a terminal, and plain lines in a log."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from knntune.cli.reading import show_table
from knntune.cli.terminal import make_console, plain, print_lines
from knntune.datasets.dataset import Dataset
from knntune.halting import Stop
from knntune.neighbors.compiling import on_compile

if TYPE_CHECKING:
    from knntune.scores.score import Score
    from knntune.tuning.study_settings import StudySettings
    from knntune.tuning.trials import Trial

COMPILING = "Compiling the search for this machine. Each part is compiled once, when first used."
MOST_COLUMNS = 20  # listed one by one at the start of a study
LOG_SECONDS = 30  # between two lines on the study's progress, where there is no bar


@contextmanager
def progress_bar(text: str, live: bool = True, stop: Stop | None = None) -> Iterator[Bar]:
    console = make_console(stderr=True)
    has_widgets = console.is_jupyter and bool(find_spec("ipywidgets"))
    progress = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(overflow="ellipsis")),
        BarColumn(10),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (live and (console.is_terminal or has_widgets)),
    )
    with progress, on_compile(lambda: console.print(COMPILING)):
        yield Bar(progress, text, stop or Stop())


class Standing:
    """The best so far and the time left. As text, it is up to date whenever it is drawn."""

    def __init__(
        self, settings: StudySettings, stop: Stop, seconds_left: Callable[[], float]
    ) -> None:
        self.best: Trial | None = None
        self.tuning = True
        self._card, self._most_trials = settings.scorecard, settings.trials
        self._stop, self._seconds_left = stop, seconds_left
        self._seconds: list[float] = []
        self._latest = monotonic()

    def add(self, trial: Trial) -> None:
        if self.best is None or (trial.value > self.best.value and not trial.pruned):
            self.best = trial
        # Outer folds take their turns in between, and a resumed trial takes no time now.
        self._seconds.append(max(trial.seconds, monotonic() - self._latest))
        self._latest = monotonic()

    def describe(self, trial: Trial) -> str:
        """The study's score, its error if that is another, and what decides among equals."""
        card = self._card
        scores = card.shown | ({} if card.smooth is card.error else {card.smooth.name: card.smooth})
        spelt = "  ".join(_spell(trial, *each) for each in scores.items())
        return f"  trial {trial.number:>3}  {spelt}  {trial.candidate.describe()}"

    def __str__(self) -> str:
        parts = [f"best {_spell(self.best, *self._card.lead)}"] if self.best else []
        if self._stop.requested:
            parts.append("stopping")
        elif self._seconds_left() < inf:
            parts.append(f"{_clock(self._seconds_left())} left at most")
        elif self._seconds and self.tuning:
            # The first two trials share a search, and a slow one counts while it runs.
            spent = sum(self._seconds) + monotonic() - self._latest
            pace = spent / max(1, len(self._seconds) - 1)
            parts.append(f"about {_clock(pace * (self._most_trials - len(self._seconds)))} left")
        return ", ".join(parts)


class Bar:
    def __init__(self, progress: Progress, text: str, stop: Stop) -> None:
        self._progress, self._stop = progress, stop
        self._task = progress.add_task(text, total=None, detail="")
        self._rows = 0
        self._standing: Standing | None = None
        self._logged = -inf

    @property
    def has_winner(self) -> bool:
        return bool(self._standing and self._standing.best)

    def on_rows(self, count: int) -> None:
        self._rows += count
        self._progress.update(self._task, detail=f"{self._rows:,} rows")

    def on_table(self, dataset: Dataset) -> None:
        show_table(self._progress.console, dataset, len(dataset.schema.columns) <= MOST_COLUMNS)

    def on_run(
        self, run_id: str, settings: StudySettings, seconds_left: Callable[[], float]
    ) -> None:
        self._say(f"Run {run_id}. If it is cut off, go on with --resume {run_id}")
        self._standing = Standing(settings, self._stop, seconds_left)
        # The last step is all that follows the trials.
        self._progress.update(self._task, total=settings.trials + 1, detail=self._standing)

    def on_stage(self, text: str) -> None:
        if self._standing:
            self._standing.tuning = self._standing.best is None
        self._progress.update(self._task, description=plain(text))
        if self._progress.disable:
            self._say(text)

    def on_trial(self, trial: Trial) -> None:
        """Print each trial that takes the lead."""
        assert self._standing is not None
        self._standing.add(trial)
        if trial is self._standing.best:
            self._say(self._standing.describe(trial))
        if self._progress.disable and monotonic() - self._logged > LOG_SECONDS:
            self._logged = monotonic()
            self._say(f"  after trial {trial.number}: {self._standing}")
        self._progress.update(self._task, advance=1)

    def _say(self, line: str) -> None:
        print_lines(self._progress.console, [line])


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(max(0, seconds)))


def _spell(trial: Trial, name: str, score: Score) -> str:
    value = trial.metrics[f"cv_{name}"]
    return f"cv_{name} {score.spell(value) if score.unit == 'target' else f'{value:.4f}'}"
