"""The built-in boards as a simulator. A root is an observation, and a slot holds two bitboards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import njit

from sparring.envs.builtin import in_a_row
from sparring.envs.builtin.boards import Game
from sparring.envs.builtin.in_a_row import Rules, State, is_legal, random_action
from sparring.envs.lookahead.simulator import NO_REFERENCE_COUNTS, OVER, STAY, Moves, Simulator
from sparring.envs.spaces import ObservationLayout

WIN = 1.0
MOVER, SLOT_WIDTH = 2, 3
"""A slot is the mover's stones, the other's stones, and the mover's seat."""


class BoardSimulator(Simulator):
    """Its functions are compiled, so that a search which needs no network can call them without Python."""

    zero_sum, bounds, most_slots = True, (-WIN, WIN), 50_000

    def __init__(self, game: Game) -> None:
        self.rules, self.agents, self.actions = game.rules, game.agents, game.rules.actions

    @contextmanager
    def opened(self, roots: Sequence[Any], slots: int, rng: np.random.Generator) -> Iterator[None]:
        self.slots, self.rng = np.empty((slots, SLOT_WIDTH), np.int64), rng
        read(self.rules, np.asarray(roots), self.slots)
        yield

    def step(self, moves: Moves, count: int, foresight: bool) -> None:
        step(self.rules, self.slots, moves, count, foresight)

    def observe(self, slots: np.ndarray, layout: ObservationLayout) -> np.ndarray:
        rows = layout.empty(len(slots))
        _observe(self.rules, self.slots[slots], rows)
        return rows

    def playouts(self, slots: np.ndarray) -> np.ndarray:
        returns = np.empty((len(slots), 2))
        for slot, row in zip(slots, returns, strict=True):
            playout(self.rules, self.slots, slot, row, self.rng)
        return returns


@njit(cache=True)
def read(rules: Rules, observations: np.ndarray, slots: np.ndarray) -> None:
    for slot, observation in enumerate(observations):
        slots[slot, 0], slots[slot, 1] = in_a_row.state_from(rules, observation)
        slots[slot, MOVER] = 0
        for entry in observation:
            slots[slot, MOVER] ^= entry != 0


@njit(cache=True)
def _observe(rules: Rules, slots: np.ndarray, rows: np.ndarray) -> None:
    for index, slot in enumerate(slots):
        in_a_row.observe(rules, (slot[0], slot[1]), rows[index])


@njit(cache=True)
def _can_win(rules: Rules, state: State) -> bool:
    for action in range(rules.actions):
        if is_legal(rules, state, action) and in_a_row.step(rules, state, action)[1] == WIN:
            return True
    return False


@njit(cache=True)
def _foresee(rules: Rules, state: State, action: int, replies: bool) -> float:
    """With `replies`, a move that lets the other player win at once is lost."""
    after, reward, over = in_a_row.step(rules, state, action)
    return reward if over else -WIN if replies and _can_win(rules, after) else np.nan


@njit(cache=True, forceinline=True, **NO_REFERENCE_COUNTS)
def step(rules: Rules, slots: np.ndarray, moves: Moves, count: int, foresight: bool) -> None:
    for row in range(count):
        move = moves.rows[row]
        source, target, is_root = move["source"], move["target"], move["action"] == STAY
        state, mover, reward, over = (slots[source, 0], slots[source, 1]), slots[source, MOVER], 0.0, False
        if not is_root:
            state, reward, over = in_a_row.step(rules, state, np.int64(move["action"]))  # type: ignore[arg-type]
            mover = 1 - mover
        slots[target, 0], slots[target, 1], slots[target, MOVER] = state[0], state[1], mover
        moves.rewards[row, 1 - mover], moves.rewards[row, mover] = reward, 0.0 - reward
        move["mover"], move["outcome"], move["probability"] = OVER if over else mover, 0, 1.0
        for action in range(rules.actions):
            moves.legal[row, action], moves.known[row, action] = is_legal(rules, state, action), np.nan
        for action in range(rules.actions if foresight or is_root else 0):
            if moves.legal[row, action]:
                moves.known[row, action] = _foresee(rules, state, action, foresight)


@njit(cache=True, **NO_REFERENCE_COUNTS)
def playout(
    rules: Rules, slots: np.ndarray, slot: int, returns: np.ndarray, rng: np.random.Generator
) -> None:
    state, mover, over = (slots[slot, 0], slots[slot, 1]), slots[slot, MOVER], False
    while not over:
        state, reward, over = in_a_row.step(rules, state, random_action(rules, state, rng))
        mover = 1 - mover
    returns[1 - mover], returns[mover] = reward, 0.0 - reward
