"""A trainer observes one policy's transitions, and updates its network in place."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.envs.spaces import ObservationLayout
from sparring.policies.experience import Transitions
from sparring.policies.experience.empty import empty_transitions
from sparring.policies.experience.transitions import NO_RUNNER
from sparring.policies.networks import Network
from sparring.policies.trainers.collective import Collective
from sparring.policies.trainers.objective import Objective

Arrays = dict[str, np.ndarray]


class Trainer(ABC):
    counters: tuple[str, ...] = ("updates",)
    """Attributes that are saved as JSON."""
    objective: Objective | None = None
    """Its training pass, if it descends a gradient."""

    def __init__(self, network: Network, seed: int, collective: Collective) -> None:
        self.network, self.collective = network, collective
        self.algorithm: Any = network.algorithm
        self.rng = np.random.default_rng(seed)
        self.updates = 0
        self.gauges: dict[str, float] = {}
        """Statistics that are reported as they now stand."""

    @abstractmethod
    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        """`stale`: they were sampled with older weights.

        Each learner gets its own rows, in any number of calls, but all count the same steps in a round.
        """

    @abstractmethod
    def update(self, progress: float) -> None:
        """Make all updates that are due. Every learner must call it equally often."""

    def no_transitions(self) -> Transitions:
        """To `observe` with steps whose rows went to other learners."""
        network, spec = self.network, self.network.spec
        empty = empty_transitions(
            observation=network.preprocessor.layout.empty(0, spec.members),
            options=network.layout.mask_width if spec.masked else 0,
            memory_size=network.memory_size,
            drawn_like=network.drawn_like,
            extras_width=network.extras_width,
            state=ObservationLayout(spec.state).empty(0) if spec.state else None,
        )
        return replace(empty, source=NO_RUNNER)

    def imitate(self, demonstrations: Transitions) -> None:
        """For an algorithm that does not learn from rewards: all that it will learn from."""
        raise NotImplementedError(f"{self.algorithm.name} must define `imitate` in its trainer.")

    def statistics(self) -> dict[str, float]:
        return dict(self.gauges)

    def state(self) -> Arrays:
        """Everything but the network's own state and the replay."""
        plain: dict[str, Any] = {name: getattr(self, name) for name in self.counters}
        text = json.dumps(plain | {"rng": self.rng.bit_generator.state})
        return {"json": np.frombuffer(text.encode(), np.uint8).copy()}

    def load_state(self, state: Arrays) -> None:
        plain = json.loads(state["json"].tobytes())
        self.rng.bit_generator.state = plain["rng"]
        for name in self.counters:
            setattr(self, name, plain[name])

    def replay_state(self) -> Arrays:
        return {}

    def load_replay(self, state: Arrays) -> None:  # noqa: B027  (optional)
        """Take up what `replay_state` gave."""


class JointTrainer:
    """Owns the policies of a run that have one class of algorithm. Here each of them learns by itself.

    A subclass may couple them: order their updates, or share a critic or a mixer among them.
    """

    def __init__(self, trainers: dict[str, Trainer]) -> None:
        self.trainers = trainers

    def observe(self, transitions: Mapping[str, Transitions], steps: int, stale: bool) -> None:
        """One rollout, by policy. A policy that had no seat in it is left out."""
        for name, own in transitions.items():
            self.trainers[name].observe(own, steps, stale)

    def update(self, progress: float) -> None:
        for trainer in self.trainers.values():
            trainer.update(progress)

    def statistics(self) -> dict[str, dict[str, float]]:
        return {name: trainer.statistics() for name, trainer in self.trainers.items()}

    def state(self) -> dict[str, Arrays]:
        """By policy. What they share goes under any one of them."""
        return {name: trainer.state() for name, trainer in self.trainers.items()}

    def load_state(self, state: Mapping[str, Arrays]) -> None:
        for name, trainer in self.trainers.items():
            trainer.load_state(state[name])
