import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from job import PLANS, SPEND, run
from knntune.workflow import predict


def table_of(done):
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out))


def test_every_target_and_batch_size_gives_the_same_table(study, knntune, tmp_path, monkeypatch):
    whole = table_of(knntune("predict", "model", "new.csv"))
    assert list(whole) == ["prediction", *(f"probability_{plan}" for plan in PLANS)]
    assert set(whole["prediction"]) == {"<b>x</b>", "'=1+1", "[red]"}

    monkeypatch.setattr(predict, "BATCH_CELLS", 21)
    for name in ("a.csv", "a.csv.gz", "a.parquet"):
        assert knntune("predict", study.model_uri, "new.csv", "--out", tmp_path / name).out == ""
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), whole)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv.gz"), whole)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "a.parquet"), whole.replace("'=1+1", "=1+1")
    )


def test_explain_names_the_rows_behind_each_answer(study, knntune, tmp_path):
    rows = pd.read_csv("new.csv").dropna().head(10).reset_index(drop=True)
    rows.loc[0, ["age", SPEND]] = 9999
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    knntune("predict", "model", data, "--explain", "--out", tmp_path / "why.parquet")
    why, plans = pd.read_parquet(tmp_path / "why.parquet"), pd.read_csv("customers.csv")["plan"]
    for answer in why.itertuples():
        assert list(answer.neighbor_labels) == plans[answer.neighbor_rows - 1].tolist()
        assert len(answer.neighbor_rows) == study.best["k"]
        assert (np.diff(answer.neighbor_distances) >= 0).all()
        assert answer.neighbor_votes.sum() == pytest.approx(1)
    assert why["far"][0] and why["far"].mean() < 0.5

    as_csv = table_of(knntune("predict", "model", data, "--explain"))
    assert json.loads(as_csv["neighbor_labels"][3]) == list(why["neighbor_labels"][3])


def test_a_file_with_no_rows_gives_a_header(study, knntune, tmp_path):
    pd.read_csv("new.csv").head(0).to_csv(data := tmp_path / "none.csv", index=False)
    assert table_of(knntune("predict", "model", data)).shape == (0, 4)


def tuned_on(knntune, folder, text):
    (folder / "table.csv").write_text(text)
    options = "--config", "quick.yaml", "--trials", 1, "--out", folder / "model"
    assert (done := knntune("tune", folder / "table.csv", *options)).status == 0, done.err

    def answers(rows):
        (folder / "rows.csv").write_text(rows)
        return knntune("predict", folder / "model", folder / "rows.csv").out.splitlines()

    return answers


