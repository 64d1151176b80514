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

from job import QUICK, houses, run, tickets
from knntune.model.saved import FORMAT_VERSION

RELEASED = Path(__file__).with_name("released_models")


@pytest.mark.parametrize("name", [*range(1, FORMAT_VERSION + 1), "3_text"])
def test_a_released_model_gives_its_old_answers(knntune, name):
    folder = RELEASED / f"format{name}"
    done = knntune("predict", folder, folder / "rows.csv", *["--why"] * (name == "3_text"))
    assert done.status == 0, done.err
    answers = pd.read_csv(io.StringIO(done.out))
    pd.testing.assert_frame_equal(answers, pd.read_csv(folder / "answers.csv"))


def keep_a_model(folder, make_table, learners, options, detail=()):
    """Only the model's data is kept: its code is this package, and the rest is MLflow's."""
    with TemporaryDirectory() as name:
        make_table(90).to_csv((scratch := Path(name)) / "table.csv", index_label="key")
        space = f"space: {{metric_learning: {learners}, k: [3, 9]}}"
        (scratch / "quick.yaml").write_text(QUICK + space)
        tune = "knntune tune table.csv --config=quick.yaml --trials=3 --out=model"
        run(scratch, *tune.split(), *options.split())
        shutil.copytree(scratch / "model" / "data", folder / "data")
    make_table(20, seed=1).to_csv(folder / "rows.csv", index=False)
    run(folder, "knntune", "predict", ".", "rows.csv", "--out=answers.csv", *detail)


if __name__ == "__main__":
    name = f"format{FORMAT_VERSION}"
    keep_a_model(RELEASED / name, houses, ["nonlinear", "boosting"], "--weight=share")
    floor = "--id=key --positive=cards --min-recall=0.8"
    keep_a_model(RELEASED / f"{name}_text", tickets, ["margins", "forest"], floor, ["--why"])
