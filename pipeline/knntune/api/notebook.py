"""`knntune tune` as a function, for a notebook."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from time import monotonic
from types import SimpleNamespace
from typing import Any

from knntune.api.self_tuning import load
from knntune.cli.progress import progress_bar
from knntune.cli.signals import winding_up
from knntune.cli.summary import as_json
from knntune.errors import UserError, suggest
from knntune.halting import Stop
from knntune.tables.frames import is_frame, to_pandas
from knntune.tracking.runs import without_autologging
from knntune.workflow import tune as workflow
from knntune.workflow.head_start import head_start
from knntune.workflow.jobs import Request
from knntune.workflow.settings import Settings, load_settings


class Result(SimpleNamespace):
    """The keys of `knntune tune --json`, the fitted `model`, and the `report` as HTML."""

    def __repr__(self) -> str:
        return f"<Study {self.run_id}: {self.scoring} {self.test_score} on the test rows>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its style and the notebook's stay apart."""
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(self.report)}"></iframe>'


def tune(
    table: Any = None,
    target: str | None = None,
    *,
    test: Any = None,
    config: str | Path | None = None,
    space: dict[str, Any] | None = None,
    resume: str | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Result:
    """Search for the best k-NN model of a frame or a file, test it, and log it all to MLflow.

    The options are those of the command and of its settings file, such as `trials=30`,
    `scoring="f1"` or `drop=["notes"]`. Inside an active MLflow run, the study nests under it. An
    interrupt ends the study with the best model so far.
    """
    started, stop = monotonic(), Stop()
    sections = _by_section(options | {"target": target})
    settings = load_settings(Path(config) if config else None, **sections | {"space": space or {}})
    request = Request(
        _table(table), _table(test), settings, resume, scheduler, Path(out) if out else None
    )
    with (
        head_start() as second,
        _logging_as_found(),
        without_autologging(),
        progress_bar("Starting", stop=stop) as bar,
        winding_up(stop, lambda: bar.has_winner),
    ):
        outcome = workflow.tune(request, bar, stop, started, second)
    if outcome.refusal:
        raise outcome.refusal
    model = load(outcome.out or outcome.model_uri)
    return Result(**as_json(outcome), model=model, report=outcome.report)


def _table(given: Any) -> Any:
    if isinstance(given, str | Path):
        return Path(given)
    if given is not None and not is_frame(given):
        raise UserError(f"A table is a frame or a path, not {type(given).__name__}. Make it one.")
    return to_pandas(given)


def _by_section(options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    sections = {name: keys for name, keys in Settings().sections().items() if name != "space"}
    known = [key for keys in sections.values() for key in keys]
    if unknown := [name for name in options if name not in known]:
        raise UserError(f"Unknown option {unknown[0]!r}. {suggest(unknown[0], known)}")
    return {
        name: {key: options[key] for key in keys if key in options}
        for name, keys in sections.items()
    }


@contextmanager
def _logging_as_found() -> Iterator[None]:
    """MLflow may configure the root logger as it makes a new store."""
    root = logging.getLogger()
    level, handlers = root.level, root.handlers[:]
    try:
        yield
    finally:
        root.setLevel(level)
        root.handlers[:] = handlers
