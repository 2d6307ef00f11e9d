"""Tabular learning from returns: Monte Carlo, TD(n), SARSA and Q-learning."""

from dataclasses import replace
from typing import NamedTuple

import numba
import numpy as np

from sparring.policies.algorithms.tabular.algorithm import Sarsa
from sparring.policies.algorithms.tabular.network import Predictor, Table
from sparring.policies.experience.replay import Replay
from sparring.policies.experience.transitions import END, Transitions
from sparring.policies.losses.tables import (
    explorers_probability,
    explorers_value,
    soft_maximum,
    walk,
    whole_returns,
)
from sparring.policies.settings import scheduled
from sparring.policies.trainers.base import Trainer
from sparring.policies.trainers.collective import Collective

PATIENCE = 100
"""Visits for which an automatic step size stays near 1, while the values that it builds on are young."""
CONTROL_DECAY, PREDICTION_DECAY = 0.5, 0.75
"""After that it falls as this power of the visits, and in proportion to what is left of the run."""
RECENCY = 10
"""Monte Carlo control weighs a return by this power of the updates so far. Unlike a step size, that
forgets old policies equally fast for actions that are taken often and seldom."""


class UpdateRule(NamedTuple):
    gamma: float
    n: int
    """Rewards in each target, or 0 for the whole return."""
    on_policy: bool
    temperature: float
    epsilon: float
    softness: float
    lr: float
    """Below 0 for one that depends on the visits."""
    decay: float
    remaining: float


