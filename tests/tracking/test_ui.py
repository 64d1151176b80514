import json
import re
import socket
import subprocess
from itertools import islice
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from job import customers, is_listening, started


@pytest.fixture(scope="module")
def links(shared_study):
    command = ["knntune", "ui", shared_study.run_id, "--port", "0"]
    with started(shared_study.folder, *command, stdout=subprocess.PIPE) as process:
        printed = dict(re.findall(r"(\w+): +(http\S+)", "".join(islice(process.stdout, 6))))
        yield printed
        process.terminate()
        process.wait()
        assert not is_listening(urlsplit(printed["Trials"]).port)


def test_the_first_link_shows_the_trials_best_first(links, page, trials):
    page.goto(links["Trials"])
    assert links["Trials"].startswith("http://127.0.0.1:")
    for position, trial in enumerate(trials[:5]):
        row = page.locator(f'[role=row][row-index="{position}"]')
        expect(row.get_by_role("link")).to_have_text(trial.info.run_name)
        for name in ("k", "p"):
            expect(row.locator(f'[col-id="params.`{name}`"]')).to_have_text(trial.data.params[name])
        expect(row.locator('[col-id="metrics.`cv_error`"]')).to_have_text(re.compile(r"^0\.\d"))


def test_the_second_link_overlays_the_curves(links, page, client, trials):
    page.goto("about:blank")
    page.goto(links["Curves"])
    errors = page.locator(".js-plotly-plot").first
    expect(errors.locator(".scatterlayer .trace").nth(9)).to_be_attached()
    drawn = errors.evaluate("plot => plot.data.map(line => line.y.map(y => y.toFixed(6)).join())")
    logged = [client.get_metric_history(trial.info.run_id, "curve/error") for trial in trials[:10]]
    assert set(drawn) == {",".join(f"{point.value:.6f}" for point in curve) for curve in logged}
    expect(page.locator(".parcoords .dimension")).to_have_count(3)


def test_the_third_link_shows_the_report(links, page, study):
    page.goto(links["Report"])
    report = page.frame_locator("iframe").locator("body")
    expect(report).to_contain_text(f"{study.test_error:.2%}")


def test_a_study_on_a_server_has_clean_json_and_labels_stay_text(links, page, study, knntune):
    label = "<b>x</b> [a](#b) **c** $5 to $9"
    table = customers(80)
    table.loc[0, "plan"] = label  # a class of one row, which the summary names
    table.to_csv("odd_label.csv", index=False)
    server = {"MLFLOW_TRACKING_URI": links["Study"].partition("/#")[0]}
    options = ["--config", "quick.yaml", "--trials", "1", "--json"]
    result = json.loads(knntune("tune", "odd_label.csv", *options, **server).out)

    link = re.search(r"Study: +(\S+)", knntune("ui", **server).out)[1]
    assert link == links["Study"].replace(study.run_id, result["run_id"])
    page.goto(link)
    expect(page.get_by_text(label)).to_be_attached()


def test_a_taken_port_is_a_mistake(study, knntune):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = knntune("ui", "--port", taken.getsockname()[1])
    assert done.status == 2 and "--port" in done.err


def test_the_wrong_folder_is_a_mistake_and_stays_empty(knntune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = knntune("ui")
    assert done.status == 2 and "no MLflow store" in done.err
    assert not list(tmp_path.iterdir())
