"""The simulator for whatever is given as a game's state. Each library loads only if the state is its own."""

from __future__ import annotations

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np

from sparring.envs.builtin.boards import Game
from sparring.envs.lookahead.boards import BoardSimulator
from sparring.envs.lookahead.simulator import Simulator
from sparring.errors import InputError

STATES = "the live PettingZoo AEC environment, or the OpenSpiel state"
SIMULATORS = {
    "is_chance_node": "sparring.envs.lookahead.spiel:SpielSimulator",
    "last": "sparring.envs.lookahead.aec:AECSimulator",
}
"""By an attribute that marks a library's states. Each is built from one of them."""


def simulator_for(
    states: Sequence[Any] | None, observations: np.ndarray, board: Game | None
) -> tuple[Simulator, Sequence[Any]]:
    """With its roots. `board` is the built-in game with the same spaces, whose rules hold without states."""
    if states is None:
        if board is None:
            raise InputError(f"To search in this game, the policy needs state=: {STATES}.")
        return BoardSimulator(board), observations  # type: ignore[return-value]
    first = states[0]
    known = (own for mark, own in SIMULATORS.items() if hasattr(first, mark) and not isinstance(first, type))
    if (reference := next(known, None)) is None:
        raise InputError(
            f"Search needs a game of turns, and as its state {STATES}; not this {type(first).__name__}."
        )
    if board and reference == SIMULATORS["last"]:
        from sparring.envs.adapters.declarations import is_an_original_board

        if is_an_original_board(first):
            return simulator_for(None, observations, board)
    return resolve_name(reference)(first), states
