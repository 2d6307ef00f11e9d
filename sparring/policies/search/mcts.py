"""Monte Carlo tree search with random playouts: the `mcts:N` opponent."""

import numpy as np
from numba import njit

from sparring.envs.builtin.boards import Game
from sparring.envs.builtin.in_a_row import Rules, State, random_action, state_from, step
from sparring.errors import InputError
from sparring.policies.search.tree import (
    ROOT,
    allocate,
    back_up,
    best_action,
    descend,
    is_proven,
    plant,
    state_of,
)

EXPLORATION = 2.0
MOST_SIMULATIONS = 1_000_000


def random_playout_search(
    game: Game, observations: np.ndarray, simulations: int, rng: np.random.Generator
) -> np.ndarray:
    """A move for each unfinished position. observations: [positions, width] -> [positions]"""
    if not 1 <= simulations <= MOST_SIMULATIONS:
        raise InputError(f"mcts:N takes 1 to {MOST_SIMULATIONS:,} simulations a move, not {simulations:,}.")
    tree = allocate(game.rules, simulations)
    # One compiled call for each position, so that Ctrl-C is heard in between.
    return np.array([_search(game.rules, tree, row, simulations, rng) for row in observations], np.int64)


@njit(cache=True)
def _playout(rules: Rules, state: State, rng: np.random.Generator) -> float:
    """The result of random play, for the player who moved into `state`."""
    sign = -1.0
    while True:
        state, reward, over = step(rules, state, random_action(rules, state, rng))
        if over:
            return sign * reward
        sign = -sign


@njit(cache=True)
def _search(
    rules: Rules, tree: np.ndarray, observation: np.ndarray, simulations: int, rng: np.random.Generator
) -> int:
    size = plant(rules, tree, state_from(rules, observation), rng)
    for _ in range(simulations):
        leaf, size = descend(rules, tree, size, EXPLORATION, rng)
        node = tree[leaf]
        back_up(tree, leaf, node["proven"] if is_proven(node) else _playout(rules, state_of(node), rng))
        if is_proven(tree[ROOT]):
            break
    return best_action(tree)
