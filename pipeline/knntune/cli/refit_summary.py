"""The end of `knntune refit`."""

import shlex
from pathlib import Path

from rich.console import Console

from knntune.cli.terminal import print_lines, print_sentences
from knntune.workflow.refit import Refitted


def show_refit(console: Console, done: Refitted, out: Path, program: str) -> None:
    (name, score), folder = done.card.lead, shlex.quote(str(out))
    figure = score.spell(done.scores[f"cv_{name}"])
    print_sentences(
        console,
        [
            f"Wrote {out}: {done.model.describe()}.",
            *done.replaced,
            *done.model.task.describe_rule(),
            f"Its {score.title} on the folds is {figure}. {done.split}",
            "It holds the training rows: share it as you would the table.",
        ],
    )
    print_lines(
        console,
        [
            f"Run:      {done.run_id}",
            f"Model:    {done.model_uri}",
            f"Test:     {program} evaluate LATER_ROWS.csv {folder} OLD_MODEL",
        ],
    )
