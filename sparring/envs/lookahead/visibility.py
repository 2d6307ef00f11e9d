"""Whether an AEC environment that does not say so shows every agent all that happens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparring.envs.adapters.aec import AECCopy
from sparring.envs.lookahead.copying import fingerprint

POSITIONS, MOVES_COMPARED, DRAWS = 60, 4, 32

Start = Callable[[int], Any]
"""From a seed to a new game's position, which has the `game` and its `legal` moves."""
Play = Callable[[Any, int], Any]
"""From a position and an action to the next position, in a copy."""


def doubt_about(start: Start, play: Play, rng: np.random.Generator) -> str | None:
    """None if, along random games, every agent can tell what happened from what else might have."""
    starts, position = [start(seed) for seed in range(DRAWS)], None
    if doubt := _unseen_chance(starts, "how the game is set up"):
        return doubt
    for _ in range(POSITIONS):
        if not (position and position.legal):
            position = starts[rng.integers(DRAWS)]
        actions = rng.permutation(position.legal)[:MOVES_COMPARED].tolist()
        children = [play(position, action) for action in actions]
        if _state(play(position, actions[0]).game) != _state(children[0].game):
            draws = [play(position, actions[0]) for _ in range(DRAWS)]
            if doubt := _unseen_chance(draws, "what chance does in a move"):
                return doubt
        if doubt := _unseen(children, "which move was made"):
            return doubt
        position = children[0]
    return None


def _unseen_chance(draws: Sequence[Any], what: str) -> str | None:
    """Where few draws repeat, two that look alike might never have been met."""
    if len({_state(each.game) for each in draws if each.legal}) > len(draws) / 2:
        return f"there is too much chance in it to tell whether every agent sees {what}"
    return _unseen(draws, what)


def _unseen(alternatives: Sequence[Any], what: str) -> str | None:
    behind: dict[int, int] = {}
    for game in (each.game for each in alternatives if each.legal):
        env, state = game.env, _state(game)
        for agent in env.agents:
            view = fingerprint([agent, env.agent_selection, env.observe(agent), env.rewards])
            if behind.setdefault(view, state) != state:
                return f'"{agent}" does not always see {what}'
    return None


def _state(game: AECCopy) -> int:
    return fingerprint([game.env])
