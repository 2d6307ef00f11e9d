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
from sparring.policies.search.tree import Forest, Settings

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
    forest = Forest.empty(settings, 1, simulations, 2, simulator.actions)
    result, at_once = Result.empty(len(roots), simulator.actions), max(SIMULATIONS_A_CALL // simulations, 1)
    with simulator.opened(roots, len(roots), rng):
        for part in (slice(start, start + at_once) for start in range(0, len(roots), at_once)):
            found = Result(*(each[part] for each in result))
            _one_by_one(simulator.rules, simulator.slots[part], forest, simulations, found, rng)
    return result


@njit(cache=True)
def _one_by_one(
    rules: Rules,
    roots: np.ndarray,
    forest: Forest,
    simulations: int,
    result: Result,
    rng: np.random.Generator,
) -> None:
    slots, returns = np.empty((len(forest.nodes), roots.shape[1]), roots.dtype), np.empty((1, 2))
    seed, unused = np.empty(1, np.int64), np.empty((0, 0), np.float32)
    for root in range(len(roots)):
        for entry in range(roots.shape[1]):
            slots[0, entry] = roots[root, entry]
        seed[0] = rng.random() * 2**53
        count = tree.plant(forest, simulations, seed)
        while count:
            boards.step(rules, slots, forest.moves, count, forest.settings.rule != tree.UCT)
            tree.attach(forest, count)
            if forest.counts[0]["leaves"]:
                boards.playout(rules, slots, forest.leaves[0], returns[0], rng)
                tree.absorb(forest, returns, unused, unused)
            count = tree.select(forest)
        tree.conclude(forest, result.actions[root:], result.values[root:], result.visits[root:])
