"""A study on one Dask worker and on two, each held to a core; and the driver's cost for a trial.

    python benchmarks/cluster.py [speed] [driver]

Times are of the whole command. The driver and the scheduler share the workers' two cores.
"""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from distributed import Client

from commands import make_table, start, timed, write_table

ROWS = 100_000
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster(scratch, n_workers):
    """The scheduler's address, and its process."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", {"stdout": subprocess.DEVNULL}
    processes = [start(scratch, "dask", "scheduler", *LOOPBACK, "--port", port, **quiet)]
    try:
        for core in sorted(os.sched_getaffinity(0))[:n_workers]:
            worker = ["dask", "worker", address, *LOOPBACK, "--nthreads=1", "--no-nanny"]
            processes.append(start(scratch, "taskset", "--cpu-list", core, *worker, **quiet))
        with Client(address) as client:
            client.wait_for_workers(n_workers)
        yield address, psutil.Process(processes[0].pid)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def speed(scratch, table):
    command = ["knntune", "tune", table, "--trials=32", "--json"]
    runs = {"one process on two cores": timed(scratch, *command)}
    for n_workers in (1, 2):
        with cluster(scratch, n_workers) as (address, _):
            runs[f"{n_workers} worker(s)"] = timed(scratch, *command, "--scheduler", address)
    for name, run in runs.items():
        print(f"{name}: {run.seconds:.1f} s, cv_error {run.result['cv_error']}")
    _, one, two = runs.values()
    print(f"two workers are {one.seconds / two.seconds:.2f} times as fast as one")


def driver(scratch, table):
    """What further trials add. With no learned metric, the work after the study stays the same."""
    (config := scratch / "plain.yaml").write_text(
        "space: {metric_learning: none}\nstudy: {validation_rows: 2000}\n"
        "assessment: {baselines: false, test_fraction: 0.01}"
    )
    costs = []
    with cluster(scratch, 1) as (address, scheduler):
        for trials in (4, 4, 44):  # The first warms the cluster up.
            before = sum(scheduler.cpu_times()[:2])
            options = ["--config", config, "--trials", trials, "--scheduler", address]
            own = timed(scratch, "knntune", "tune", table, *options).cpu_seconds
            costs.append((own, sum(scheduler.cpu_times()[:2]) - before))
    for name, (_, few, many) in zip(("driver", "scheduler"), zip(*costs, strict=True), strict=True):
        print(f"{name}: {1000 * (many - few) / 40:.0f} ms of processor time for each trial")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        table = write_table(make_table(ROWS), Path(folder, "table.csv"))
        for name in sys.argv[1:] or ["speed", "driver"]:
            {"speed": speed, "driver": driver}[name](Path(folder), table)
