"""The loops that a tape's instructions name. An instruction is a kind, ADDRESSES addresses, then numbers."""

import math
from enum import IntEnum, auto
from typing import Any

import numba
import numpy as np

from sparring.policies.executors.tape.elementwise import ONE, ZERO, F, apply, loop
from sparring.policies.executors.tape.machine import (
    FEW_ROWS,
    LANES,
    NARROW,
    ROWS,
    TILE,
    WIDEST,
    floats_at,
    multiply_block,
    transpose_tile,
)

ADDRESSES, NUMBERS = 6, 9
NEGLIGIBLE = F(1e-30)
"""Adam's moments are zeroed below this. They would decay into subnormal numbers, which are very slow."""


class Kind(IntEnum):
    COPY = auto()
    TRANSPOSE = auto()
    MAP = auto()
    SUM = auto()
    LARGEST = auto()
    PLACE_OF_LARGEST = auto()
    PRODUCT = auto()
    TAKE = auto()
    PUT = auto()
    TAKE_ROWS = auto()
    ADD_ROWS = auto()
    ADAM = auto()


@loop
def _copy(out: int, source: int, numbers: Any) -> None:
    """numbers: three sizes, then the three strides of `out` and of `source`."""
    count, to_step, from_step = numbers[2], numbers[5], numbers[8]
    for i in range(numbers[0]):
        for j in range(numbers[1]):
            to = floats_at(out + 4 * (i * numbers[3] + j * numbers[4]))
            start = floats_at(source + 4 * (i * numbers[6] + j * numbers[7]))
            if to_step == 1 and from_step == 1:
                for k in range(count):
                    to[k] = start[k]
            elif to_step == 1 and from_step == 0:
                value = start[0]
                for k in range(count):
                    to[k] = value
            else:
                for k in range(count):
                    to[k * to_step] = start[k * from_step]


@loop
def _transpose(out: int, source: int, numbers: Any) -> None:
    """A copy whose last axis is dense in `out`, and the middle one in `source`. The last tiles overlap."""
    out_step, source_step = 4 * numbers[4], 4 * numbers[8]
    for i in range(numbers[0]):
        to, start = out + 4 * i * numbers[3], source + 4 * i * numbers[6]
        for tile_column in range(0, numbers[2], TILE):
            k = min(tile_column, numbers[2] - TILE)
            for tile_row in range(0, numbers[1], TILE):
                j = min(tile_row, numbers[1] - TILE)
                transpose_tile(
                    to + j * out_step + 4 * k, out_step, start + k * source_step + 4 * j, source_step
                )


@numba.njit(fastmath={"reassoc", "nsz"})
def _sum(out: int, source: int, outer: int, count: int, inner: int) -> None:
    """Over the middle axis of [outer, count, inner], as the next two are."""
    for i in range(outer):
        to, start = floats_at(out + 4 * i * inner), source + 4 * i * count * inner
        if inner == 1:
            total, row = ZERO, floats_at(start)
            for j in range(count):
                total += row[j]
            to[0] = total
            continue
        for k in range(inner):
            to[k] = ZERO
        for j in range(count):
            row = floats_at(start + 4 * j * inner)
            for k in range(inner):
                to[k] += row[k]


@loop
def _largest(out: Any, source: Any, outer: int, count: int, inner: int, wants_place: bool) -> None:
    for i in range(outer):
        for k in range(inner):
            start = i * count * inner + k
            best, place = source[start], 0
            for j in range(1, count):
                value = source[start + j * inner]
                place, best = (j, value) if value > best else (place, best)
            out[i * inner + k] = F(place) if wants_place else best


