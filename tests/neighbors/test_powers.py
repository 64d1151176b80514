"""The error bounds that the float screen's proof relies on."""

import numba
import numpy as np
import pytest

from knntune.neighbors import powers
from knntune.neighbors.simd import load, store


def apply(function, values):
    @numba.njit
    def run(array):
        for i in range(0, len(array), 8):
            store(array, i, function(load(array, i, 8)))

    results = values.copy()
    run(results)
    return results


@pytest.mark.parametrize(
    ("function", "dtype", "bound"),
    [(powers.rough_log2, np.float32, 1e-4), (powers.precise_log2, np.float64, 1e-14)],
)
def test_log2(function, dtype, bound):
    values = np.exp2(np.linspace(-60, 54, 400_000)).astype(dtype)
    assert np.abs(apply(function, values) - np.log2(values.astype(float))).max() < bound


@pytest.mark.parametrize(
    ("function", "dtype", "bound"),
    [(powers.rough_exp2, np.float32, 8e-4), (powers.precise_exp2, np.float64, 1e-15)],
)
def test_exp2(function, dtype, bound):
    values = np.linspace(-120, 120, 400_000).astype(dtype)
    assert np.abs(apply(function, values) / np.exp2(values.astype(float)) - 1).max() < bound
