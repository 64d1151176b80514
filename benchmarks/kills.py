"""Kill a study at random moments, resume it each time, and compare it with one never killed.

    python benchmarks/kills.py [KILLS] [SEED]

It fails if a trial is lost, run again, logged twice or different, or if a run is left unfinished.
"""

import json
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient

from commands import make_table, start, write_table

ROWS, TRIALS = 6000, 200
LONGEST_LIFE = 9.0  # Seconds: a start-up and some trials.


def runs(folder: Path) -> tuple[list, list]:
    """The studies' runs and the trials'."""
    if not (folder / "mlflow.db").exists():
        return [], []
    found = MlflowClient(f"sqlite:///{folder}/mlflow.db").search_runs(["0"])
    return tuple([r for r in found if ("trial" in r.data.tags) == child] for child in (False, True))


def finished_trials(folder: Path) -> list[bytes]:
    """Their lines in the journal, which hold the moment that each ended."""
    studies, _ = runs(folder)
    journal = Path(studies[0].data.tags["optuna_journal"]).read_bytes() if studies else b""
    return [line for line in journal.split(b"\n")[:-1] if b'"points"' in line]


def tune(folder: Path, table: Path, life: float | None = None) -> dict | None:
    folder.mkdir(exist_ok=True)
    resume = [f"--resume={study.info.run_id}" for study in runs(folder)[0]]
    options = [f"--trials={TRIALS}", "--out=model", "--json", *resume]
    with start(folder, "knntune", "tune", table, *options) as process:
        try:
            return json.loads(process.communicate(timeout=life)[0])
        except subprocess.TimeoutExpired:
            process.kill()
            return None


def logged(folder: Path) -> list:
    studies, trials = runs(folder)
    assert len(studies) == 1
    assert {run.info.status for run in studies + trials} == {"FINISHED"}
    return sorted(
        (int(r.data.tags["trial"]), "winner" in r.data.tags, r.data.params, r.data.metrics)
        for r in trials
    )


def main(scratch: Path, kills: int = 20, seed: int = 0) -> None:
    table, rng = write_table(make_table(ROWS), scratch / "table.csv"), random.Random(seed)
    calm, rough = scratch / "calm", scratch / "rough"
    expected, kept, killed = tune(calm, table), [], 0
    while killed < kills:
        life = rng.uniform(1, LONGEST_LIFE)
        killed += tune(rough, table, life) is None
        earlier, kept = kept, finished_trials(rough)
        assert kept[: len(earlier)] == earlier
        print(f"kill {killed} at {life:.1f} s: {len(kept)} stored, {len(runs(rough)[1])} logged")
    result = tune(rough, table)
    assert finished_trials(rough)[: len(kept)] == kept and len(finished_trials(rough)) == TRIALS
    assert logged(rough) == logged(calm)
    assert all(result[key] == expected[key] for key in ("trials", "best", "test_error"))
    print(f"{kills} kills: all {TRIALS} trials are those of the study that was never killed")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder), *map(int, sys.argv[1:]))
