"""Time, peak memory and test error of `knntune tune` from 10,000 to 1,000,000 rows, on Linux.

    python benchmarks/large.py

Each run is a new process with a new store, from a CSV file to a model's folder. Every model is
then scored on the same further rows.
"""

import json
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from commands import make_table, start, write_table
from knntune.workflow.models import read_model

FRESH_ROWS = 100_000
RUNS = [(10_000, None), (100_000, None), (1_000_000, 300), (1_000_000, 30)]


def peak_memory(process: subprocess.Popen) -> float:
    """In GB, by the kernel's high-water mark. `getrusage` would count ours before the exec."""
    peak = 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = int(found[1])
        time.sleep(0.05)
    return peak * 1024 / 1e9


def main(scratch: Path) -> None:
    table = make_table(max(rows for rows, _ in RUNS) + FRESH_ROWS)
    fresh = table[-FRESH_ROWS:]
    for number, (rows, limit) in enumerate([RUNS[0], *RUNS]):  # The first one compiles.
        data, folder = write_table(table[:rows], scratch / "table.csv"), Path(mkdtemp(dir=scratch))
        options = ["--time-limit", limit] if limit else []
        began = time.perf_counter()
        with start(folder, "knntune", "tune", data, *options, "--out=model", "--json") as process:
            peak, result = peak_memory(process), json.load(process.stdout)
        seconds = time.perf_counter() - began
        error = (read_model(str(folder / "model")).predict(fresh) != fresh["label"]).mean()
        if number:
            print(
                f"{rows:>9,} rows, limit {limit}: {seconds:.0f} s, {peak:.2f} GB, "
                f"{result['trials']} trials, reported {result['test_error']:.2%}, "
                f"on fresh rows {error:.2%}",
                flush=True,
            )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
