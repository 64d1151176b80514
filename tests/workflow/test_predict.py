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
    assert why["far"].mean() < 0.5

    as_csv = table_of(knntune("predict", "model", data, "--explain"))
    assert json.loads(as_csv["neighbor_labels"][3]) == list(why["neighbor_labels"][3])


def test_a_file_with_no_rows_gives_a_header(study, knntune, tmp_path):
    pd.read_csv("new.csv").head(0).to_csv(data := tmp_path / "none.csv", index=False)
    assert table_of(knntune("predict", "model", data)).shape == (0, 4)


def test_a_skipped_row_is_named(study, knntune, tmp_path):
    header, first, second, *_ = (study.folder / "new.csv").read_text().splitlines()
    (data := tmp_path / "rows.csv").write_text("\n".join([header, first, ",,,,,", second]))
    done = knntune("predict", "model", data)
    assert len(table_of(done)) == 2
    assert "1 row(s) of empty cells were skipped, from line 3" in done.err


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
    assert done.status == 2 and "damaged" in done.err


def test_compiling_is_announced_once(study, tmp_path):
    def log():
        command = ["knntune", "predict", "model", "new.csv"]
        return run(study.folder, *command, NUMBA_CACHE_DIR=str(tmp_path)).stderr

    assert [log().count("Compiling"), log().count("Compiling")] == [1, 0]