class TableTrainer(Trainer):
    """What all trainers of tables share."""

    network: Table
    counters = (*Trainer.counters, "progress")

    def __init__(self, network: Table, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        self.q, self.progress = network.q.numpy(), 0.0

    def update(self, progress: float) -> None:
        self.progress = progress
        self.gauges["epsilon"], _ = self.network.schedule(progress)

    def by_state(self, transitions: Transitions) -> Transitions:
        """The same transitions, with each state's number as its observation and masks by whole action."""
        states = self.network.cells(transitions.observation[:, 0], transitions.seat[:, 0])
        if transitions.initial_values is not None:
            untouched = (self.q[states] == self.network.algorithm.initial).all(1)
            self.q[states[untouched]] += transitions.initial_values[untouched, None]
        return replace(transitions, observation=states, mask=self.network.legal(transitions.mask[:, 0]))


class TemporalTrainer(TableTrainer):
    def __init__(self, network: Table, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        self.predicts = isinstance(network, Predictor)
        self.v = network.v.numpy() if isinstance(network, Predictor) else np.zeros(0)
        self.visits = np.zeros(self.q.shape)
        self.state_visits = np.zeros(len(self.v))
        capacity = self.algorithm.replay if self.algorithm.keeps_replay else 0
        self.replay = Replay(capacity) if capacity else None
        self._error, self._count = 0.0, 0

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        table = self.by_state(transitions)
        if stale and self.algorithm.follows_later_actions:
            table = self._corrected(table)
        # Latest first, so that a reward reaches the decisions before it in one pass.
        latest = np.flatnonzero(table.ready)[::-1].copy()
        self._learn(latest, table.columns())
        if self.replay is not None:
            self.replay.add(table)
            if (places := self.replay.draw(self.algorithm.replays * len(latest), self.rng)) is not None:
                self._learn(places, self.replay.columns)

    def _corrected(self, table: Transitions) -> Transitions:
        """As in V-trace (Espeholt et al. 2018), a share c = min(1, pi / mu) of a return goes on through each
        later action, and the rest ends there with the value of the policy pi as it is now:

            G = r + gamma ((1 - c) V' + c G')

        That is the usual return, of other rewards and discounts.
        """
        rows = np.flatnonzero(table.next >= 0)
        rows = rows[table.next[table.next[rows]] >= END]
        later, exploration = table.next[rows], self.network.epsilon.tolist()
        q, legal = self.q[table.observation[later]], table.mask[later]
        probability = explorers_probability(q, legal, table.action[later, 0, 0], *exploration)
        trace = np.minimum(probability * np.exp(-table.log_prob[later, 0]), 1)
        value = _values(np.where(legal, q, -np.inf), *exploration)
        reward, sign = table.reward.copy(), table.sign.copy()
        reward[rows] += self.algorithm.gamma * sign[rows] * (1 - trace) * value
        sign[rows] *= trace
        return replace(table, reward=reward, sign=sign)

    def _learn(self, rows: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        algorithm, (epsilon, softness) = self.algorithm, self.network.epsilon.tolist()
        rule = UpdateRule(
            gamma=float(algorithm.gamma),
            n=(algorithm.n_step or 0) if isinstance(algorithm, Sarsa) else 1,
            on_policy=isinstance(algorithm, Sarsa),
            temperature=float(algorithm.softness),
            epsilon=epsilon,
            softness=softness,
            lr=-1.0 if algorithm.lr == "auto" else float(scheduled(algorithm.lr, self.progress)),
            decay=PREDICTION_DECAY if self.predicts else CONTROL_DECAY,
            remaining=1.0 - self.progress,
        )
        self.updates += len(rows)
        weight = 1.0 if self.predicts or rule.n else float(self.updates) ** RECENCY
        arrays = [columns[name] for name in ("observation", "mask", "action", "next", "reward", "sign")]
        arrays += [self.q, self.visits, self.v, self.state_visits]
        self._error += _learn(rule, weight, rows, *arrays)
        self._count += len(rows)

    def statistics(self) -> dict[str, float]:
        error = {"error": self._error / self._count} if self._count else {}
        self._error, self._count = 0.0, 0
        return error | self.gauges

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | {"visits": self.visits.copy(), "state_visits": self.state_visits.copy()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        self.visits[:], self.state_visits[:] = state["visits"], state["state_visits"]

    def replay_state(self) -> dict[str, np.ndarray]:
        return self.replay.state() if self.replay is not None else {}

    def load_replay(self, state: dict[str, np.ndarray]) -> None:
        if self.replay is not None:
            self.replay.load(state)


@numba.njit(cache=True)
def _values(q: np.ndarray, epsilon: float, softness: float) -> np.ndarray:
    return np.array([explorers_value(each, epsilon, softness) for each in q], np.float64)


@numba.njit(cache=True)
def _learn(
    rule: UpdateRule,
    weight: float,
    rows: np.ndarray,
    state: np.ndarray,
    legal: np.ndarray,
    action: np.ndarray,
    next_row: np.ndarray,
    reward: np.ndarray,
    sign: np.ndarray,
    q: np.ndarray,
    visits: np.ndarray,
    v: np.ndarray,
    state_visits: np.ndarray,
) -> float:
    """Move each row's Q, and its V if there is one, towards its return. Returns the summed errors."""
    options, errors = np.empty(q.shape[1]), 0.0

    def worth(row: int) -> float:
        if len(v):
            return v[state[row]]
        for each in range(len(options)):
            options[each] = q[state[row], each] if legal[row, each] else -np.inf
        if rule.on_policy:
            return explorers_value(options, rule.epsilon, rule.softness)
        return soft_maximum(options, rule.temperature)

    def step_size(weights: float) -> float:
        if rule.lr >= 0:
            return rule.lr
        if not rule.n:
            return weight / weights
        return max(1 / weights, ((PATIENCE + 1) / (PATIENCE + weights)) ** rule.decay * rule.remaining)

    returns = np.zeros(0 if rule.n else len(next_row))
    if not rule.n:
        for row in np.flatnonzero(next_row < END):
            returns[row] = worth(int(row))
        returns = whole_returns(next_row, reward, sign, returns, rule.gamma)
    for row in rows:
        if rule.n:
            target, discount, last = walk(row, next_row, reward, sign, rule.n, rule.gamma)
            target += discount * worth(last)
        else:
            target = float(returns[row])
        at = state[row], action[row, 0, 0]
        visits[at] += weight
        errors += abs(target - q[at])
        q[at] += step_size(visits[at]) * (target - q[at])
        if len(v):
            state_visits[state[row]] += weight
            v[state[row]] += step_size(state_visits[state[row]]) * (target - v[state[row]])
    return errors
