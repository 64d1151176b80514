"""MLproject's way in: `python pipeline CALLER COMMAND ...` runs this checkout, uninstalled.

`mlflow run` starts us in the project's folder, and passes every declared parameter, given or not,
as one piece of text. This turns that into an ordinary command line in the caller's folder.
"""

import csv
import os
import subprocess
import sys
from pathlib import Path

from knntune.cli import main
from knntune.cli.signals import INTERRUPTED


def translate(argument: str) -> list[str]:
    name, _, value = argument.partition("=")
    # On Windows, MLflow quotes an empty parameter as "" and no shell takes the quotes off.
    if argument in ("", '""') or (
        name.startswith("--") and "=" in argument and value in ("", '""')
    ):
        return []
    if (prefix := {"--drop": "--drop=", "--models": ""}.get(name)) is not None:
        return [prefix + each for each in next(csv.reader([value], skipinitialspace=True))]
    if name == "--json":
        return {"true": ["--json"], "false": []}.get(value.lower(), [argument])
    return [argument]


if __name__ == "__main__":
    _, caller, *arguments = sys.argv
    launcher = [sys.executable, str(Path(__file__).resolve().parent), "."]
    os.chdir(caller)
    try:
        main([part for argument in arguments for part in translate(argument)], launcher)
    except SystemExit as stopped:
        # The signal may have killed `mlflow run` outright, before a study took over its run. It may
        # also have left MLflow half imported here, so a new process ends that run.
        if stopped.code == INTERRUPTED and "MLFLOW_RUN_ID" in os.environ:
            script = "import mlflow; mlflow.start_run(); mlflow.end_run('KILLED')"
            subprocess.run([sys.executable, "-P", "-c", script], check=False)
        raise
