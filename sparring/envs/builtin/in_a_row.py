"""The rules of k-in-a-row games, as pure compiled functions.

A state is two sets of cells: the mover's stones and the other player's. A set is an integer with
one bit for each cell, row by row from the top. A spare bit after each row keeps lines from
wrapping round the edge.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

State = tuple[int, int]
START: State = (0, 0)


class Rules(NamedTuple):
    """Numbers only, so that all games share one compiled and cached copy of each function."""

    rows: int
    columns: int
    length: int
    gravity: bool
    actions: int
    board: int
    """The set of all cells."""
    left_column: int


def in_a_row(length: int, *, rows: int, columns: int, gravity: bool) -> Rules:
    """With gravity an action is a column; without, it is a cell."""
    assert 2 <= length <= 4
    left_column = sum(1 << row * (columns + 1) for row in range(rows))
    board = left_column * ((1 << columns) - 1)
    return Rules(rows, columns, length, gravity, columns if gravity else rows * columns, board, left_column)


@njit(cache=True)
def _target(rules: Rules, state: State, action: int) -> int:
    """The cell that `action` fills, or the empty set if it is illegal."""
    empty = rules.board & ~(state[0] | state[1])
    if not rules.gravity:
        return empty & (1 << (action + action // rules.columns))
    above_an_empty_cell = empty >> (rules.columns + 1)
    return empty & ~above_an_empty_cell & (rules.left_column << action)


@njit(cache=True)
def _has_line(rules: Rules, stones: int) -> bool:
    """A line of up to four is two pairs, which may overlap."""
    ends = 0
    for direction in (1, rules.columns, rules.columns + 1, rules.columns + 2):
        pairs = stones & (stones >> direction)
        ends |= pairs & (pairs >> (rules.length - 2) * direction)
    return ends != 0


@njit(cache=True)
def is_legal(rules: Rules, state: State, action: int) -> bool:
    return 0 <= action < rules.actions and _target(rules, state, action) != 0


@njit(cache=True)
def step(rules: Rules, state: State, action: int) -> tuple[State, float, bool]:
    """After a legal action: the state as the other player sees it, the mover's reward, and the end."""
    mine, theirs = state[0] | _target(rules, state, action), state[1]
    won = _has_line(rules, mine)
    return (theirs, mine), 1.0 if won else 0.0, won or (mine | theirs) == rules.board


@njit(cache=True)
def random_action(rules: Rules, state: State, rng: np.random.Generator) -> int:
    """Uniform over the legal actions, of which there must be one."""
    while True:
        action = int(rng.random() * rules.actions)
        if is_legal(rules, state, action):
            return action


@njit(cache=True, inline="always")
def observe(rules: Rules, state: State, observation: np.ndarray) -> None:
    """Fill a flat [row, column, (mover, other)] observation."""
    mine, theirs = state
    at = np.uint64(0)  # unsigned, or numba would test every index for counting from the end
    for _ in range(rules.rows):
        for _ in range(rules.columns):
            observation[at], observation[at + np.uint64(1)] = mine & 1, theirs & 1
            mine, theirs, at = mine >> 1, theirs >> 1, at + np.uint64(2)
        mine, theirs = mine >> 1, theirs >> 1


@njit(cache=True)
def state_from(rules: Rules, observation: np.ndarray) -> State:
    """The inverse of `observe`."""
    mine, theirs = START
    for cell in range(rules.rows * rules.columns):
        bit = 1 << (cell + cell // rules.columns)
        mine |= bit if observation[2 * cell] else 0
        theirs |= bit if observation[2 * cell + 1] else 0
    return mine, theirs
