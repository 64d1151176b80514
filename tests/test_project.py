"""The repository as an MLflow project, and its walk-through."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from contextlib import ExitStack

import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from typer.main import get_command

from job import PLANS, QUICK, ROOT, SPEND, customers, free_port, run, started, wait_for_port
from knntune.cli.commands import app


def test_conda_installs_what_the_package_needs():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = yaml.safe_load((ROOT / "conda.yaml").read_text())["dependencies"][-1]["pip"]
    assert sorted(listed) == sorted(needed)


def test_each_module_has_a_name_of_its_own():
    names = Counter(file.name for file in (ROOT / "pipeline" / "knntune").rglob("*.py"))
    assert [name for name, count in names.items() if count > 1] == ["__init__.py"]


def test_entry_points_take_every_option_of_their_commands():
    for entry in yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"].values():
        command = get_command(app).commands[entry["command"].split()[3]]
        names = {option.opts[0].strip("-").replace("-", "_") for option in command.params}
        assert set(entry["parameters"]) == names | {"caller"}
        assert set(re.findall(r"{(\w+)}", entry["command"])) == names | {"caller"}


@pytest.mark.parametrize("empty", ["", '""'], ids=["posix", "windows"])
def test_an_empty_parameter_is_not_given(empty):
    translate = runpy.run_path(str(ROOT / "pipeline" / "__main__.py"))["translate"]
    arguments = [empty, f"--target={empty}", f"--drop={empty}", f"--json={empty}", "--seed=0"]
    assert [part for each in arguments for part in translate(each)] == ["--seed=0"]


def test_a_new_store_is_put_in_place_closed(tmp_path):
    """Windows lets no open file be renamed."""
    script = """
import pathlib, psutil
from knntune.tracking.store import create_sqlite_store
create_sqlite_store()
held = [pathlib.Path(file.path) for file in psutil.Process().open_files()]
assert not any(path.is_relative_to(pathlib.Path.cwd()) for path in held)
"""
    run(tmp_path, sys.executable, "-c", script)
    assert [path.name for path in tmp_path.iterdir()] == ["mlflow.db"]


def test_mlflow_run_works_from_the_callers_folder(tmp_path):
    (folder := tmp_path / "my work").mkdir()
    customers(120).to_csv(folder / "Ann's table.csv", index=False)
    customers(30, seed=1).to_csv(folder / "my test.csv", index=False)
    (folder / "my settings.yaml").write_text(QUICK)

    def mlflow_run(*options, **parameters):
        given = [f"-P{name}={value}" for name, value in parameters.items()]
        return run(folder, "mlflow", "run", ROOT, "--env-manager=local", *options, *given)

    done = mlflow_run(
        "--experiment-name=plans",
        data="Ann's table.csv",
        target="plan",
        test="my test.csv",
        config="my settings.yaml",
        drop=f"{SPEND}, joined",
        trials=2,
        out="my model",
        json="true",
    )
    result, client = json.loads(done.stdout), MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("plans").experiment_id])
    parent = client.get_run(result["run_id"])
    assert [each.info.status for each in runs] == ["FINISHED"] * 3
    assert parent.data.params["table.drop"] == str([SPEND, "joined"])
    assert parent.data.params["k"] == str(result["best"]["k"])
    assert result["assessment"] == "test file"

    shutil.rmtree(folder / "my model")
    mlflow_run("-e", "export", run_id=result["run_id"], out="my export")
    assert (folder / "my export" / "MLmodel").exists()


def test_the_walkthrough_runs(tmp_path):
    customers(200).rename(columns={SPEND: "spend"}).to_csv(tmp_path / "customers.csv", index=False)
    shutil.copy(tmp_path / "customers.csv", tmp_path / "new_customers.csv")
    months = [customers(200, seed).rename(columns={SPEND: "spend"}) for seed in range(3)]
    later = {"february": months[1], "two_months": pd.concat(months[:2]), "march": months[2]}
    for name, table in later.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    ports = {port: str(free_port()) for port in re.findall(r"--port (\d+)", page)}
    page = re.sub("|".join(ports), lambda found: ports[found[0]], page)

    run_id, outputs = "", []
    with ExitStack() as servers:
        for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
            if port := re.search(r"--port (\d+)", block):
                server = started(tmp_path, *shlex.split(block), stdout=subprocess.DEVNULL)
                wait_for_port(int(port[1]), servers.enter_context(server))
            else:
                outputs.append(run(tmp_path, "sh", "-ec", block.replace("RUN_ID", run_id)).stdout)
                run_id = "".join(re.findall(r"Run: +(\w+)", outputs[-1])) or run_id
    served, evaluated, _, exported = outputs[-4:]
    assert json.loads(served)["predictions"][0] in PLANS
    assert "On 200 rows" in evaluated and "The alias champion" in exported
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 201
