"""Monte Carlo tree search with random playouts: the `mcts:N` opponent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from sparring.envs.builtin.in_a_row import Rules
from sparring.envs.lookahead import boards
from sparring.envs.lookahead.simulator import Simulator
from sparring.policies.search import tree
from sparring.policies.search.growing import Result, check_simulations, search, settings_for
from sparring.policies.search.tree import Settings

EXPLORATION = 2.0
SIMULATIONS_A_CALL = 50_000
"""Of compiled code, which does not hear Ctrl-C."""
_UNUSED = np.empty((0, 0), np.float32)


def random_playout_search(
    simulator: Simulator, roots: Sequence[Any], simulations: int, rng: np.random.Generator
) -> Result:
    check_simulations(simulations, "mcts:N")
    settings = settings_for(simulator, tree.UCT, EXPLORATION)
    if isinstance(simulator, boards.BoardSimulator):
        return _on_boards(simulator, roots, settings, simulations, rng)

    def evaluate(slots: np.ndarray, *_: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return simulator.playouts(slots), _UNUSED, _UNUSED

    return search(simulator, roots, evaluate, settings, simulations, rng)


def _on_boards(
    simulator: boards.BoardSimulator,
    roots: Sequence[Any],
    settings: Settings,
    simulations: int,
    rng: np.random.Generator,
) -> Result:
    """A playout on bitboards takes less time than a call from Python, so the loop is compiled too."""
    result, at_once = Result.empty(len(roots), simulator.actions), max(SIMULATIONS_A_CALL // simulations, 1)
    for start in range(0, len(roots), at_once):
        observations = np.asarray(roots[start : start + at_once])
        _one_by_one(simulator.rules, observations, tuple(settings), simulations, rng, start, *result)
    return result


@njit(cache=True)
def _one_by_one(
    rules: Rules,
    observations: np.ndarray,
    settings: tuple[Any, ...],
    simulations: int,
    rng: np.random.Generator,
    start: int,
    best: np.ndarray,
    values: np.ndarray,
    visits: np.ndarray,
) -> None:
    """numba takes longer to type a named tuple than a small search does to run, so it makes them itself."""
    forest = tree.empty_forest(Settings(*settings), 1, simulations, 2, rules.actions)
    slots, returns = np.empty((len(forest.nodes), boards.SLOT_WIDTH), np.int64), np.empty((1, 2))
    seed, unused = np.empty(1, np.int64), np.empty((0, 0), np.float32)
    for root in range(len(observations)):
        boards.read(rules, observations[root : root + 1], slots)
        seed[0] = rng.random() * 2**53
        count = tree.plant(forest, simulations, seed)
        while count:
            boards.step(rules, slots, forest.moves, count, forest.settings.rule != tree.UCT)
            tree.attach(forest, count)
            if forest.counts[0]["leaves"]:
                boards.playout(rules, slots, forest.leaves[0], returns[0], rng)
                tree.absorb(forest, returns, unused, unused)
            count = tree.select(forest)
        tree.conclude(forest, best[start + root :], values[start + root :], visits[start + root :])
