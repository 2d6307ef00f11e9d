"""What all trainers share, and what those that descend a gradient do: optimiser and observation scaling."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.policies.experience.transitions import ABSENT, Transitions
from sparring.policies.networks import Network
from sparring.policies.settings import GradientAlgorithm, Schedule, scheduled
from sparring.policies.trainers.collective import Collective, largest
from sparring.policies.trainers.optimiser import Objective, Optimiser
from sparring.policies.trainers.running_mean_std import RunningMeanStd

Batch = Sequence[np.ndarray]
Take = Callable[[str, np.ndarray], np.ndarray]
"""From a column's name and row indices to those rows of it."""
GATHERED_BYTES = 2**18


class Trainer(ABC):
    counters: tuple[str, ...] = ("updates",)
    """Attributes that are saved as JSON."""

    def __init__(self, network: Network, seed: int, collective: Collective) -> None:
        self.network, self.collective = network, collective
        self.rng = np.random.default_rng(seed)
        self.updates = 0
        self.gauges: dict[str, float] = {}
        """Statistics that are reported as they now stand."""

    @abstractmethod
    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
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
    def __init__(self, network: Network, objective: Objective, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        spec, settings = network.spec, network.spec.algorithm
        assert isinstance(settings, GradientAlgorithm)
        self.objective = objective
        self.algorithm = settings
        self.optimiser = Optimiser(objective, replace(settings, compile=network.is_taped), collective)
        self.length = settings.sequence if network.memory_size else 1
        self.sequences = max(int(settings.minibatch) // (self.length * spec.members), 1)
        """A minibatch is this many sequences, each of `length` rows."""
        row_bytes = 4 * spec.members * network.preprocessor.layout.width + 64
        self._at_once = max(GATHERED_BYTES // (self.sequences * self.length * row_bytes), 1)
        readers = {"observation": network.preprocessor, "state": network.state_preprocessor}
        self.moments = {
            column: RunningMeanStd(preprocessor, collective)
            for column, preprocessor in readers.items()
            if preprocessor and preprocessor.standardises
        }
        assert settings.lr != "auto"
        self._lr: Schedule = settings.lr
        self._reported, self._reports = np.zeros(len(objective.reports)), 0

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        for column, moments in self.moments.items():
            counts = (
                transitions.ready
                if column == "state"
                else transitions.ready[:, None] & (transitions.seat != ABSENT)
            )
            moments.observe(getattr(transitions, column), counts)
        self.receive(transitions, steps, stale)

    def update(self, progress: float) -> None:
        self.gauges["lr"] = scheduled(self._lr, progress)
        self.learn(progress)
        for moments in self.moments.values():
            moments.apply(progress)

    @abstractmethod
    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None: ...

    @abstractmethod
    def learn(self, progress: float) -> None: ...

    def in_groups(self, starts: np.ndarray, gather: Callable[[np.ndarray], Batch]) -> Iterator[Batch]:
        """The minibatch for each line of `starts`. Small ones are gathered several at a time, which is
        quicker, so `gather` takes [update, sequence] and gives arrays [update, ...].
        """
        for first in range(0, len(starts), self._at_once):
            yield from zip(*gather(starts[first : first + self._at_once]), strict=True)

    def descend(self, batches: Iterable[Batch], count: int) -> np.ndarray:
        """Take `count` steps, or as many as the busiest learner. Returns the reports, [step, number]."""
        batches, reports = iter(batches), []
        for _ in range(int(largest(self.collective, count)[0])):
            report = self.optimiser.step(next(batches, None), self.gauges["lr"])
            self.updates += 1
            self.after_step()
            if report is not None:
                reports.append(report)
        if not reports:
            return np.empty((0, len(self._reported)))
        table = np.array(reports)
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
        moments = {name: array.copy() for name, array in self._moments_state().items()}
        return super().state() | self.optimiser.state() | moments

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        for name, array in self._moments_state().items():
            array[:] = state.get(name, 0)  # format 1 has none, so its scale counts as inherited
        self.optimiser.load_state(state)

    def _moments_state(self) -> dict[str, np.ndarray]:
        return {
            f"moments.{column}.{name}": array
            for column, moments in self.moments.items()
            for name, array in moments.state().items()
        }


def by_member(take: Take, name: str, rows: np.ndarray) -> np.ndarray:
    """A column at rows [..., time, sequence], as [..., time * sequence * member, ...]."""
    column, (*lead, time, count) = take(name, rows.ravel()), rows.shape
    return column.reshape(*lead, time * count * column.shape[1], *column.shape[2:])


def inputs_at(take: Take, rows: np.ndarray) -> list[np.ndarray]:
    """The arrays of `Inputs`, then the state, for rows [..., time, sequence]."""
    seen = [by_member(take, name, rows) for name in ("observation", "mask", "seat")]
    return [*seen, by_member(take, "memory", rows[..., :1, :]), take("state", flat(rows))]


def at(sequences: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """[time, sequence] at the places [update, sequence] -> [update, time, sequence]"""
    return sequences.take(chosen, 1).swapaxes(0, 1)


def flat(array: np.ndarray) -> np.ndarray:
    """[..., time, sequence] -> [..., time * sequence]"""
    return array.reshape(*array.shape[:-2], -1)


def shares(valid: np.ndarray) -> np.ndarray:
    """Weights that average over the valid entries of the last axis."""
    return valid / np.maximum(valid.sum(-1, np.float32, keepdims=True), 1)
