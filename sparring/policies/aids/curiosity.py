"""A reward for doing what is new: about 1 the first time, and less with each repetition."""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sparring.policies.aids.around import Around
from sparring.policies.experience.decisions import ABSENT, END, Decisions
from sparring.policies.networks.base import to_numpy
from sparring.policies.networks.lookup.table import Table
from sparring.policies.networks.reader import width_of
from sparring.policies.trainers.base import Trainer

UNITS, OUTPUTS, MOST_HEADS = 128, 16, 32
FREQUENCY = 3.0
"""Observations that lie closer than about its inverse, in standardised units, look alike."""
MINIBATCH, LR = 64, 0.002


def curious(inner: Trainer, weight: float, seed: int) -> Trainer:
    return (Counting if isinstance(inner.network, Table) else Distilling)(inner, weight, seed)


class Curious(Around):
    """The reward fades to nothing over the run, so the last policy serves the real one alone."""

    def __init__(self, inner: Trainer, weight: float, seed: int) -> None:
        super().__init__(inner, seed)
        self.weight = weight

    def observe(self, decisions: Decisions, steps: int, stale: bool = False) -> None:
        rows, members = np.nonzero((decisions.next >= END)[:, None] & (decisions.seat != ABSENT))
        if len(rows):
            taken = (getattr(decisions, name)[rows, members] for name in ("observation", "seat", "action"))
            novelty = self.novelty(*taken, learns=decisions.ready[rows])
            by_row = np.bincount(rows, novelty, len(decisions)) / decisions.seat.shape[1]
            bonus = self.weight * (1 - self.progress) * by_row
            decisions = replace(decisions, reward=decisions.reward + bonus.astype(np.float32))
            self.gauges["novelty"] = float(novelty.mean())
        self.inner.observe(decisions, steps, stale)

    @abstractmethod
    def novelty(self, *taken: np.ndarray, learns: np.ndarray) -> np.ndarray:
        """Of each observation, seat and action. Those marked in `learns` become more familiar."""


class Counting(Curious):
    """1 / the number of times that the action was taken in the state."""

    network: Table

    def __init__(self, inner: Trainer, weight: float, seed: int) -> None:
        super().__init__(inner, weight, seed)
        self.counts = np.zeros(self.network.q.shape, np.int64)

    def novelty(self, *taken: np.ndarray, learns: np.ndarray) -> np.ndarray:
        observation, seat, action = taken
        state = self.network.cells(observation, seat)
        np.add.at(self.counts, (state, action[:, 0]), learns)
        return 1 / np.maximum(self.counts[state, action[:, 0]], 1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"counts": self.counts}


class Distilling(Curious):
    """The error in predicting a fixed random function of the observation (Burda et al. 2019).

    Each discrete action has a function of its own, so that an untried one is new even in a known place.
    """

    def __init__(self, inner: Trainer, weight: float, seed: int) -> None:
        super().__init__(inner, weight, seed)
        network, space = self.network, self.network.blueprint.observation
        self.heads = min(math.prod(network.layout.choices), MOST_HEADS) if network.layout.discrete else 1
        width, outputs = sum(width_of(leaf) for _, leaf in space.leaves), self.heads * OUTPUTS
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.target, first, last = (
                nn.Linear(width, outputs),
                nn.Linear(width, UNITS),
                nn.Linear(UNITS, outputs),
            )
            nn.init.normal_(self.target.weight, std=FREQUENCY / math.sqrt(space.size))
            nn.init.uniform_(self.target.bias, -math.pi, math.pi)
            nn.init.normal_(first.weight, std=1 / math.sqrt(space.size))
            nn.init.zeros_(last.weight)
        self.predictor = nn.Sequential(first, nn.ReLU(), last)
        self.parts = nn.ModuleList([self.target.requires_grad_(False), self.predictor]).to(network.device)
        self.optimiser = torch.optim.Adam(self.predictor.parameters(), LR, fused=True)

    def novelty(self, *taken: np.ndarray, learns: np.ndarray) -> np.ndarray:
        order = self.rng.permutation(len(learns))
        head = taken[2][order, 0].astype(np.int64) % self.heads
        tensors = self.network.tensors(taken[0][order], head, learns[order].astype(np.float32))
        novelty = np.empty(len(order))
        parts = max(len(order) // MINIBATCH, 1)
        for rows, *batch, counted in zip(
            np.array_split(order, parts), *(t.tensor_split(parts) for t in tensors), strict=True
        ):
            error = self._error(*batch)
            self.optimiser.zero_grad()
            (error @ counted).backward()
            self.optimiser.step()
            novelty[rows] = to_numpy(error)
        return novelty

    def _error(self, observation: Tensor, head: Tensor) -> Tensor:
        seen = torch.cat(self.network.reader(observation), 1)
        miss = (self.predictor(seen) - math.sqrt(2) * self.target(seen).cos()).view(len(seen), -1, OUTPUTS)
        return miss[torch.arange(len(seen), device=seen.device), head].square().mean(1)

    def state(self) -> dict[str, np.ndarray]:
        weights = {
            f"curiosity.{name}": to_numpy(each).copy() for name, each in self.parts.state_dict().items()
        }
        return super().state() | weights

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        for name, tensor in self.parts.state_dict().items():
            if f"curiosity.{name}" in state:
                tensor.copy_(torch.tensor(state[f"curiosity.{name}"]))
