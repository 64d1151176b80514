import json
import string

import numpy as np
import pandas as pd


def test_many_classes_and_columns_stay_readable(study, knntune, tmp_path):
    random = np.random.default_rng(0)
    label = np.arange(520) % 26
    table = pd.DataFrame(random.normal(size=(520, 60)).round(2)).add_prefix("noise")
    table["across"], table["down"] = random.normal([label % 5, label // 5], 0.2)
    table["letter"] = np.array(list(string.ascii_uppercase))[label]
    table.to_csv(data := tmp_path / "wide.csv", index=False)
    space = "space: {metric_learning: [weights], p: [2], scaler: [standard]}\n"
    (config := tmp_path / "weights.yaml").write_text(
        (study.folder / "quick.yaml").read_text() + space
    )

    lines = knntune("tune", data, "--config", config, "--trials", 2).out.splitlines()
    weights = next(number for number, line in enumerate(lines) if "Across folds" in line)
    heaviest = lines[weights + 2 : weights + 4]
    assert {line.split()[0] for line in heaviest} == {"across", "down"}
    assert all(line.endswith("3 of 3") for line in heaviest)
    assert set(string.ascii_uppercase) <= {line[0] for line in lines if line.endswith("%")}
    assert len(lines) < 80


def test_infinite_p_is_valid_json(study, knntune, client, tmp_path):
    (config := tmp_path / "inf.yaml").write_text("space: {p: [inf]}\nassessment: {method: holdout}")
    done = knntune("tune", "customers.csv", "--config", config, "--trials", 1, "--json")
    result = json.loads(done.out)
    (trial,) = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{result['run_id']}'")
    assert result["best"]["p"] == trial.data.params["p"] == "inf"
    assert trial.data.metrics["inverse_p"] == 0
