"""What all trainers share, and what those that descend a gradient do: optimiser and observation scaling."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from sparring.policies.experience.decisions import ABSENT, Decisions
from sparring.policies.networks import Network
from sparring.policies.networks.base import to_numpy
from sparring.policies.settings import DeepSettings, Schedule, scheduled
from sparring.policies.trainers.gradient import Gradient, Objective
from sparring.policies.trainers.moments import Moments
from sparring.policies.trainers.optimiser import Optimiser
from sparring.policies.trainers.peers import Peers, largest

Batch = list[np.ndarray]
Take = Callable[[str, np.ndarray], np.ndarray]
"""From a column's name and row indices to those rows of it."""


class Trainer(ABC):
    counters: tuple[str, ...] = ("updates",)
    """Attributes that are saved as JSON."""

    def __init__(self, network: Network, seed: int, peers: Peers) -> None:
        self.network, self.peers = network, peers
        self.rng = np.random.default_rng(seed)
        self.updates = 0
        self.gauges: dict[str, float] = {}
        """Statistics that are reported as they now stand."""

    @property
    def compile_seconds(self) -> float:
        return 0.0

    @abstractmethod
    def observe(self, decisions: Decisions, steps: int, stale: bool = False) -> None:
        """`stale`: they were sampled with older weights."""

    @abstractmethod
    def update(self, progress: float) -> None:
        """Make all updates that are due. Every learner must call it equally often."""

    def statistics(self) -> dict[str, float]:
        return dict(self.gauges)

    def state(self) -> dict[str, np.ndarray]:
        """Everything but the network's own state and the replay."""
        plain: dict[str, Any] = {name: getattr(self, name) for name in self.counters}
        text = json.dumps(plain | {"rng": self.rng.bit_generator.state})
        return {"json": np.frombuffer(text.encode(), np.uint8).copy()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        plain = json.loads(state["json"].tobytes())
        self.rng.bit_generator.state = plain["rng"]
        for name in self.counters:
            setattr(self, name, plain[name])

    def replay_state(self) -> dict[str, np.ndarray]:
        return {}

    def load_replay(self, state: dict[str, np.ndarray]) -> None:  # noqa: B027  (optional)
        """Take up what `replay_state` gave."""


class GradientTrainer(Trainer):
    def __init__(self, network: Network, objective: Objective, seed: int, peers: Peers) -> None:
        super().__init__(network, seed, peers)
        blueprint, settings = network.blueprint, network.blueprint.settings
        assert isinstance(settings, DeepSettings)
        self.objective = objective
        self.settings = settings
        self.gradient = Gradient(objective, network.device.type == "cpu" and settings.compile)
        self.optimiser = Optimiser(self.gradient, self.gradient.trained, settings, peers)
        self.length = settings.sequence if network.memory_size else 1
        self.sequences = max(int(settings.minibatch) // (self.length * blueprint.members), 1)
        """A minibatch is this many sequences, each of `length` rows."""
        readers = {"observation": network.reader, "state": network.state_reader}
        self.moments = {
            column: Moments(reader, peers)
            for column, reader in readers.items()
            if reader and reader.standardises
        }
        assert settings.lr != "auto"
        self._lr: Schedule = settings.lr
        self._reported, self._reports = np.zeros(len(objective.reports)), 0

    @property
    def compile_seconds(self) -> float:
        return self.gradient.compile_seconds

    def observe(self, decisions: Decisions, steps: int, stale: bool = False) -> None:
        for column, moments in self.moments.items():
            counts = (
                decisions.ready
                if column == "state"
                else decisions.ready[:, None] & (decisions.seat != ABSENT)
            )
            moments.observe(getattr(decisions, column), counts)
        self.receive(decisions, steps, stale)

    def update(self, progress: float) -> None:
        self.gauges["lr"] = scheduled(self._lr, progress)
        self.learn(progress)
        for moments in self.moments.values():
            moments.apply(progress)

    @abstractmethod
    def receive(self, decisions: Decisions, steps: int, stale: bool) -> None: ...

    @abstractmethod
    def learn(self, progress: float) -> None: ...

    def descend(self, batches: Iterable[Batch], count: int) -> np.ndarray:
        """Take `count` steps, or as many as the busiest learner. Returns the reports, [step, number]."""
        batches, reports = iter(batches), []
        for _ in range(int(largest(self.peers, count)[0])):
            batch = next(batches, None)
            report = self.optimiser.step(self.network.tensors(*batch) if batch else None, self.gauges["lr"])
            self.updates += 1
            self.after_step()
            if report is not None:
                reports.append(report)
        if not reports:
            return np.empty((0, len(self._reported)))
        table = to_numpy(torch.stack(reports))
        self._reported += table[:, : len(self._reported)].sum(0)
        self._reports += len(table)
        return table

    def after_step(self) -> None:
        """Called after each gradient step."""

    def statistics(self) -> dict[str, float]:
        """The gauges, and the objective's means since the last call."""
        means = {}
        if self._reports:
            means = dict(zip(self.objective.reports, (self._reported / self._reports).tolist(), strict=True))
        self._reported, self._reports = np.zeros_like(self._reported), 0
        return means | self.gauges

    def state(self) -> dict[str, np.ndarray]:
        moments = {f"moments.{column}": each.state() for column, each in self.moments.items()}
        return super().state() | self.optimiser.state() | moments

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        for column, moments in self.moments.items():
            moments.load_state(state[f"moments.{column}"])
        self.optimiser.load_state(state)


def by_member(column: np.ndarray) -> np.ndarray:
    """[row, member, ...] -> [row * member, ...]"""
    return column.reshape(column.shape[0] * column.shape[1], *column.shape[2:])


def inputs_at(take: Take, rows: np.ndarray) -> Batch:
    """The arrays of `Inputs`, then the state, for rows [time, sequence]."""
    flat = rows.ravel()
    observation, mask, seat = (by_member(take(name, flat)) for name in ("observation", "mask", "seat"))
    return [observation, mask, seat, by_member(take("memory", rows[0])), take("state", flat)]


def shares(valid: np.ndarray) -> np.ndarray:
    """Weights that average over the valid entries."""
    return valid.ravel().astype(np.float32) / (int(np.count_nonzero(valid)) or 1)
