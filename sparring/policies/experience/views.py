"""Views through the links: windows for n-step targets, and sequences for memory.

Row indices are laid out [time, sequence]. A sequence that stops early repeats its last row.
"""

from typing import NamedTuple

import numba
import numpy as np

from sparring.policies.experience.decisions import END


class Window(NamedTuple):
    """The target of rows[t, i], for t below the trained length, is

    paid + sum over j < n - 1 of weight[j] * gap[reached[j]] + weight[-1] * value[reached[-1]]

    where `reached` counts along rows.ravel(), and the other arrays are flat over (t, i).
    """

    rows: np.ndarray  # [length + n, sequence]
    valid: np.ndarray  # [length * sequence]
    paid: np.ndarray  # [length * sequence]
    reached: np.ndarray  # [n, length * sequence]
    weight: np.ndarray  # [n, length * sequence]


def window(
    next_row: np.ndarray,
    reward: np.ndarray,
    sign: np.ndarray,
    starts: np.ndarray,
    length: int,
    n: int,
    gamma: float,
) -> Window:
    return Window(*_window(next_row, reward, sign, starts, length, n, gamma))


@numba.njit(cache=True)
def _window(
    next_row: np.ndarray,
    reward: np.ndarray,
    sign: np.ndarray,
    starts: np.ndarray,
    length: int,
    n: int,
    gamma: float,
) -> tuple[np.ndarray, ...]:
    count = len(starts)
    rows = np.empty((length + n, count), np.int64)
    valid, paid = np.zeros(length * count, np.bool_), np.zeros(length * count, np.float32)
    reached, weight = np.empty((n, length * count), np.int64), np.zeros((n, length * count), np.float32)
    for i, row in enumerate(starts):
        outcomes, stopped = 0, False
        for t in range(length + n):
            rows[t, i] = row
            outcomes += not stopped and next_row[row] >= END
            stopped = next_row[row] < 0
            row = row if stopped else next_row[row]
        for t in range(length):
            at, discount = t * count + i, 1.0
            valid[at] = t < outcomes
            reached[:, at] = at + count
            for j in range(min(n, outcomes - t)):
                row = rows[t + j, i]
                if j > 0:
                    reached[j - 1, at], weight[j - 1, at] = at + j * count, discount
                paid[at] += discount * reward[row]
                discount *= 0.0 if next_row[row] == END else gamma * sign[row]
                reached[n - 1, at], weight[n - 1, at] = at + (j + 1) * count, discount
    return rows, valid, paid, reached, weight


@numba.njit(cache=True)
def sequences(next_row: np.ndarray, ready: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut the ready rows into runs of up to `length` linked rows: their rows, and which are real."""
    starts, taken = [], ~ready
    for start in range(len(next_row)):
        if not taken[start]:
            starts.append(start)
            row = start
            for _ in range(length):
                if row >= 0:
                    taken[row], row = True, next_row[row]
    rows, valid = np.empty((length, len(starts)), np.int64), np.zeros((length, len(starts)), np.bool_)
    for i, row in enumerate(starts):
        real = True
        for t in range(length):
            rows[t, i], valid[t, i] = row, real
            real = real and next_row[row] >= 0 and ready[next_row[row]]
            row = next_row[row] if real else row
    return rows, valid
