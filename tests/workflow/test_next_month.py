import io
import json
from contextlib import chdir
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn.metrics import roc_auc_score

from job import QUICK, clean_environment, houses, loans, run
from knntune.datasets.loading import make_dataset
from knntune.evaluation.drift import find_drift
from knntune.evaluation.overlap import find_overlap
from knntune.model.candidate import Candidate
from knntune.model.fitted import fit_model
from knntune.workflow.models import read_model

JANUARY, FEBRUARY = loans(600, 1, 0.15), loans(3000, 2, 0.15)
SPACE = "space: {metric_learning: [none, weights], weights: distance}\n"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    tables = {
        "january": JANUARY,
        "february": FEBRUARY,
        "mixed": pd.concat([FEBRUARY, JANUARY[:400]]),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "quick.yaml").write_text(QUICK + SPACE)
    options = (
        "--config quick.yaml --trials 3 --id loan --scoring roc_auc --min-recall 0.8 --out model"
    )
    done = run(folder, "knntune", "tune", "january.csv", "--json", *options.split())
    return SimpleNamespace(folder=folder, log=done.stderr, **json.loads(done.stdout))


@pytest.fixture
def first(tuned):
    with chdir(tuned.folder), clean_environment():
        yield tuned


def as_json(done):
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_the_chosen_score_leads_with_its_interval(first):
    low, high = first.test_score_interval
    assert low < first.test_score < high and first.positive == "bad" and 0 < first.threshold < 0.5
    assert f"ROC AUC:  {first.test_score:.4f} on test rows (95% interval {low:.4f}" in first.log
    logged = MlflowClient().get_run(first.run_id).data.metrics
    assert (logged["test_roc_auc_low"], logged["threshold"]) == (low, first.threshold)
    assert logged["baseline_roc_auc/random forest"] == first.baseline_scores["random forest"]


def test_case_75_training_rows_are_left_out_and_counted(first, knntune):
    chances = read_model("model").estimate(read_model("model").encode(FEBRUARY))[:, 0]
    pd.read_csv("mixed.csv").drop(columns="loan").to_csv("keyless.csv", sep=";", index=False)
    for name in ("mixed.csv", "keyless.csv"):
        result = as_json(knntune("evaluate", name, "model", first.model_uri, "--json"))
        assert (result["rows"], result["seen_rows"], result["winner"]) == (3000, 400, None)
        own = result["models"][0]
        assert own["score"] == pytest.approx(roc_auc_score(FEBRUARY["status"] == "bad", chances))
        assert own["score_interval"][0] < own["score"] < own["score_interval"][1]
        assert own["far_columns"] == {} and "cannot tell" in result["verdicts"][0]
    done = knntune("evaluate", "january.csv", "model")
    assert done.status == 2 and "All 600 labelled rows are training rows" in done.err


def test_real_repeats_are_scored_unless_a_key_shows_otherwise():
    def categories(n, seed):
        cells = np.random.default_rng(seed).integers(4, size=(n, 5))
        table = make_dataset(pd.DataFrame(cells).map("abcd".__getitem__), cells[:, 0] % 2)
        return replace(table, keys=np.array([f"{seed}-{row}" for row in range(n)], object))

    old, new = categories(1500, 0), categories(800, 1)
    model = fit_model(old, Candidate(k=5))
    found = find_overlap(model, new)
    assert not found.seen.any() and found.repeats.mean() > 0.7
    both = replace(
        old,
        **{
            n: np.concatenate([getattr(each, n)[:400] for each in (old, new)])
            for n in ("values", "keys", "targets")
        },
    )
    assert find_overlap(model, both).seen.tolist() == [True] * 400 + [False] * 400


