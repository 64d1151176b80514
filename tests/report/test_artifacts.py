import math
import re
from base64 import b64decode
from datetime import date
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from knntune.datasets.loading import make_dataset
from knntune.evaluation.dependence import find_dependence
from knntune.evaluation.design import AssessmentSettings, make_design
from knntune.report import Source, write_artifacts
from knntune.report.canvas import plain_style
from knntune.report.charts import MOST_CLASSES
from knntune.report.curve_plot import plot_curve
from knntune.report.weight_plot import MOST_COLUMNS, plot_weights
from knntune.tuning.assessment import assess
from knntune.tuning.budget import Budget
from knntune.tuning.running import Studies
from knntune.tuning.study_settings import StudySettings
from oracles import recalls

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

NAMES = ["<b>x</b>", "[red]", "$5 to $9", "_name", "猫と犬", "مرحبا", "=1+1", "{{ 7 * 7 }}"]
PLOTS = [f"{name}_against_k.png" for name in ("f1_macro", "error", "accuracy")]
PLOTS += ["calibration.svg", "confusion.svg"]
SOURCE = Source("<u>.csv", None, "abc123")


class Page(HTMLParser):
    """A report's tags, its text, and the cells of each table by its id."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.text, self.tables, self._rows = [], "", {}, None
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self._rows = self.tables.setdefault(dict(attributes)["id"], [])
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")

    def handle_endtag(self, tag):
        if tag == "table":
            self._rows = None

    def handle_data(self, data):
        self.text += data
        if self._rows and self._rows[-1]:
            self._rows[-1][-1] += data.strip()


def texts_of(svg):
    return [text.text for text in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def blobs(labels, columns, rows=240):
    random = np.random.default_rng(0)
    codes = np.arange(rows) % len(labels)
    centres = random.normal(size=(len(labels), len(columns)))
    table = pd.DataFrame(centres[codes] + random.normal(size=(rows, len(columns))), columns=columns)
    labels = pd.Series(np.array(labels, object)[codes], name="<i>y</i>")
    return make_dataset(table.assign(same=1), labels)


def report(folder, dataset, weights=None, space=None, trials=1, scoring="accuracy"):
    """Tune and write the artifacts. `weights` has a row for the model, then for each fold."""
    space = {"metric_learning": ["none"]} | (space or {})
    settings = StudySettings(trials=trials, folds=3, scoring=scoring, space=space)
    design = make_design(dataset, None, AssessmentSettings(method="holdout"), 0)
    studies = Studies.prepare(dataset, settings, design).run(Budget())
    final = studies[0].final_refit(Budget())
    assessment = assess(design, find_dependence(dataset), studies, final, Budget())
    study = assessment.study
    in_model = study.model(final).column_weights if weights is None else weights[0]
    if weights is not None:
        in_folds = [SimpleNamespace(column_weights=row) for row in weights[1:]]
        study.fold_embeddings[study.best.candidate.geometry] = in_folds
    write_artifacts(folder, assessment, in_model, SOURCE)
    return SimpleNamespace(
        folder=folder, dataset=dataset, assessment=assessment, weights=in_model, page=Page(folder)
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    weights = np.tile(np.linspace(0, 1, len(NAMES)), (4, 1))
    weights[1, 0] = 0.5
    folder = tmp_path_factory.mktemp("report")
    return report(folder, blobs(NAMES, NAMES), weights, trials=8, scoring="f1_macro")


def test_the_page_holds_its_plots_and_refers_to_nothing_else(made):
    sources = [given["src"] for _, given in made.page.tags if "src" in given]
    embedded = [b64decode(re.sub(r"^data:image/(png|svg\+xml);base64,", "", s)) for s in sources]
    assert embedded == [(made.folder / name).read_bytes() for name in PLOTS]
    assert not {"a", "link", "script", "iframe"} & {tag for tag, _ in made.page.tags}
    assert not re.search(r"url\(|@import", made.page.text)


def test_the_page_gives_the_verdict_beside_the_baselines(made):
    assessment, table = made.assessment, made.page.tables["baselines"]
    low, high = assessment.score_interval
    for text in (*assessment.verdicts, *assessment.notes, f"{low:.2%} to {high:.2%}"):
        assert text in made.page.text
    assert table[1] == [
        "tuned k-NN",
        f"{assessment.test_score:.2%}",
        f"{assessment.test_error:.2%}",
        "",
    ]
    assert {row[0]: row[2] for row in table[2:]} == {
        name: f"{error:.2%}" for name, error in assessment.baselines.items()
    }
    assert made.page.tables["trials"][1][0] == str(assessment.study.best.number)


def test_a_mailed_page_explains_itself(made):
    for text in ("<u>.csv", "abc123", str(date.today()), "p says how", "The textbook setting is"):
        assert text in made.page.text
    (ks,) = (row[-1] for row in made.page.tables["effects"] if row[0] == "k")
    assert f"★ {made.assessment.study.best.candidate.k}(" in ks
    assert "unstable" not in str(made.page.tables["weights"])


def test_weights_that_differ_between_folds_are_marked(tmp_path):
    weights = np.array([[1, 0.8], [1, 0.8], [1, 0.1], [1, 0.9]])
    _, a, b = report(tmp_path, blobs([0, 1], ["a", "b"]), weights).page.tables["weights"]
    assert (a[-1], b[-1]) == ("1.00 to 1.00", "0.10 to 0.90, unstable")
    assert "Chosen" in texts_of(tmp_path / "precision_recall.svg")


def test_the_page_says_how_columns_were_read_and_weighed(made):
    _, left_out, *used = made.page.tables["columns"]
    assert left_out[:2] == ["same", "left out"]
    assert [row[0] for row in used] == NAMES[::-1]
    assert (used[0][-1], used[-1][-1]) == ("1.00", "dropped")


def test_the_page_lists_the_hardest_class_first(made):
    test = made.assessment.test
    label, _, tested, recall, _, mistake = made.page.tables["review"][1]
    answers = pd.Series(test.task.classes[test.predicted][test.task.classes[test.truth] == label])
    assert (tested, recall) == (str(len(answers)), f"{recalls(test).min():.2%}")
    counts = answers[answers != label].value_counts()
    assert mistake in [f"{name} ({n})" for name, n in counts.items() if n == counts.max()]


def test_names_stay_text_in_the_page_and_the_plots(made):
    assert "k-NN for “<i>y</i>”" in made.page.text
    assert {row[0] for row in made.page.tables["review"][1:]} == set(NAMES)
    assert set(NAMES) <= set(texts_of(made.folder / "confusion.svg"))
    assert set(NAMES) <= set(texts_of(made.folder / "column_weights.svg"))


def test_names_cannot_run_in_a_spreadsheet(made):
    assert "'=1+1" in set(pd.read_csv(made.folder / "columns.csv")["column"])
    assert "'=1+1" in set(pd.read_csv(made.folder / "test_predictions.csv")["truth"])


def test_the_score_can_be_recomputed_from_the_predictions(made):
    table = pd.read_csv(made.folder / "test_predictions.csv")
    assessment, labels = made.assessment, made.dataset.task.classes[made.dataset.targets]
    assert (table.truth != table.prediction).mean() == assessment.test_error
    score = f1_score(table.truth, table.prediction, average="macro")
    assert score == pytest.approx(assessment.test_score)
    assert list(table.truth.str.lstrip("'")) == list(labels[table.row - 1])
    assert np.allclose(table.filter(like="probability_"), assessment.test.estimates, 1e-12, 0)


def test_the_table_of_curves_holds_every_point(made):
    table = pd.read_csv(made.folder / "curves.csv")
    for trial in made.assessment.study.trials:
        rows = table[table.trial == trial.number]
        assert list(rows.k) == trial.ks
        assert set(rows.p) == {trial.candidate.p}
        assert np.allclose(rows[list(trial.curves)].T, list(trial.curves.values()))
        assert np.allclose(rows.filter(like="error_fold_").T, trial.by_fold["error"])


@pytest.mark.parametrize("name", ["error", "accuracy"])
def test_a_curve_marks_the_winner_the_rule_of_thumb_and_the_folds(made, name):
    study, best = made.assessment.study, made.assessment.study.best
    with plain_style():
        (axes,) = plot_curve(study.complete, name, made.assessment.card.curves[name], 400).axes
    lines = {line.get_label().split()[0]: line.get_xydata() for line in axes.lines}
    assert np.array_equal(lines["Winner's"].T, [best.ks, best.curves[name]])
    assert axes.lines[-2].get_xydata().tolist() == [[best.candidate.k, best.metrics[f"cv_{name}"]]]
    assert set(lines["√N/2"][:, 0]) == {10}
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    errors = band if name == "error" else 1 - band
    assert np.allclose(
        [errors.min(), errors.max()], [best.by_fold["error"].min(), best.by_fold["error"].max()]
    )


def test_weights_are_shown_with_their_stability(made):
    texts = texts_of(made.folder / "column_weights.svg")
    assert "7 kept and 1 dropped as useless." in texts
    assert texts[texts.index(NAMES[0]) + 1] == "dropped; kept by 1 of 3 folds"
    with plain_style():
        (axes,) = plot_weights(
            made.dataset.schema.names, made.weights, made.assessment.study.fold_weights
        ).axes
    assert [bar.get_width() for bar in axes.patches] == list(made.weights[::-1])
    assert [0.5, len(NAMES) - 1] in axes.lines[0].get_xydata().tolist()


def test_one_trial_at_one_k_with_no_learned_weights(tmp_path):
    page = report(tmp_path, blobs([0, 1], ["a", "b"]), space={"k": [5], "p": [math.inf]}).page
    header, row = page.tables["grid"]
    assert (header[1:-1], row[0]) == (["k=5"], "p=∞")
    assert "effects" not in page.tables
    assert texts_of(tmp_path / "column_weights.svg")[1].startswith("No weights were learned")


def test_plots_show_a_part_of_many_long_names_and_the_tables_all(tmp_path):
    names = [f"a\x07name that goes on and on, and ends in {number}" for number in range(50)]
    weights = np.tile(np.linspace(0, 1, len(names)), (4, 1))
    page = report(tmp_path, blobs(names, names, rows=500), weights).page
    for plot, shown in (("confusion.svg", MOST_CLASSES), ("column_weights.svg", MOST_COLUMNS)):
        assert len({text for text in texts_of(tmp_path / plot) if "…" in text}) == shown
    assert len(page.tables["review"][1:]) == len(names)
    assert list(pd.read_csv(tmp_path / "columns.csv")["column"]) == [*names, "same"]


def test_the_users_plot_settings_are_neither_used_nor_changed(made, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        write_artifacts(tmp_path, made.assessment, made.weights, SOURCE)
        assert repr(dict.items(matplotlib.rcParams.copy())) == repr(dict.items(before))
    assert (tmp_path / PLOTS[0]).read_bytes() == (made.folder / PLOTS[0]).read_bytes()
