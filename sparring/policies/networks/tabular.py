"""What tables and bandits share. Their arrays are buffers, so they are saved and shipped like weights."""

from abc import abstractmethod
from typing import Any, Self

import numba
import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors import Executor
from sparring.policies.losses.tables import soft_policy
from sparring.policies.networks.base import Choice, Inputs, Mode, Network, Seen, draw
from sparring.policies.spec import PolicySpec


class TabularNetwork(Network):
    """Where an action has several choices, each combination of them is one action."""

    temperature = 0.0

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        self.actions = self.layout.combinations
        self.seats = len(spec.agents) if self.knows_seat else 1
        self.drawn_like = np.empty((0, 1), np.int64)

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
    def estimates(self, inputs: Inputs) -> np.ndarray:
        """[decision, action]: what each is thought to be worth."""

    @abstractmethod
    def explore(self, inputs: Inputs, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The actions to try in training."""

    def choose(self, seen: Seen, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        inputs = Inputs(*self.tensors(*seen))
        if mode == "train":
            chosen = self.explore(inputs, self.legal(inputs.mask.numpy()), rng)
        elif mode == "sample" and self.temperature:
            chosen = draw(self._policy(inputs)[0], rng.random(len(inputs.seat)))
        else:
            chosen = self._legal_estimates(inputs).argmax(1)
        return Choice(self.actions[chosen], seen[3], chosen[:, None])

    def q_values(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(self._legal_estimates(inputs))

    def probabilities(self, inputs: Inputs) -> Tensor:
        return self.by_option(self._policy(inputs)[0])

    def by_option(self, policy: np.ndarray) -> Tensor:
        """From the probability of each combination to that of each choice's options."""
        shares = np.zeros((len(policy), self.layout.mask_width))
        np.add.at(shares.T, self.layout.combined_options, policy.T[:, None])
        return torch.from_numpy(shares)

    def value(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(self._policy(inputs)[1])

    def _legal_estimates(self, inputs: Inputs) -> np.ndarray:
        return np.where(self.legal(inputs.mask.numpy()), self.estimates(inputs), -np.inf)

    def _policy(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        return soft_policy(self._legal_estimates(inputs), self.temperature)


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
