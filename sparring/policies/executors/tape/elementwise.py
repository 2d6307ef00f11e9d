"""Functions of up to three flat float32 arrays. Truth is 1 or 0, and NaN spreads as it does in torch."""

import math
from enum import IntEnum, auto
from typing import Any

import numba
import numpy as np

F = np.float32
ZERO, ONE = F(0), F(1)
LOWEST_EXPONENT, HIGHEST_EXPONENT = F(-87), F(88.3)
LN_2_HIGH = F(0.693359375)
"""It has few digits, so that its product with a whole number is exact."""
LN_2_LOW = F(math.log(2) - float(LN_2_HIGH))

loop: Any = numba.njit(error_model="numpy", fastmath={"contract"})


class Map(IntEnum):
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    MULTIPLY_ADD = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    WHERE = auto()
    RELU = auto()
    RELU_BACKWARD = auto()
    TANH = auto()
    TANH_BACKWARD = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    SQRT = auto()
    ABS = auto()
    TRUNCATE = auto()


@numba.njit(fastmath={"contract"}, forceinline=True)
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """2^k and e^r - 1, for x = k log 2 + r. Unlike the C library's exp, LLVM can vectorise it."""
    x = LOWEST_EXPONENT if x < LOWEST_EXPONENT else HIGHEST_EXPONENT if x > HIGHEST_EXPONENT else x
    k = np.floor(x * F(1 / math.log(2)) + F(0.5))
    r = x - k * LN_2_HIGH - k * LN_2_LOW
    series = F(1 / 2) + r * (F(1 / 6) + r * (F(1 / 24) + r * (F(1 / 120) + r * F(1 / 720))))
    # Added to 2^23, a whole number stands in the lowest bits, from where it moves up to the exponent.
    return np.int32(F(k + F(2**23 + 127)).view(np.int32) << 23).view(F), r + r * r * series


@loop
def apply(function: int, out: Any, a: Any, b: Any, c: Any, count: int) -> None:
    """A loop of its own for each function is what lets LLVM vectorise them."""
    if function == Map.ADD:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif function == Map.SUBTRACT:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif function == Map.MULTIPLY:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif function == Map.DIVIDE:
        for i in range(count):
            out[i] = a[i] / b[i]
    elif function == Map.MULTIPLY_ADD:
        for i in range(count):
            out[i] = a[i] * b[i] + c[i]
    elif function == Map.MAXIMUM:
        for i in range(count):
            out[i] = a[i] if (a[i] > b[i]) | (a[i] != a[i]) else b[i]
    elif function == Map.MINIMUM:
        for i in range(count):
            out[i] = a[i] if (a[i] < b[i]) | (a[i] != a[i]) else b[i]
    elif function == Map.LESS:
        for i in range(count):
            out[i] = ONE if a[i] < b[i] else ZERO
    elif function == Map.AT_MOST:
        for i in range(count):
            out[i] = ONE if a[i] <= b[i] else ZERO
    elif function == Map.EQUAL:
        for i in range(count):
            out[i] = ONE if a[i] == b[i] else ZERO
    elif function == Map.WHERE:
        for i in range(count):
            either, other = b[i], c[i]
            out[i] = other if a[i] == ZERO else either
    elif function == Map.RELU:
        for i in range(count):
            out[i] = ZERO if a[i] < ZERO else a[i]
    elif function == Map.RELU_BACKWARD:
        for i in range(count):
            gradient = a[i]
            out[i] = ZERO if b[i] <= ZERO else gradient
    elif function == Map.TANH:
        for i in range(count):
            power, rest = _exp_parts(a[i] + a[i])
            grown = power * rest + (power - ONE)
            out[i] = grown / (grown + F(2))
    elif function == Map.TANH_BACKWARD:
        for i in range(count):
            out[i] = a[i] * (ONE - b[i] * b[i])
    elif function == Map.EXP:
        for i in range(count):
            power, rest = _exp_parts(a[i])
            inside = ZERO if a[i] < LOWEST_EXPONENT else power * rest + power
            out[i] = F(np.inf) if a[i] > HIGHEST_EXPONENT else inside
    elif function == Map.EXPM1:
        for i in range(count):
            out[i] = math.expm1(a[i])
    elif function == Map.LOG:
        for i in range(count):
            out[i] = math.log(a[i])
    elif function == Map.LOG1P:
        for i in range(count):
            out[i] = math.log1p(a[i])
    elif function == Map.SQRT:
        for i in range(count):
            out[i] = math.sqrt(a[i])
    elif function == Map.ABS:
        for i in range(count):
            out[i] = abs(a[i])
    elif function == Map.TRUNCATE:
        for i in range(count):
            out[i] = np.trunc(a[i])
