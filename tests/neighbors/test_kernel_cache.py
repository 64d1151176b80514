"""Kernels are compiled once, whichever copy of the package needs them."""

import sys

import numpy as np

from job import run
from knntune.neighbors import kernel_cache
from knntune.neighbors.compiling import kernel, on_compile, step
from knntune.tracking.bundling import bundle_code

COUNTING = """
import sys, importlib, numpy as np
own = lambda name: importlib.import_module(f"{sys.argv[1]}.neighbors.{name}")
with own("compiling").on_compile(lambda: print("compiled")):
    tally = own("records").Tally(np.zeros(0, np.int32), np.zeros((0, 0)))
    found = own("pairwise").PairwiseIndex(np.eye(3), tally).search(np.array([[3.0, 1, 2]]), 2)
print(found.indices.tolist())
"""


def test_a_models_copy_of_the_code_finds_the_installed_packages_kernels(tmp_path):
    def output(package):
        command = sys.executable, "-c", COUNTING, package
        return run(tmp_path, *command, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout.splitlines()

    assert output("knntune") == ["compiled", "[[1, 2]]"]
    assert output(bundle_code(tmp_path).name) == ["[[1, 2]]"]


@step
def twice(x):
    return 2 * x


def test_a_damaged_file_is_compiled_again(tmp_path, monkeypatch):
    def compiles():
        def double(values):
            values[0] = twice(values[0])

        heard, values = [], np.ones(1)
        with on_compile(lambda: heard.append(True)):
            kernel(double)(values)
        assert values[0] == 2
        return bool(heard)

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert compiles() and not compiles()
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert compiles() and not compiles()


def test_other_code_has_another_name(tmp_path):
    for name, text in {"a": "x = 1", "b": "x = 2"}.items():
        (tmp_path / name).write_text(text)
    assert len({kernel_cache.digest_of_code(str(file)) for file in tmp_path.iterdir()}) == 2
