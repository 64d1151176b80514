"""Show how a table was read."""

from collections import defaultdict

from rich.console import Console

from knntune.cli.terminal import print_sentences, print_table
from knntune.datasets.dataset import Dataset
from knntune.errors import some_of
from knntune.tables.schema import Column

MOST_NAMES = 6  # of the columns that share a line


def _note(column: Column) -> str:
    return "; ".join(filter(None, [column.note, column.quotes]))


def show_table(console: Console, dataset: Dataset, every_column: bool) -> None:
    """One line for each column or, to be brief, for each way in which columns were read."""
    summary, columns, task = dataset.summary(), dataset.schema.columns, dataset.task
    print_sentences(
        console,
        [
            f"{len(dataset):,} rows; {len(dataset.schema.names):,} of {len(columns):,} columns "
            f"used; {summary['missing']:,} blank cells.",
            f"Label {dataset.target!r}, for {task.name}, has {task.describe(dataset.targets)}.",
            *dataset.notes,
        ],
    )
    if every_column:
        rows = [(column.name, column.kind, _note(column)) for column in columns]
    else:
        alike = defaultdict(list)
        for column in columns:
            alike[column.kind, _note(column)].append(column.name)
        rows = [(some_of(names, MOST_NAMES), *reading) for reading, names in alike.items()]
    print_table(console, ["Column", "Read as", "Note"], rows, words=3)
    console.print()
