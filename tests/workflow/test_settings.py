import math

import pytest
import yaml

from job import ROOT
from knntune.errors import UserError
from knntune.tables.schema import Column
from knntune.tasks import Regression
from knntune.workflow.settings import Settings, load_settings, parse_settings, resumed_settings


def test_the_default_file_spells_out_every_default():
    path = ROOT / "conf" / "default.yaml"
    written = yaml.safe_load(path.read_text())
    assert load_settings(path).sections() == Settings().sections()
    assert {name: set(keys) for name, keys in written.items()} == {
        name: set(keys) for name, keys in Settings().sections().items()
    }


def test_the_command_line_wins_but_adds_to_drop(tmp_path):
    (config := tmp_path / "a.yaml").write_text(
        "table: {drop: [a], target: y}\nstudy: {trials: 5, seed: 7}\n"
        "space: {p: [1, inf]}\nassessment:"
    )
    settings = load_settings(config, table={"drop": ["b"], "target": None}, study={"seed": 0})
    assert (settings.table.drop, settings.table.target) == (("a", "b"), "y")
    assert (settings.study.trials, settings.study.seed) == (5, 0)
    assert list(settings.study_in_space.space.p) == [1, math.inf]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("study: {trails: 5}", "Did you mean 'study.trials'"),
        ("trials: 5", "Did you mean 'study.trials'"),
        ("study: {target: y}", "Did you mean 'table.target'"),
        ("spaec: {p: [1]}", "Did you mean 'space'"),
        ("study: {space: {p: [1]}}", "Did you mean 'space'"),
        ("space: {scalar: [none]}", "Did you mean 'space.scaler'"),
        ("space: {scaler: [standrad]}", "space.scaler.*standard"),
        ("study: {trials: many}", "'many' for study.trials"),
        ("study: 5", "5 for study"),
        ("table: {drop: [a]}\ntable: {target: y}", "'table' appears twice"),
        ("study: [", "not valid YAML"),
        ("- study", "must hold sections"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(text, message):
    with pytest.raises(UserError, match=message) as error:
        parse_settings(text, "a.yaml")
    assert "a.yaml" in str(error.value) and "\n" not in str(error.value)


def test_the_minkowski_file_varies_only_k_and_p(study, knntune, client):
    config = ROOT / "conf" / "minkowski.yaml"
    knntune("tune", "customers.csv", "--config", config, "--trials", 8, "--test", "customers.csv")
    trials = client.search_runs(["0"], "tags.trial LIKE '%'", max_results=8)
    params = [trial.data.params for trial in trials]
    assert {name for name in params[0] if len({each[name] for each in params}) > 1} == {"k", "p"}


def test_a_study_resumes_with_the_file_that_left_its_task_open():
    asked = load_settings(ROOT / "conf" / "default.yaml")
    stored = asked.for_task(Regression(Column("y", "numeric"))).sections()
    assert resumed_settings(stored, asked).sections() == stored
