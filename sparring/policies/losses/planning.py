"""Exact values of a known finite MDP: value iteration and policy iteration, hard or soft."""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np

from sparring.envs.finite import FiniteMDP
from sparring.errors import InputError
from sparring.policies.losses.tables import soft_maximum, soft_policy

TOLERANCE = 1e-9
"""How far the values may lie from the exact ones, as a share of the largest reward if that is below 1."""
ROUNDING = 8 * np.finfo(float).eps
MOST_SWEEPS = 10**6
MOST_UNDISCOUNTED_SWEEPS, MOST_BACKUPS = 50_000, 10**10
"""Without a discount the values may grow for ever, so it gives up sooner."""
ENDLESS = (
    "With gamma 1 the values here do not settle: an episode can go on for ever while rewards add up. "
    "Give a gamma below 1."
)


class Model(NamedTuple):
    """Q = reward + gamma * M V. M has a row for each state and action, and is compressed by rows."""

    reward: np.ndarray
    """[state, action], -inf for an illegal action."""
    starts: np.ndarray
    successor: np.ndarray
    weight: np.ndarray
    """Probabilities, with 0 for an end, and negative where the opponent moves next."""

    @staticmethod
    def of(mdp: FiniteMDP) -> Model:
        reward, legal = np.full(mdp.legal.shape, -np.inf), mdp.legal
        reward[legal] = np.add.reduceat(mdp.probability * mdp.reward, mdp.starts[:-1][legal.ravel()])
        return Model(reward, mdp.starts, mdp.successor, np.where(mdp.terminal, 0, mdp.probability))


class Solution(NamedTuple):
    q: np.ndarray
    iterations: int


@numba.njit(cache=True)
def sweep(
    model: Model, gamma: float, temperature: float, q: np.ndarray, values: np.ndarray, backwards: bool
) -> float:
    """Back up every state in place, each from the latest values. Returns the largest change."""
    reward, starts, successor, weight = model
    (states, actions), change = q.shape, 0.0
    for index in range(states):
        state = states - 1 - index if backwards else index
        for action in range(actions):
            pair, later = state * actions + action, 0.0
            for outcome in range(starts[pair], starts[pair + 1]):
                later += weight[outcome] * values[successor[outcome]]
            q[state, action] = reward[state, action] + gamma * later
        value = soft_maximum(q[state], temperature)
        change, values[state] = max(change, abs(value - values[state])), value
    return change


def value_iteration(model: Model, gamma: float, temperature: float = 0.0) -> Solution:
    # From below, a maximum takes up at once what its neighbours have learned. From above it would
    # prefer those that have not, and news would spread by one state in each sweep.
    floor = min(model.reward.max(1).min(), 0) / (1 - gamma) if gamma < 1 else 0.0
    q, values = np.empty_like(model.reward), np.full(len(model.reward), floor)
    enough = _tolerance(model) * max(1 - gamma, 1e-4)
    most = MOST_SWEEPS if gamma < 1 else min(MOST_UNDISCOUNTED_SWEEPS, MOST_BACKUPS // len(model.weight))
    for sweeps in range(1, most):
        change = sweep(model, float(gamma), float(temperature), q, values, sweeps % 2 == 1)
        if change <= max(enough, ROUNDING * np.abs(values).max()):
            return Solution(q, sweeps)
    raise InputError(
        ENDLESS if gamma == 1 else "Value iteration is too slow for this gamma. Use policy iteration."
    )


def policy_iteration(model: Model, gamma: float, temperature: float = 0.0) -> Solution:
    """It starts from random play, which ends every episode that any policy can end."""
    from scipy import sparse, special
    from scipy.sparse.linalg import splu

    states, actions = model.reward.shape
    moves = sparse.csr_array((model.weight, model.successor, model.starts), (states * actions, states))
    legal, tolerance = model.reward > -np.inf, _tolerance(model) * max(1 - gamma, 1e-4)
    reward, policy = np.where(legal, model.reward, 0), legal / legal.sum(1, keepdims=True)
    iterations = 0
    while True:
        iterations += 1
        choices = sparse.csr_array((policy.ravel(), np.arange(policy.size), np.arange(states + 1) * actions))
        paid = (policy * reward + temperature * special.entr(policy)).sum(1)
        try:
            values = splu((sparse.eye_array(states) - gamma * choices @ moves).tocsc()).solve(paid)
        except RuntimeError:  # the matrix is singular
            raise InputError(ENDLESS) from None
        q = model.reward + gamma * (moves @ values).reshape(states, actions)
        better, best = soft_policy(q, float(temperature))
        # Changing only for a clear gain keeps it from going round among equally good actions.
        gains = best - values > max(tolerance, 16 * ROUNDING * np.abs(values).max())
        if np.array_equal(policy[gains], better[gains]):
            return Solution(q, iterations)
        policy[gains] = better[gains]


def _tolerance(model: Model) -> float:
    return TOLERANCE * min(np.abs(model.reward[model.reward > -np.inf]).max(), 1) or TOLERANCE


METHODS = {"value-iteration": value_iteration, "policy-iteration": policy_iteration}
