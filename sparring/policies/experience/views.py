"""Views through the links: windows for n-step targets, and sequences for memory.

Row indices are laid out [time, sequence]. A sequence that stops early repeats its last row.
"""

from typing import NamedTuple

import numba
import numpy as np

from sparring.policies.experience.transitions import END


class Window(NamedTuple):
    """What follows each of the first `length` rows of some sequences, one link after another.

    A target of j + 1 steps is sum(rewards[: j + 1]) + discounts[j] * value[reached[j]], where `reached`
    counts along an update's rows.ravel(). Past an episode's end nothing is paid, and the other two repeat.
    """

    rows: np.ndarray  # [update, length + n, sequence]
    linked: np.ndarray  # [update, n, length * sequence], whether this link does
    rewards: np.ndarray  # [update, n, length * sequence], discounted
    reached: np.ndarray  # [update, n, length * sequence]
    discounts: np.ndarray  # [update, n, length * sequence]


def window(
    next_row: np.ndarray,
    reward: np.ndarray,
    sign: np.ndarray,
    starts: np.ndarray,
    length: int,
    n: int,
    gamma: float,
) -> Window:
    """starts: [update, sequence]"""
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
    updates, count = starts.shape
    rows = np.empty((updates, length + n, count), np.int64)
    shape = updates, n, length * count
    linked, reached = np.zeros(shape, np.bool_), np.empty(shape, np.int64)
    rewards, discount = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    outcomes, so_far = np.empty(count, np.int64), np.empty(count)
    # Sequences are the innermost loop, so that the reads from a large replay wait for memory together.
    for u in range(updates):
        for i in range(count):
            rows[u, 0, i], outcomes[i] = starts[u, i], 0
        for t in range(length + n - 1):
            for i in range(count):
                row = rows[u, t, i]
                outcomes[i] += (t == 0 or next_row[rows[u, t - 1, i]] >= 0) & (next_row[row] >= END)
                rows[u, t + 1, i] = row if next_row[row] < 0 else next_row[row]
        for t in range(length):
            so_far[:] = 1.0
            for j in range(n):
                for i in range(count):
                    at, links = t * count + i, max(min(outcomes[i] - t, j + 1), 1)
                    if t + j < outcomes[i]:
                        row = rows[u, t + j, i]
                        linked[u, j, at], rewards[u, j, at] = True, so_far[i] * reward[row]
                        so_far[i] *= 0.0 if next_row[row] == END else gamma * sign[row]
                    reached[u, j, at], discount[u, j, at] = at + links * count, so_far[i]
    return rows, linked, rewards, reached, discount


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
