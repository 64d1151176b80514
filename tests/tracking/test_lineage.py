"""What a user sees in a browser, after two studies and a resume on a real `mlflow server`."""

import json
import re
from contextlib import chdir, redirect_stdout, suppress
from io import StringIO
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

from job import QUICK, clean_environment, free_port, loans, server
from knntune.cli import main
from knntune.tracking.views import links


def command(line):
    with redirect_stdout(StringIO()) as out, suppress(SystemExit):
        main(line.split())
    return out.getvalue()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    address = f"http://127.0.0.1:{port}/"
    with server(folder, port), chdir(folder), clean_environment(MLFLOW_TRACKING_URI=address):
        loans(400, rate=0.2).to_csv("loans.csv", index=False)
        (folder / "q.yaml").write_text(QUICK + "space: {metric_learning: [none, discriminant]}")
        tune = "tune loans.csv --config q.yaml --json --trials 1"
        other, first = (json.loads(command(tune + more)) for more in ("", " --scoring f1_macro"))
        command(f"export {first['run_id']} --out model --register risk")
        last = json.loads(command(f"tune --resume {first['run_id']} --trials 5 --json"))
        pages = links(MlflowClient().get_run(last["run_id"]), address)
        yield SimpleNamespace(**locals())


def visit(page, address, width=1280):
    page.set_viewport_size({"width": width, "height": 1000})
    page.goto("about:blank")
    page.goto(address)


def test_models_have_names_their_own_scores_and_their_table(site, page):
    visit(page, f"{site.address}#/experiments/0/models?workflowType=machine_learning", 4000)
    expect(page.get_by_role("link", name=re.compile(r"^loans-(trial|blend)-\d"))).to_have_count(3)
    expect(page.get_by_text("loans.csv").first).to_be_visible()
    model = site.first["model_uri"].removeprefix("models:/")
    visit(page, f"{site.address}#/experiments/0/models/{model}", 1900)
    expect(page.get_by_text("Superseded", exact=True)).to_be_visible()
    own = page.get_by_role("row").filter(has=page.get_by_text("test_f1_macro", exact=True))
    expect(own).to_contain_text(str(site.first["test_score"])[:5])
    visit(page, f"{site.address}#/models/risk/versions/1", 1900)
    for text in ("loans.csv", "superseded_by", "test_f1_macro", site.last["model_uri"]):
        expect(page.get_by_text(text, exact=True).first).to_be_attached()


def test_the_trials_view_is_named_and_leads_with_the_winner(site, page):
    visit(page, site.pages["Trials"])
    for tag in ("winner", "trial"):
        expect(page.locator(f'.ag-header-cell[col-id="tags.`{tag}`"]')).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name=re.compile(r"^trial 1: k=")).click()
    expect(page.get_by_text(re.compile("knntune export .* --out model-trial-1-"))).to_be_attached()
    expect(page.get_by_text(re.compile("largest selection_score wins")).first).to_be_attached()
    visit(page, f"{site.address}#/experiments/0/runs?workflowType=machine_learning", 1900)
    page.get_by_role("button", name="Views").click()
    page.get_by_text(f"Trials: study of loans.csv ({site.last['run_id'][:6]})").click()
    expect(page.locator('.ag-header-cell[col-id="metrics.`cv_f1_macro`"]')).to_be_visible()


def test_all_curves_are_in_one_section_and_in_distinct_colours(site, page):
    visit(page, site.pages["Curves"], 1900)
    first = page.locator(".js-plotly-plot").first
    expect(first.locator(".scatterlayer .trace").nth(4)).to_be_attached()
    assert (
        len(set(first.evaluate("plot => plot.data.map(line => line.marker.color.slice(0, 7))")))
        == 5
    )
    ours = page.get_by_text("Trials (Step is k)").bounding_box()["y"]
    titles = page.get_by_text(re.compile(r"^curve/"))
    expect(titles).to_have_text(["curve/f1_macro", "curve/error", "curve/accuracy"])
    assert min(title.bounding_box()["y"] for title in titles.all()) > ours


def test_the_studies_view_leads_to_each_study_and_its_links(site, page):
    assert site.pages["Studies"] in command("ui")
    visit(page, site.pages["Studies"], 1900)
    errors = page.locator('.ag-cell[col-id="metrics.`test_error`"]')
    expect(errors).to_have_text([re.compile(r"^0\.\d")] * 2)
    page.get_by_role("link", name="study of loans.csv").first.click()
    expect(page.get_by_role("link", name="Trials", exact=True)).to_be_in_viewport()
    note = MlflowClient().get_run(site.last["run_id"]).data.tags["mlflow.note.content"]
    assert note.startswith("[Trials](") and "**Test macro F1" in note.split("\n")[2]


def test_the_report_is_readable_on_a_phone(site, page):
    report = MlflowClient().download_artifacts(site.last["run_id"], "report.html", str(site.folder))
    visit(page, f"file://{report}", 390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    deciding = page.locator("#trials tr.winner td").nth(1).bounding_box()
    assert deciding["x"] + deciding["width"] < 390
    # A plot is 4.2 inches wide, with text of 9 points.
    assert min(each.bounding_box()["width"] for each in page.locator("img").all()) / 4.2 / 8 > 10
    expect(page.locator("#history span:visible")).to_have_count(1)
