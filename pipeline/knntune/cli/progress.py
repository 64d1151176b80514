"""Progress on standard error: a live bar in a terminal, and plain lines in a log."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import TYPE_CHECKING

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from knntune.cli.reading import show_table
from knntune.cli.terminal import make_console, plain
from knntune.neighbors.compiling import on_compile
from knntune.tables.dataset import Dataset

if TYPE_CHECKING:
    from knntune.tuning.study import Trial

COMPILING = "Compiling the search for this machine, once. Later runs start faster."
MOST_COLUMNS = 20  # listed one by one at the start of a study


@contextmanager
def progress_bar(text: str, live: bool = True, trials: int = 0) -> Iterator[Bar]:
    console = make_console(stderr=True)
    progress = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (live and console.is_terminal),
    )
    with progress, on_compile(lambda: console.print(COMPILING)):
        yield Bar(progress, text, trials)


class Bar:
    def __init__(self, progress: Progress, text: str, trials: int) -> None:
        self._progress = progress
        self._steps = trials + 1  # the last is all that follows the study
        self._task = progress.add_task(text, total=None, detail="")
        self._rows = 0
        self._best_score = -inf

    def on_rows(self, count: int) -> None:
        self._rows += count
        self._progress.update(self._task, detail=f"{self._rows:,} rows")

    def on_table(self, dataset: Dataset) -> None:
        show_table(self._progress.console, dataset, len(dataset.schema.columns) <= MOST_COLUMNS)

    def on_stage(self, text: str) -> None:
        self._progress.update(self._task, description=plain(text))
        if self._progress.disable:
            self._progress.console.print(plain(text))

    def on_trial(self, trial: Trial) -> None:
        """Print each trial that takes the lead."""
        if (score := trial.metrics["selection_score"]) > self._best_score:
            self._best_score = score
            scores = "  ".join(
                f"{name} {value:.4f}"
                for name, value in trial.metrics.items()
                if name.startswith("cv_") and name != "cv_accuracy"
            )
            self._progress.console.print(
                f"  trial {trial.number:>3}  {scores}  {trial.candidate.describe()}"
            )
        self._progress.update(self._task, total=self._steps, advance=1)
