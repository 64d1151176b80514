import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info, threadpool_limits

from knntune import TunedKNNClassifier, threads


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blocks_that_overlap_leave_blas_as_they_found_it():
    threads._blas.cache_clear()  # Other tests may have loaded another BLAS since.
    with threadpool_limits(2, "blas"):
        first, second = threads.one_blas_thread(), threads.one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_the_count_of_cores_is_joblibs(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 37)
    monkeypatch.setattr(threads, "_count_cores", threads._count_cores.__wrapped__)
    assert [threads.count_threads(n) for n in (-1, -2, 99, None)] == [37, 36, 37, 1]


def test_one_job_reads_and_encodes_on_one_thread(monkeypatch):
    monkeypatch.setattr(threads, "LONG_ROWS", 0)
    monkeypatch.setattr(threads, "_count_cores", lambda _: 4)
    asked, spread = set(), threads.spread
    monkeypatch.setattr(threads, "spread", lambda *a: asked.add(a[-1]) or spread(*a))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 3))).add_prefix("v")
    for n_jobs in (1, 3):
        asked.clear()
        TunedKNNClassifier(n_trials=1, n_jobs=n_jobs).fit(frame, np.arange(99) % 2).predict(frame)
        assert asked == {n_jobs}
