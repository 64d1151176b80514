"""How finished models did on a labelled file."""

from typing import Any

from rich.console import Console

from knntune.cli.terminal import finite, print_sentences, print_table
from knntune.evaluation.contest import Contest


def as_json(contest: Contest) -> dict[str, Any]:
    return {
        "rows": contest.rows,
        "seen_rows": contest.seen_rows,
        "scoring": contest.card.chosen.name,
        "models": [
            {
                "model": entry.name,
                "score": finite(entry.score),
                "score_interval": list(map(finite, entry.score_interval)),
                "error": entry.error,
                "error_interval": list(map(finite, entry.error_interval)),
                "far_share": entry.drift.far_share,
                "far_columns": entry.drift.columns,
                "notes": entry.remarks,
            }
            for entry in contest.entries
        ],
        "winner": None if contest.winner is None else contest.entries[contest.winner].name,
        "verdicts": contest.verdicts,
        "notes": contest.notes,
    }


def show_contest(console: Console, contest: Contest) -> None:
    for entry in contest.entries:
        print_sentences(console, [f"{entry.name}: {' '.join(entry.remarks)}"] * bool(entry.remarks))
    score, error = contest.card.chosen, contest.card.error
    headers = [f"On {contest.rows:,} rows", score.heading, "95% interval", error.heading]
    rows = [
        [
            e.name,
            score.spell(e.score),
            " to ".join(map(score.spell, e.score_interval)),
            error.spell(e.error),
        ]
        for e in contest.entries
    ]
    shown = len(headers) - (score is error)
    print_table(console, headers[:shown], (row[:shown] for row in rows))
    console.print()
    print_sentences(console, [*contest.notes, *contest.verdicts])
