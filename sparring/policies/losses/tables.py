"""Tabular backups, on arrays. An illegal action's Q is -inf where no `legal` is given."""

import math

import numba
import numpy as np

from sparring.policies.experience.transitions import END


@numba.njit(cache=True, inline="always")
def soft_maximum(q: np.ndarray, temperature: float) -> float:
    """T log sum exp(Q / T) over one state's actions, and their maximum at T = 0."""
    best = -np.inf
    for value in q:
        best = max(best, value)
    if temperature == 0:
        return best
    total = 0.0
    for value in q:
        total += math.exp((value - best) / temperature)
    return best + temperature * math.log(total)


@numba.njit(cache=True)
def soft_policy(q: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
    """softmax(Q / T), which is greedy at T = 0, and the soft maximum: [state, action], [state]."""
    policy, value = np.zeros_like(q), np.empty(len(q))
    for state, row in enumerate(q):
        value[state] = soft_maximum(row, temperature)
        if temperature == 0:
            policy[state, row.argmax()] = 1
        else:
            weights = np.exp((row - value[state]) / temperature)
            policy[state] = weights / weights.sum()
    return policy, value


@numba.njit(cache=True, inline="always")
def explorers_value(q: np.ndarray, epsilon: float, softness: float) -> float:
    """The mean of Q when a share `epsilon` of moves is random, and the rest follow softmax(Q / softness)."""
    best = soft_maximum(q, 0.0)
    count = total = weights = weighted = 0.0
    for value in q:
        if value > -np.inf:
            weight = _softmax_weight(value, best, softness)
            count, total = count + 1, total + value
            weights, weighted = weights + weight, weighted + weight * value
    return epsilon * total / count + (1 - epsilon) * weighted / weights


@numba.njit(cache=True)
def explorers_probability(
    q: np.ndarray, legal: np.ndarray, action: np.ndarray, epsilon: float, softness: float
) -> np.ndarray:
    """Of each action under that same policy. q, legal: [decision, action] -> [decision]"""
    probability = np.empty(len(q))
    for row, taken in enumerate(action):
        best, count, weights, own = -np.inf, 0, 0.0, 0.0
        for each, value in enumerate(q[row]):
            best = max(best, value) if legal[row, each] else best
        for each, value in enumerate(q[row]):
            if legal[row, each]:
                weight = _softmax_weight(value, best, softness)
                count, weights, own = count + 1, weights + weight, weight if each == taken else own
        probability[row] = epsilon / count + (1 - epsilon) * own / weights
    return probability


@numba.njit(cache=True, inline="always")
def _softmax_weight(value: float, best: float, softness: float) -> float:
    return math.exp((value - best) / softness) if softness else 1.0 * (value == best)


@numba.njit(cache=True, inline="always")
def walk(
    row: int, next_row: np.ndarray, reward: np.ndarray, sign: np.ndarray, n: int, gamma: float
) -> tuple[float, float, int]:
    """The discounted sum of up to n rewards from a row, then the discount and the row that follow."""
    paid, discount = 0.0, 1.0
    for _ in range(n):
        paid += discount * reward[row]
        if next_row[row] == END:
            return paid, 0.0, row
        discount *= gamma * sign[row]
        row = next_row[row]
        if next_row[row] < END:
            break
    return paid, discount, row


@numba.njit(cache=True)
def whole_returns(
    next_row: np.ndarray, reward: np.ndarray, sign: np.ndarray, value: np.ndarray, gamma: float
) -> np.ndarray:
    """Each row's discounted return. `value` stands in for the rest of an episode that was cut short."""
    returns = value.copy()
    for row in range(len(next_row) - 1, -1, -1):
        if next_row[row] >= END:
            later = returns[next_row[row]] if next_row[row] >= 0 else 0.0
            returns[row] = reward[row] + gamma * sign[row] * later
    return returns
