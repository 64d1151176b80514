import json
import os
import shutil
from contextlib import chdir
from types import SimpleNamespace

import pytest

from job import QUICK, clean_environment, customers, run

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session")
def shared_study(tmp_path_factory):
    """One real study, run as a user would, for every test that only reads it or adds to it."""
    folder = tmp_path_factory.mktemp("a study")
    customers(300).to_csv(folder / "customers.csv", index=False)
    customers(40, seed=1).drop(columns="plan").to_csv(folder / "new.csv", index=False)
    (folder / "quick.yaml").write_text(QUICK)
    options = "--config quick.yaml --trials 12 --out model --json"
    done = run(folder, "knntune", "tune", "customers.csv", *options.split())
    return SimpleNamespace(folder=folder, log=done.stderr, **json.loads(done.stdout))


@pytest.fixture
def study(shared_study):
    """The shared study, from its folder, where MLflow finds its store."""
    with chdir(shared_study.folder), clean_environment():
        yield shared_study


@pytest.fixture
def client(study):
    from mlflow import MlflowClient

    return MlflowClient()


@pytest.fixture
def trials(study, client):
    """The shared study's trials, best first."""
    return client.search_runs(
        ["0"],
        f"tags.`mlflow.parentRunId` = '{study.run_id}' AND tags.trial LIKE '%'",
        order_by=["metrics.selection_score DESC"],
    )


@pytest.fixture
def knntune(capfd):
    """Run the command in this process, which saves seconds of imports."""
    from knntune.cli import main

    def command(*arguments, **variables):
        capfd.readouterr()
        with clean_environment(**variables), pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return command


@pytest.fixture(scope="module")
def page():
    from playwright.sync_api import expect, sync_playwright

    chromium = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None
    )
    if not (chromium or os.environ.get("CI")):
        pytest.skip("needs Chromium")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=offline)
        expect.set_options(timeout=30_000)
        yield browser.new_page(viewport={"width": 1900, "height": 1400})


def pytest_collection_modifyitems(items):
    """Files that start processes go first, so that no worker is left with a long one at the end."""
    slow = ("test_project", "workflow", "tracking", "api", "test_one_answer", "cli", "tuning")
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(slow))
