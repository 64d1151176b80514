import json

import numpy as np
import pandas as pd

from job import PLANS, SPEND, customers
from knntune.cli.reading import show_table
from knntune.cli.terminal import make_console
from knntune.datasets.loading import make_dataset


def test_json_describes_the_table_and_nothing_is_written(knntune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (table := customers(100)).to_csv("table.csv", index=False)
    reading = json.loads(knntune("inspect", "table.csv", "--drop", "region", "--json").out)
    assert (reading["rows"], reading["target"]) == (100, "plan")
    assert reading["classes"] == {plan: (table["plan"] == plan).sum() for plan in PLANS}
    assert reading["missing"] == table["age"].isna().sum()
    assert reading["columns"] == {
        "customer_id": "dropped",
        "name": "dropped",
        "age": "numeric",
        SPEND: "numeric",
        "region": "dropped",
        "joined": "datetime",
    }
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_names_cannot_steer_the_terminal(knntune, tmp_path):
    names = {"age": "\x1b[2J[/b]:smile:", "region": "[red]région"}
    customers(100).rename(columns=names).to_csv(path := tmp_path / "table.csv", index=False)
    shown = knntune("inspect", path).out
    assert "\\x1b[2J[/b]:smile:" in shown and "[red]région" in shown
    assert "\x1b" not in shown


def test_a_wide_table_is_shown_briefly(capsys):
    random = np.random.default_rng(0)
    columns = pd.DataFrame(random.random((400, 500))).add_prefix("c")
    show_table(make_console(), make_dataset(columns, np.arange(400) % 40), every_column=False)
    shown = capsys.readouterr().out
    assert "494 more" in shown and "10 more" in shown
    assert len(shown.splitlines()) < 12