@loop
def _product(out: int, start: int, left: int, right: int, numbers: Any) -> None:
    """numbers: rows, columns, depth, then strides: of the rows of `out` and `start`, the rows and columns of
    `left`, and the rows and panels of `right`. There is room for whole panels of LANES columns.
    """
    out_step, start_step, left_step, depth = 4 * numbers[3], 4 * numbers[4], 4 * numbers[5], numbers[2]
    for column in range(0, numbers[1], WIDEST):
        width = numbers[1] - column
        row = 0
        columns = right + 4 * (column // LANES) * numbers[8], 4 * numbers[7], 4 * numbers[8]
        while row < numbers[0]:
            rows = numbers[0] - row
            to = out + row * out_step + 4 * column, out_step
            first = start + row * start_step + 4 * column, start_step
            factors = left + row * left_step, left_step, 4 * numbers[6]
            if width <= NARROW:
                multiply_block(to, first, factors, columns, rows, depth, NARROW, NARROW)
                row += NARROW
            elif width <= WIDEST - LANES:
                multiply_block(to, first, factors, columns, rows, depth, ROWS, LANES)
                row += ROWS
            elif rows <= FEW_ROWS or ROWS < rows <= 2 * FEW_ROWS:
                multiply_block(to, first, factors, columns, rows, depth, FEW_ROWS, WIDEST)
                row += FEW_ROWS
            else:
                multiply_block(to, first, factors, columns, rows, depth, ROWS, WIDEST)
                row += ROWS


@loop
def _inside(place: Any, size: int) -> int:
    """Rows that pad a batch may hold anything, and must not reach outside an array."""
    return int(place) if ZERO <= place < size else 0


@loop
def _move_rows(out: int, source: int, places: Any, count: int, size: int, width: int, adds: bool) -> None:
    """`places` are rows of `out` if it adds, and else of `source`."""
    for i in range(count):
        near, far = 4 * width * i, 4 * width * _inside(places[i], size)
        to, start = floats_at(out + (far if adds else near)), floats_at(source + (near if adds else far))
        for k in range(width):
            to[k] = to[k] + start[k] if adds else start[k]


@loop
def _adam(weights: Any, mean: Any, square: Any, gradient: Any, settings: Any, count: int) -> None:
    """settings: the step's number, the rate, the gradient's divisor, 1 - each beta, and epsilon."""
    step, shrink, first, second, epsilon = (
        settings[0],
        ONE / settings[2],
        settings[3],
        settings[4],
        settings[5],
    )
    rate = F(settings[1] / (1 - (1.0 - first) ** step))
    stretch = F(1 / math.sqrt(1 - (1.0 - second) ** step))
    for i in range(count):
        slope = gradient[i] * shrink
        new_mean = mean[i] + first * (slope - mean[i])
        new_square = square[i] + second * (slope * slope - square[i])
        weights[i] -= rate * new_mean / (math.sqrt(new_square) * stretch + epsilon)
        mean[i] = ZERO if abs(new_mean) < NEGLIGIBLE else new_mean
        square[i] = ZERO if new_square < NEGLIGIBLE else new_square


@numba.njit(cache=True, nogil=True)
def run(instructions: np.ndarray) -> None:
    """numba's cache watches only this file: touch it after changing one that it imports."""
    for line in range(len(instructions)):
        kind, at, numbers = instructions[line, 0], instructions[line, 1:], instructions[line, 1 + ADDRESSES :]
        out, a, b, c = floats_at(at[0]), floats_at(at[1]), floats_at(at[2]), floats_at(at[3])
        if kind == Kind.MAP:
            apply(numbers[0], out, a, b, c, numbers[1])
        elif kind == Kind.COPY:
            _copy(at[0], at[1], numbers)
        elif kind == Kind.TRANSPOSE:
            _transpose(at[0], at[1], numbers)
        elif kind == Kind.PRODUCT:
            _product(at[0], at[1], at[2], at[3], numbers)
        elif kind == Kind.SUM:
            _sum(at[0], at[1], numbers[0], numbers[1], numbers[2])
        elif kind == Kind.TAKE:
            for i in range(numbers[0]):
                out[i] = a[_inside(b[i], numbers[1])]
        elif kind == Kind.PUT:
            for i in range(numbers[0]):
                place = _inside(b[i], numbers[1])
                out[place] = out[place] + a[i] if numbers[2] else a[i]
        elif kind == Kind.TAKE_ROWS or kind == Kind.ADD_ROWS:
            _move_rows(at[0], at[1], b, numbers[0], numbers[1], numbers[2], kind == Kind.ADD_ROWS)
        elif kind == Kind.ADAM:
            _adam(out, a, b, c, floats_at(at[4]), numbers[0])
        else:
            _largest(out, a, numbers[0], numbers[1], numbers[2], kind == Kind.PLACE_OF_LARGEST)
