"""Fill the template of the report: one page that needs no other file, no script and no network."""

import math
from base64 import b64encode
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from knntune.evaluation.predictions import Predictions
from knntune.report import comparisons
from knntune.tables.dataset import Dataset
from knntune.tuning.assessment import Assessment
from knntune.tuning.testing import WINNER

MOST_COLUMNS = 1000  # Keeps the page small enough to mail.
MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}


def render_page(
    dataset: Dataset, assessment: Assessment, columns: pd.DataFrame, plots: Mapping[str, bytes]
) -> str:
    """`columns` is the table of `columns_table`, and `plots` holds each plot by its file's name."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "commas": "{:,}".format,
        "percent": "{:.2%}".format,
        "score": partial(_score, assessment.scoring),
    }
    study = assessment.study
    return environment.get_template("report.html").render(
        dataset=dataset,
        summary=dataset.summary(),
        assessment=assessment,
        study=study,
        errors={WINNER: assessment.test_error} | assessment.baselines,
        scores={WINNER: assessment.test_score} | assessment.baseline_scores,
        plots={name: _data_uri(name, content) for name, content in plots.items()},
        grid=comparisons.error_grid(study),
        effects=comparisons.effects(study, assessment.scoring),
        ranked=comparisons.ranked(study.trials),
        leaders=comparisons.leaders(study.trials),
        classes=_classes(assessment.test),
        columns=_columns(columns),
    )


def _classes(test: Predictions) -> list[tuple[object, ...]]:
    """Hardest first: each class's label, test rows, recall, commonest mistake and its count."""
    recall, mistakes = test.recall, test.confusion
    tested = mistakes.sum(axis=1)
    np.fill_diagonal(mistakes, 0)
    taken_for = test.classes[mistakes.argmax(axis=1)]
    rows = list(zip(test.classes, tested, recall, taken_for, mistakes.max(axis=1), strict=True))
    return [rows[at] for at in np.argsort(recall, kind="stable")]


def _columns(columns: pd.DataFrame) -> list[tuple[object, ...]]:
    """Those left out come first, as they are what a reader must check, and then the heaviest."""
    ordered = columns.sort_values("weight", ascending=False, na_position="first", kind="stable")
    return list(ordered.head(MOST_COLUMNS).itertuples())


def _score(scoring: str, value: float) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:.4f}" if scoring in ("roc_auc", "log_loss") else f"{value:.2%}"


def _data_uri(name: str, content: bytes) -> str:
    return f"data:{MEDIA_TYPES[name.rpartition('.')[2]]};base64,{b64encode(content).decode()}"
