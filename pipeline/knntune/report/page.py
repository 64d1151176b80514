"""Fill the template of the report: one page that needs no other file, no script and no network."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from knntune.datasets.identity import digest
from knntune.report import comparisons
from knntune.tasks.task import Review
from knntune.tuning.assessment import WINNER, Assessment
from knntune.tuning.trials import WHAT_DECIDES, ranked

MOST_COLUMNS = 1000  # Keeps the page small enough to mail.
MOST_WEIGHTS = 15
MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}


class Source(NamedTuple):
    """Where a report comes from. The page names the files, and not their folders."""

    data: str | None
    test: str | None
    run_id: str


def render_page(
    assessment: Assessment,
    review: Review,
    columns: pd.DataFrame,
    plots: Mapping[str, bytes],
    source: Source,
) -> str:
    """`columns` is the table of `columns_table`, and `plots` holds each plot by its file's name."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    study, card = assessment.study, assessment.card
    name, lead = card.lead
    in_percent = lead.unit == "share"
    environment.filters |= {
        "commas": "{:,}".format,
        "lead": lead.spell,
        "cell": (lambda value: f"{100 * value:.1f}") if in_percent else lead.spell,
        "score": card.chosen.spell,
    }
    return environment.get_template("report.html").render(
        dataset=study.dataset,
        digest=digest(assessment.dependence.table),
        summary=study.dataset.summary(),
        card=card,
        lead=lead,
        lead_name=name,
        source=source,
        today=date.today(),
        tuned=WINNER,
        what_decides=WHAT_DECIDES,
        weights=comparisons.weight_ranges(columns)[:MOST_WEIGHTS],
        cell_unit=", in %" * in_percent,
        review=review,
        assessment=assessment,
        study=study,
        plots={name: _data_uri(name, content) for name, content in plots.items()},
        grid=comparisons.score_grid(study),
        effects=comparisons.effects(study),
        ranked=[*ranked(study.trials), *(trial for trial in study.trials if trial.pruned)],
        leaders=comparisons.leaders(study.complete),
        columns=_columns(columns),
    )


def _columns(columns: pd.DataFrame) -> list[tuple[object, ...]]:
    """Those left out come first, as they are what a reader must check, and then the heaviest."""
    ordered = columns.sort_values("weight", ascending=False, na_position="first", kind="stable")
    return list(ordered.head(MOST_COLUMNS).itertuples())


def _data_uri(name: str, content: bytes) -> str:
    return f"data:{MEDIA_TYPES[name.rpartition('.')[2]]};base64,{b64encode(content).decode()}"
