"""Perfect play, in games that are small enough to solve: the `perfect` opponent."""

from functools import cache

import numpy as np

from sparring.envs.builtin.in_a_row import Rules, State, is_legal, state_from, step

MOST_CELLS = 12


def is_solvable(rules: Rules) -> bool:
    return rules.rows * rules.columns <= MOST_CELLS


def perfect_moves(rules: Rules, observations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each position, one of the best moves at random. observations: [positions, width] -> [positions]"""
    results = np.array([_results(rules, state_from(rules, row)) for row in observations])
    return (results + 0.5 * rng.random(results.shape)).argmax(1)


@cache
def _results(rules: Rules, state: State) -> tuple[float, ...]:
    """What each move leads to if both play perfectly from then on: 1, 0 or -1, or -inf if it is illegal."""

    def result(action: int) -> float:
        if not is_legal(rules, state, action):
            return -np.inf
        after, reward, over = step(rules, state, action)
        return reward if over else -max(_results(rules, after))

    return tuple(map(result, range(rules.actions)))
