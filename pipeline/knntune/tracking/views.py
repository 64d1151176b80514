"""What the user sees in MLflow's UI: a study's summary, and links that open on its trials.

Left alone, the UI starts in its GenAI mode, folds child runs away and shows no column. A saved
view, which is JSON in a tag of the experiment, mends that. Its format belongs to the UI, so a
test in a real browser holds us to it.
"""

import json
import re

from mlflow import MlflowClient
from mlflow.entities import Run

from knntune.model.candidate import Candidate
from knntune.scores import scorecard
from knntune.tracking.store import TRIAL, WINNER, trials_filter
from knntune.tuning.assessment import Assessment
from knntune.tuning.trials import SELECTION_SCORE

_MODE = "workflowType=machine_learning"


def links(study: Run, server: str = "") -> dict[str, str]:
    """Each page's address on `server`; with none, they are relative to the UI's own page."""
    runs, run_id = f"{server}#/experiments/{study.info.experiment_id}/runs", study.info.run_id
    trials = f"{runs}?{_MODE}&viewStateShareKey={run_id}"
    return {
        "Trials": trials,
        "Curves": f"{trials}&compareRunsMode=CHART",
        "Report": f"{runs}/{run_id}/artifacts/report.html?{_MODE}",
        "Study": f"{runs}/{run_id}?{_MODE}",
    }


def save_view(study: Run, scoring: str) -> None:
    """Store the view behind `links`: flat, best first, with settings, scores and three charts."""
    widths = {"params.`k`": 60, "params.`p`": 70}
    widths |= {f"metrics.`{name}`": 135 for name in ("cv_error", f"cv_{scoring}", SELECTION_SCORE)}
    widths |= {f"params.`{name}`": 130 for name in Candidate().params if name not in ("k", "p")}
    widths |= {f"tags.`{name}`": 80 for name in (TRIAL, WINNER)}
    layout = {"attributes.`Run Name`": 320, "runDateAndNestInfo": 140, **widths, "duration": 90}
    curves = "error", scorecard(scoring).fit.name
    charts: list[dict[str, object]] = [
        *({"type": "LINE", "metricKey": f"curve/{name}", "lineSmoothness": 0} for name in curves),
        {
            "type": "PARALLEL",
            "selectedParams": [],
            "selectedMetrics": ["k", "inverse_p", "cv_error"],
            "showAllRuns": True,
        },
    ]
    view = {
        "searchFilter": trials_filter(study),
        "orderByKey": f"metrics.`{SELECTION_SCORE}`",
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": list(layout),
        "columnWidths": layout,
        "compareRunSections": [
            {"uuid": "trials", "name": "Trials (Step is k)", "display": True, "columns": 2}
        ],
        "compareRunCharts": [
            {"uuid": f"chart{number}", "metricSectionId": "trials", **chart}
            for number, chart in enumerate(charts)
        ],
    }
    MlflowClient().set_experiment_tag(
        study.info.experiment_id, f"mlflow.sharedViewState.{study.info.run_id}", json.dumps(view)
    )


def describe(assessment: Assessment, links: dict[str, str]) -> str:
    """The summary at the top of a study's page, in Markdown."""
    study, error = assessment.study, assessment.card.error
    own, low, high = (error.spell(x, 1) for x in (assessment.test_error, *assessment.interval))
    rivals = ", ".join(f"{name} {error.spell(x, 1)}" for name, x in assessment.baselines.items())
    paragraphs = [
        f"**Winner** of {len(study.trials)} trials: {_text(study.best.candidate.describe())}",
        *([f"**The model** is {_text(study.describe())}"] if study.blend else []),
        f"**Test {error.title} {own}** (95% interval {low} to {high}). On the same rows: {rivals}.",
        *map(_text, assessment.caveats),
        " · ".join(f"[{page}]({links[page]})" for page in ("Trials", "Curves", "Report")),
        *(_text(sentence) for sentence in (*assessment.verdicts, *assessment.notes)),
    ]
    return "\n\n".join(paragraphs)


def _text(sentence: str) -> str:
    """Spell as character references whatever Markdown or HTML could take for markup."""
    markup = r"[^\w ,.%()'=;?+-]|_|(?<=www)\."
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", sentence)