def test_updated_rows_are_found_by_their_key_and_copies_in_a_grid_by_their_number():
    table = houses(400).drop(columns="price")
    old = replace(
        make_dataset(table, table["share"] > 2), keys=np.arange(400).astype(str).astype(object)
    )
    model = fit_model(old, Candidate())
    updated = replace(old, values=old.values + np.eye(4)[0])
    assert find_overlap(model, updated).seen.all()
    assert find_overlap(model, replace(updated, values=updated.values[::-1])).seen.mean() < 0.02

    cells = np.random.default_rng(0).permutation(np.indices([4] * 5).reshape(5, -1).T)
    grid = make_dataset(pd.DataFrame(cells).map("abcd".__getitem__), cells[:, 0] % 2)
    found = find_overlap(
        fit_model(grid.take(np.arange(700)), Candidate()), grid.take(np.arange(600, 1024))
    )
    assert found.seen.tolist() == [True] * 100 + [False] * 324


def test_far_rows_and_their_columns_are_named():
    old, new = (houses(1500, seed).drop(columns="price") for seed in (0, 1))
    model = fit_model(make_dataset(old, old["share"] > 2), Candidate(k=5))
    assert not list(find_drift(model, model.encode(new)).describe())
    moved = new.assign(area=new["area"] * 10, town=new["town"].replace("Ayr", "Ely"))
    drift = find_drift(model, model.encode(moved))
    assert drift.far_share > 0.5 and drift.columns.keys() == {"area", "town"}
    assert drift.columns["area"] == "higher" and "new categories" in drift.columns["town"]


def test_a_refit_takes_the_alias_only_if_it_wins(first, knntune):
    def export(run_id):
        done = knntune("export", run_id, "--out=x", "--register=risk", "--if-better=march.csv")
        assert done.status == 0, done.err
        return int(MlflowClient().get_registered_model("risk").aliases["champion"])

    loans(3000, 3, 0.15).to_csv("march.csv", index=False)
    # It has one more column and one more category, and its labels have nothing to do with them.
    noise = FEBRUARY.assign(status=np.roll(FEBRUARY["status"], 1), extra=FEBRUARY["rate"] * 2)
    noise.replace({"term": {"long": "medium"}}).rename(columns=str.upper).to_csv(
        "noise.csv", index=False
    )
    poor = as_json(knntune("refit", "model", "noise.csv", "--out=poor", "--json"))
    old, new = read_model("model"), read_model("poor")
    assert new.shares == old.shares and new.task.goal == old.task.goal
    assert new.schema.names == [name.upper() for name in old.schema.names]
    assert new.origin.keys.tolist() == FEBRUARY["loan"].tolist()
    assert [
        export(each) for each in (poor["run_id"], first.run_id, first.run_id, poor["run_id"])
    ] == [1, 2, 2, 2]

    versions = [MlflowClient().get_model_version("risk", each).tags for each in "12"]
    assert versions[0]["superseded_by"] == "models:/risk/2" and versions[0]["refit_of"] == "model"
    assert versions[1]["table"] == "january.csv" and "superseded_by" not in versions[1]
    assert float(versions[1]["test_roc_auc"]) == pytest.approx(first.test_score, abs=1e-5)
    assert knntune("export", first.run_id, "--out=x", "--if-better=march.csv").status == 2


def test_explanations_name_keys_and_columns(first, knntune):
    FEBRUARY[:200].to_csv("few.csv", index=False)
    full, brief = (
        pd.read_csv(io.StringIO(knntune("predict", "model", "few.csv", option).out))
        for option in ("--explain", "--why")
    )
    for rows, keys in zip(full["neighbor_rows"], full["neighbor_ids"], strict=True):
        assert JANUARY["loan"][np.array(json.loads(rows)) - 1].tolist() == json.loads(keys)
    assert full["near_columns"].str.contains("rate").mean() > 0.8
    assert list(brief)[-3:] == ["probability_good", "far", "reason"]
    assert brief["reason"].equals(full["reason"]) and brief["reason"].str.len().max() < 300
    flagged = brief["reason"][brief["prediction"] == "bad"]
    assert (
        flagged.str.contains(r"of 'bad' is .* threshold .* such as loan 01\d+ \(bad,").mean() > 0.9
    )
    assert knntune("predict", "model", "few.csv", "--explain", "--out=why.parquet").status == 0
