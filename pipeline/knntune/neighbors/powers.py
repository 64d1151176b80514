"""log2 and exp2 on vectors, for the powers in a Minkowski distance: `pow` does not vectorise.

Both split off the exponent's bits and sum a Taylor series on the rest, so the first term left out
bounds the error:

|         | log2, absolute | exp2, relative |
|---------|----------------|----------------|
| rough   | 1e-4           | 8e-4           |
| precise | rounding only  | rounding only  |

log2(1) is exactly 0 and exp2(0) exactly 1. log2 takes zero for about the smallest normal number;
exp2 stops there too, and its caller keeps the argument at or below the type's largest exponent.
"""

import math
from typing import Any

import numpy as np

from knntune.neighbors.compiling import inlined
from knntune.neighbors.simd import Vec, maximum, multiply_add, view


@inlined
def _polynomial(x: Vec, coefficients: tuple[float, ...]) -> Vec:
    value = multiply_add(x, coefficients[0], coefficients[1])
    for i in range(2, len(coefficients)):
        value = multiply_add(value, x, coefficients[i])
    return value


def _series(real: Any, integer: Any, log_terms: int, exp_terms: int) -> tuple[Any, Any]:
    digits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    whole = 2.0**digits  # From here up, the mantissa's bits are an integer.
    one_bits, cut_bits, whole_bits = (int(real(x).view(integer)) for x in (1, 0.5**0.5, whole))
    atanh = tuple(2 / math.log(2) / (2 * i + 1) for i in reversed(range(log_terms)))
    taylor = tuple(math.log(2) ** i / math.factorial(i) for i in reversed(range(exp_terms)))

    @inlined
    def log2(x: Vec) -> Vec:
        bits = view(x, integer) + (one_bits - cut_bits)
        exponent = view((bits >> digits) | whole_bits, real) - (whole + bias)
        rest = view((bits & ((1 << digits) - 1)) + cut_bits, real)  # From √½ to √2.
        ratio = (rest - 1.0) / (rest + 1.0)
        return multiply_add(ratio, _polynomial(ratio * ratio, atanh), exponent)

    @inlined
    def exp2(x: Vec) -> Vec:
        x = maximum(x, 2.0 - bias)
        rounded = x + 1.5 * whole
        rest = _polynomial(x - (rounded - 1.5 * whole), taylor)
        return view(view(rest, integer) + (view(rounded, integer) << digits), real)

    return log2, exp2


rough_log2, rough_exp2 = _series(np.float32, np.int32, log_terms=2, exp_terms=4)
precise_log2, precise_exp2 = _series(np.float64, np.int64, log_terms=10, exp_terms=14)
