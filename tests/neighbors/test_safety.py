"""The search from threads, after a fork, in a read-only install and on a plain processor."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import knntune
from knntune import KNNClassifier, kneighbors

POINTS = np.random.default_rng(0).normal(size=(4000, 6))


def search(p=2):
    return kneighbors(POINTS, POINTS[:1500], 9, p)[1]


def test_concurrent_searches():
    powers = [1, 2, np.inf, 1.5] * 3
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_array_equal(list(pool.map(search, powers)), [search(p) for p in powers])


def test_concurrent_first_use_of_one_classifier():
    labels = POINTS[:, 0] > POINTS[:, 1]
    shared = KNNClassifier().fit(POINTS, labels)
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(shared.predict_proba, np.array_split(POINTS, 16)))
    expected = KNNClassifier().fit(POINTS, labels).predict_proba(POINTS)
    np.testing.assert_array_equal(np.vstack(parts), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_search_after_a_fork():
    before = search()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(search).get(timeout=60), before)


def test_no_writable_folder_and_a_plain_processor(tmp_path):
    package = tmp_path / "knntune"
    shutil.copytree(Path(knntune.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # A file where the cache folder would go stops even root from writing there.
    (tmp_path / "home").touch()
    np.save(tmp_path / "points.npy", POINTS)
    np.save(tmp_path / "turn.npy", np.eye(POINTS.shape[1], 200))
    script = """
import numpy as np, knntune
points = np.load("points.npy")
found = [knntune.kneighbors(points, points[:1500], 9, p, algorithm="brute")[1]
         for p in (1, 2, np.inf, 1.5)]
found.append(knntune.kneighbors(wide := points @ np.load("turn.npy"), wide[:1500], 9)[1])
np.save("found.npy", found)
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": ""}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert not list(tmp_path.rglob("*.kernel"))
    expected = [search(p) for p in (1, 2, np.inf, 1.5, 2)]
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), expected)