@pytest.mark.parametrize("explain", [[], ["--explain"]])
def test_each_line_down_to_the_last_row_of_data_gets_a_row(study, knntune, tmp_path, explain):
    header, first, second, third, *_ = (study.folder / "new.csv").read_text().splitlines()
    lines = [header, first, ",,,,,", "# a remark", "Other region,,,,,", header, second, "", third]
    (data := tmp_path / "rows.csv").write_text("\n".join([*lines, ",,,,,", "Source: the shop"]))
    done = knntune("predict", "model", data, "--keep", "customer_id", *explain)
    table, clean = table_of(done), table_of(knntune("predict", "model", "new.csv", *explain))
    assert table["prediction"].isna().tolist() == [False, False, True, True, True, False, False]
    assert table.pop("customer_id").dropna().to_dict() == {0: 70_001, 5: 70_002, 6: 70_003}
    assert table.iloc[[0, 5, 6]].to_numpy().tolist() == clean[:3].to_numpy().tolist()
    assert "remarks got an empty answer, from line 4" in done.err
    knntune("predict", "model", data, *explain, "--out", tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet").isna().equals(table.isna())


def test_a_blank_in_one_column_and_a_category_named_total_are_rows(study, knntune, tmp_path):
    rows = "".join(f"{kind},{kind[0]}\n" for kind in ["Total", "Partial", "None", "Tiny"] * 30)
    answers = tuned_on(knntune, tmp_path, "cover,y\n" + rows)
    assert (
        len(answers("cover\nPartial\n\nNone\n")) == len(answers("cover\nNone\nNone\nTotal\n")) == 4
    )
    assert answers("cover,other\nPartial,1\nTotal,\n")[-1].startswith("T,")


@pytest.mark.parametrize(
    "labels", [["2", "2.5", "3"], ["0.0", "1.0"], ["FALSE", "TRUE"], ["-1", "+1"]]
)
def test_labels_are_written_as_the_file_spelt_them(study, knntune, tmp_path, labels):
    rows = (f"{at}.{row},{label}\n" for at, label in enumerate(labels) for row in range(100, 130))
    header, *lines = tuned_on(knntune, tmp_path, "x,y\n" + "".join(rows))("x\n0.1\n1.1\n")
    assert header.split(",")[1:] == [f"probability_{label}" for label in labels]
    assert [line.split(",")[0] for line in lines] == labels[:2]


def test_kept_columns_come_first_and_as_they_are_spelt(study, knntune, tmp_path):
    keys = ["007", "NA", "1e3", "a, b", "=A1", ""]
    rows = pd.read_csv("new.csv")[:6].assign(key=keys, prediction=1)
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    done = knntune("predict", "model", data, "--keep", "KEY", "--keep", "age")
    table = pd.read_csv(io.StringIO(done.out), dtype=str, keep_default_na=False)
    assert list(table)[:3] == ["key", "age", "prediction"]
    assert table["key"].tolist() == [key.replace("=", "'=") for key in keys]
    for name, cause in (("kye", "Did you mean 'key'"), ("prediction", "of its own")):
        assert cause in knntune("predict", "model", data, "--keep", name).err
    rows.assign(key=2**60 + rows.index).to_parquet(data := tmp_path / "rows.parquet")
    knntune("predict", "model", data, "--keep", "key", "--out", tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet")["key"].tolist() == [2**60 + n for n in range(6)]


def test_a_missing_column_is_named_and_the_old_output_stays(study, knntune, tmp_path):
    pd.read_csv("new.csv").drop(columns="age").to_csv(data := tmp_path / "rows.csv", index=False)
    (out := tmp_path / "out.csv").write_text("yesterday's")
    done = knntune("predict", "model", data, "--out", out)
    assert done.status == 2 and "'age'" in done.err
    assert out.read_text() == "yesterday's"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent", "new.csv"], "no knntune model"),
        (["models:/absent@champion", "new.csv"], "absent"),
        (["model", "absent.csv"], "absent.csv"),
        (["model", "new.csv", "--out", "new.csv"], "is the input"),
        (["model", "new.csv", "--out", "answers.xlsx"], "in that format"),
        (["model", "new.csv", "--out", "model/MLmodel"], "is being read"),
        (["model", "mlruns", "--out", "mlruns/part.0.parquet"], "is being read"),
        (["model", "new.csv", "--out", "mlruns"], "no ordinary file"),
    ],
)
def test_a_mistake_is_named(study, knntune, arguments, cause):
    done = knntune("predict", *arguments)
    assert done.status == 2 and cause in done.err


def test_a_damaged_model_is_a_mistake(study, knntune, tmp_path):
    shutil.copytree("model", tmp_path / "model")
    largest = max((tmp_path / "model/data/knntune").iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:200])
    done = knntune("predict", tmp_path / "model", "new.csv")
    assert done.status == 2 and "is damaged (" in done.err


def test_compiling_is_announced_once(study, tmp_path):
    def log():
        command = ["knntune", "predict", "model", "new.csv"]
        return run(study.folder, *command, NUMBA_CACHE_DIR=str(tmp_path)).stderr

    assert [log().count("Compiling"), log().count("Compiling")] == [1, 0]
