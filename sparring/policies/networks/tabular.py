"""What tables and bandits share. Their arrays are buffers, so they are saved and shipped like weights."""

from abc import abstractmethod
from typing import Any, Self

import numba
import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors import Executor
from sparring.policies.losses.softmax import only_legal
from sparring.policies.losses.values import soft_policy
from sparring.policies.networks.base import Choice, Greedy, Inputs, Mode, Network, draw, to_numpy
from sparring.policies.networks.cells import Cells
from sparring.policies.spec import PolicySpec


class TabularNetwork(Network):
    """Where an action has several choices, each combination of them is one action."""

    temperature = 0.0
    cells: Cells

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        self.number_combinations()
        self.seats = spec.known_seats

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """It stays on the CPU, where NumPy and numba work on its buffers in place."""
        return self

    def keep(self, name: str, shape: tuple[int, ...], value: float = 0.0) -> None:
        self.register_buffer(name, torch.full(shape, value, dtype=torch.float64))

    def legal(self, mask: np.ndarray) -> np.ndarray:
        """[decision, options or 0] -> [decision, action]"""
        if not mask.shape[1]:
            return np.ones((len(mask), len(self.actions)), bool)
        return mask if self.layout.width == 1 else np.all(mask[:, self.layout.combined_options], axis=-1)

    @abstractmethod
    def estimates(self, inputs: Inputs) -> Tensor:
        """[decision, action]: the estimated value of each."""

    @abstractmethod
    def explore(self, seen: Inputs, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The actions to try in training. It works in NumPy, which is several times as quick here."""

    def states(self, inputs: Inputs) -> Tensor:
        return self.cells.of_tensors(*self.preprocessor.split(inputs.observation), inputs.seat)

    def greedy(self, inputs: Inputs) -> Greedy:
        scores = only_legal(self.estimates(inputs), self.legal_combinations(inputs.mask))
        return Greedy(scores.argmax(1, keepdim=True), inputs.memory)

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        if mode == "train":
            chosen = self.explore(seen, self.legal(seen.mask), rng)
        elif self.temperature:
            chosen = draw(to_numpy(self._policy(self.on_device(seen))[0]), rng.random(len(seen.seat)))
        else:
            return self.act(seen, rng, "greedy")
        return Choice(self.actions[chosen], seen.memory, chosen[:, None])

    def q_values(self, inputs: Inputs) -> Tensor:
        q, legal = self.estimates(inputs), self.legal_combinations(inputs.mask)
        return q if legal is None else q.where(legal, -torch.inf)

    def probabilities(self, inputs: Inputs) -> Tensor:
        return self.by_option(self._policy(inputs)[0])

    def value(self, inputs: Inputs) -> Tensor:
        policy, bonus = self._policy(inputs)
        return (policy * self.estimates(inputs)).sum(1) + bonus

    def _policy(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        return soft_policy(self.estimates(inputs), self.legal_combinations(inputs.mask), self.temperature)


@numba.njit(cache=True)
def best_of(scores: np.ndarray, legal: np.ndarray, uniform: float) -> int:
    """The legal action with the highest score. `uniform` picks among equals."""
    best, ties = -np.inf, 0
    for action in range(len(scores)):
        if legal[action] and scores[action] >= best:
            ties = ties + 1 if scores[action] == best else 1
            best = scores[action]
    left = int(uniform * ties)
    for action in range(len(scores)):
        if legal[action] and scores[action] == best:
            if not left:
                return action
            left -= 1
    return int(legal.argmax())


@numba.njit(cache=True)
def epsilon_greedy(scores: np.ndarray, legal: np.ndarray, epsilon: float, uniform: np.ndarray) -> np.ndarray:
    """scores, legal: [decision, action], uniform: [decision, 2] -> [decision]"""
    chosen, level = np.empty(len(scores), np.int64), np.zeros(scores.shape[1])
    for row in range(len(scores)):
        chosen[row] = best_of(
            level if uniform[row, 0] < epsilon else scores[row], legal[row], uniform[row, 1]
        )
    return chosen
