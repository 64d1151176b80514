"""Models that released versions saved must go on giving the same answers.

To keep one for a new format, before its release:

    PYTHONPATH=tests python tests/workflow/test_released_models.py
"""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from job import QUICK, houses, run
from knntune.model.saved import FORMAT_VERSION

RELEASED = Path(__file__).with_name("released_models")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_model_gives_its_old_answers(knntune, version):
    folder = RELEASED / f"format{version}"
    done = knntune("predict", folder, folder / "rows.csv")
    assert done.status == 0, done.err
    answers = pd.read_csv(io.StringIO(done.out))
    pd.testing.assert_frame_equal(answers, pd.read_csv(folder / "answers.csv"))


def keep_a_model(folder, scratch):
    """Only the model's data is kept: its code is this package, and the rest is MLflow's."""
    houses(90).to_csv(scratch / "table.csv", index=False)
    (scratch / "quick.yaml").write_text(
        QUICK + "space: {metric_learning: [nonlinear, boosting], k: [3, 9]}"
    )
    run(
        scratch,
        "knntune",
        "tune",
        "table.csv",
        "--config=quick.yaml",
        "--weight=share",
        "--trials=3",
        "--out=model",
    )
    shutil.copytree(scratch / "model" / "data", folder / "data")
    houses(20, seed=1).to_csv(folder / "rows.csv", index=False)
    run(folder, "knntune", "predict", ".", "rows.csv", "--out=answers.csv")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        keep_a_model(RELEASED / f"format{FORMAT_VERSION}", Path(scratch))
