"""Printing in which users' labels and column names stay text."""

import math
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Column, Table

# A pipe or a log has no width, and rich's guess of 80 would fold most tables.
UNBOUNDED_WIDTH = 120


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width, console.soft_wrap = UNBOUNDED_WIDTH, True
    return console


def plain(value: object) -> str:
    """Text with its control characters spelt out, so that it cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def finite(figure: float) -> float | None:
    """For JSON, which has neither infinity nor the NaN of an undefined score."""
    return figure if math.isfinite(figure) else None


def print_sentences(console: Console, sentences: Iterable[str]) -> None:
    for sentence in sentences:
        console.print(plain(sentence))


def print_lines(console: Console, lines: Iterable[str]) -> None:
    """Links and commands, with no line break that would spoil copying them."""
    console.print("\n".join(map(plain, lines)), soft_wrap=True)


def print_table(
    console: Console, headers: Iterable[str], rows: Iterable[Iterable[object]], words: int = 1
) -> None:
    """The first `words` columns are set to the left, and the rest, for numbers, to the right."""
    columns = [
        Column(plain(header), justify="left" if position < words else "right", overflow="fold")
        for position, header in enumerate(headers)
    ]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*(plain(cell) for cell in row))
    console.print()
    console.print(table, soft_wrap=False)
