"""The end of `knntune irrelevant`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from rich.console import Console

from knntune.cli.terminal import print_table
from knntune.tuning.noise_experiment import TUNED_AT, Decline


def as_json(run_id: str, declines: list[Decline]) -> dict[str, Any]:
    tables = {
        decline.name: {
            "noise_columns": list(range(len(decline.plain))),
            **{name: errors.tolist() for name, errors in decline.over_k.items()},
            "knntune_error": decline.tuned,
            "majority_error": decline.constant,
        }
        for decline in declines
    }
    return {"run_id": run_id, "tables": tables}


def show_declines(console: Console, run_id: str, declines: list[Decline]) -> None:
    for decline in declines:
        rows: dict[str, Iterable[float]] = {
            "plain k-NN, mean over k": decline.over_k["plain_error"][list(TUNED_AT)],
            "plain k-NN, best k": decline.over_k["plain_error_min"][list(TUNED_AT)],
            "knntune": decline.tuned.values(),
            decline.task.constant_rival: [decline.constant] * len(TUNED_AT),
        }
        headers = [
            f"{decline.name}: {decline.error.title} on {decline.tested:,} rows, with noise columns",
            *map(str, TUNED_AT),
        ]
        spell = partial(decline.error.spell, decimals=1)
        print_table(console, headers, ([name, *map(spell, rows[name])] for name in rows))
    console.print(f"\nRun:  {run_id}\nPlot: irrelevant.png, among that run's artifacts in MLflow")
