"""Score finished models on a labelled file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from knntune.datasets.loading import load_like
from knntune.errors import UserError
from knntune.evaluation.contest import Contest, hold_contest
from knntune.model.fitted import Model
from knntune.tables.cells import folded
from knntune.workflow.models import settings_for
from knntune.workflow.settings import Settings


def evaluate(data: Path, models: Sequence[tuple[str, Model]], given: Settings) -> Contest:
    """The first model's scoring, positive class and sample weights hold for all."""
    first_name, first = models[0]
    lead = settings_for(first, data, given)
    entrants = []
    for name, model in models:
        own = settings_for(model, data, given).table.model_copy(
            update={"weight": lead.table.weight}
        )
        if (own.task, folded(own.target)) != (lead.table.task, folded(lead.table.target)):
            raise UserError(
                f"{first_name} is a {lead.table.task} of {lead.table.target!r}, and {name} a "
                f"{own.task} of {own.target!r}. Compare models of one label."
            )
        table = load_like(data, model.schema, model.task, str(own.target), own)
        goal = model.task.goal._replace(positive=lead.study.positive)
        if goal != model.task.goal:  # Its floor was for another class.
            goal = goal._replace(min_precision=None, min_recall=None)
        entrants.append((name, model, replace(table, task=table.task.with_goal(goal))))
    return hold_contest(entrants, lead.study.for_task(entrants[0][2].task).scorecard)
