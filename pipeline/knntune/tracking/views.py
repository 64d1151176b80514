"""What the user sees in MLflow's UI: a study's summary, and links that open on its trials.

Left alone, the UI starts in its GenAI mode, folds child runs away and shows no column. A saved
view, which is JSON in a tag of the experiment, mends that. Its format belongs to the UI, so a
test in a real browser holds us to it.
"""

import json
import re
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from knntune.model.candidate import Candidate
from knntune.scores import scorecard
from knntune.tracking.store import DIGEST, NOTE, PRUNED, SCORING, TRIAL, WINNER, trials_filter
from knntune.tuning.assessment import WINNER as TUNED
from knntune.tuning.assessment import Assessment
from knntune.tuning.trials import SELECTION_SCORE, WHAT_DECIDES

_MODE = "workflowType=machine_learning"
_STUDIES = "knntune-studies"  # The key of that view. A view of trials has its study's id.
_NAME, _CREATED = "attributes.`Run Name`", "runDateAndNestInfo"


def links(study: Run, server: str = "") -> dict[str, str]:
    """Each page's address on `server`; with none, they are relative to the UI's own page."""
    runs, run_id = f"{server}#/experiments/{study.info.experiment_id}/runs", study.info.run_id
    trials = f"{runs}?{_MODE}&viewStateShareKey={run_id}"
    return {
        "Trials": trials,
        "Curves": f"{trials}&compareRunsMode=CHART",
        "Report": f"{runs}/{run_id}/artifacts/report.html?{_MODE}",
        "Study": f"{runs}/{run_id}?{_MODE}",
        "Studies": f"{runs}?{_MODE}&viewStateShareKey={_STUDIES}",
    }


def save_views(study: Run, scoring: str) -> None:
    """Store the views behind `links`. The UI also lists them by name, under Views."""
    info = study.info
    name = f"Trials: {info.run_name} ({info.run_id[:6]})"
    _save(study, info.run_id, name, _trials_view(study, scoring))
    widths = {"metrics.`test_error`": 110, f"tags.`{SCORING}`": 150, "metrics.`test_score`": 110}
    widths |= {"params.`k`": 60, "params.`p`": 70, "params.`metric_learning`": 140}
    view = {"searchFilter": f"tags.`{DIGEST}` LIKE '%'"} | _columns(widths, 240)
    _save(study, _STUDIES, "Studies", view)
    if NOTE not in MlflowClient().get_experiment(info.experiment_id).tags:  # Or it is the user's.
        note = f"Views lists all studies, and the trials of each. {WHAT_DECIDES}"
        MlflowClient().set_experiment_tag(info.experiment_id, NOTE, note)


def _save(study: Run, key: str, name: str, view: dict[str, Any]) -> None:
    named = {"name": name, "createdAt": study.info.start_time, "state": json.dumps(view)}
    tag = f"mlflow.sharedViewState.{key}"
    MlflowClient().set_experiment_tag(study.info.experiment_id, tag, json.dumps(named))


def _columns(widths: dict[str, int], name_width: int) -> dict[str, Any]:
    layout = {_NAME: name_width, **widths, _CREATED: 140, "duration": 90}
    return {"selectedColumns": list(widths), "columnOrder": list(layout), "columnWidths": layout}


def _trials_view(study: Run, scoring: str) -> dict[str, Any]:
    """Flat and best first, with the settings, the scores and a chart of each curve."""
    card = scorecard(scoring)
    scores = [*(f"cv_{name}" for name in card.shown), SELECTION_SCORE]
    widths = {f"tags.`{WINNER}`": 75, f"tags.`{TRIAL}`": 60, f"tags.`{PRUNED}`": 75}
    widths |= {"params.`k`": 60, "params.`p`": 70}
    widths |= {f"metrics.`{name}`": max(100, 40 + 7 * len(name)) for name in scores}
    widths |= {f"params.`{name}`": 130 for name in Candidate().params if name not in ("k", "p")}
    curves = card.shown | card.curves
    charts: list[dict[str, object]] = [
        *({"type": "LINE", "metricKey": f"curve/{name}", "lineSmoothness": 0} for name in curves),
        {
            "type": "PARALLEL",
            "selectedParams": [],
            "selectedMetrics": ["k", "inverse_p", scores[0]],
            "showAllRuns": True,
        },
    ]
    return _columns(widths, 200) | {
        "searchFilter": trials_filter(study),
        "orderByKey": f"metrics.`{SELECTION_SCORE}`",
        "orderByAsc": False,
        "compareRunSections": [
            {"uuid": "trials", "name": "Trials (Step is k)", "display": True, "columns": 2}
        ],
        "compareRunCharts": [
            {"uuid": f"chart{number}", "metricSectionId": "trials", **chart}
            for number, chart in enumerate(charts)
        ],
    }


def describe(assessment: Assessment, links: dict[str, str]) -> str:
    """The summary at the top of a study's page, in Markdown. The UI shows only its first lines."""
    study, (score, values, interval) = assessment.study, assessment.columns[0]
    own, low, high = (score.spell(x, 1) for x in (values[TUNED], *interval))
    rivals = ", ".join(f"{name} {score.spell(x, 1)}" for name, x in values.items() if name != TUNED)
    paragraphs = [
        " · ".join(f"[{page}]({link})" for page, link in links.items() if page != "Study"),
        f"**Test {score.title} {own}** (95% interval {low} to {high}). On the same rows: {rivals}.",
        f"**Winner** of {len(study.trials)} trials: {_text(study.best.candidate.describe())}",
        _text(WHAT_DECIDES),
        *([f"**The model** is {_text(study.describe())}"] if study.blend else []),
        *map(_text, (*assessment.decision, *assessment.caveats)),
        *(_text(sentence) for sentence in (*assessment.verdicts, *assessment.notes)),
    ]
    return "\n\n".join(paragraphs)


def _text(sentence: str) -> str:
    """Spell as character references whatever Markdown or HTML could take for markup."""
    markup = r"[^\w ,.%()'=;?+-]|_|(?<=www)\."
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", sentence)
