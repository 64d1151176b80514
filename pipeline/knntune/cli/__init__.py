"""The `knntune` command: arguments in; progress, messages and an exit status out."""

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence

from knntune.cli.commands import app
from knntune.cli.terminal import plain
from knntune.errors import UserError

# MLflow reads these when it is imported, which the commands put off. The user's own values win.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would spoil --json
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",  # give a silent server half a minute, not four
}


def main(arguments: Sequence[str] | None = None, launcher: Sequence[str] | None = None) -> None:
    """`launcher` starts this program where `knntune` is not on PATH; next steps are spelt so."""
    for name, value in MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    # Unwind as for Ctrl-C, so that runs are ended and half-written files are removed.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
            signal.signal(signal.Signals[name], signal.default_int_handler)
    program = "knntune" if shutil.which("knntune") else shlex.join(launcher or sys.argv[:1])
    try:
        app(arguments, prog_name=program)
    except UserError as error:
        print(f"Error: {plain(error)}", file=sys.stderr)
        sys.exit(2)
