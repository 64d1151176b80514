"""The `knntune` command: arguments in; progress, messages and an exit status out."""

import atexit
import gc
import logging
import os
import shlex
import shutil
import sys
from collections.abc import Sequence

from knntune.cli.commands import app
from knntune.cli.signals import unwinding
from knntune.cli.terminal import plain
from knntune.errors import UserError, exhaustion

# MLflow reads these when it is imported, which the commands put off. The user's own values win.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would spoil --json
    # MLflow would give a server that has gone minutes. A study tries again by itself.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
# These would print a traceback before each failure that we explain.
NOISY_LOGGERS = ("mlflow.store.db.utils", "distributed.client", "distributed.batched", "asyncio")
# Python looks for cycles after so many new objects. Its own 700 cost a fifth of the imports' time.
YOUNG_OBJECTS = 200_000


def main(arguments: Sequence[str] | None = None, launcher: Sequence[str] | None = None) -> None:
    """`launcher` starts this program where `knntune` is not on PATH; next steps are spelt so."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # Or the exit spends a second on freeing each library's objects.
    for name, value in MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    for name in NOISY_LOGGERS:
        logging.getLogger(name).addFilter(lambda record: not record.exc_info)
    program = "knntune" if shutil.which("knntune") else shlex.join(launcher or sys.argv[:1])
    try:
        with unwinding():
            app(arguments, prog_name=program)
    except Exception as error:
        if not (mistake := error if isinstance(error, UserError) else exhaustion(error)):
            raise
        print(f"Error: {plain(mistake)}", file=sys.stderr)
        sys.exit(2)
