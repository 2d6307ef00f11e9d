"""A trainer that wraps another, and changes what that one observes."""

import numpy as np
import torch
from torch import Tensor

from sparring.policies.networks.base import to_numpy
from sparring.policies.trainers.base import Trainer


class TrainerWrapper(Trainer):
    counters: tuple[str, ...] = ("progress",)
    prefix: str
    """Of its keys in a checkpoint."""

    def __init__(self, inner: Trainer, seed: int) -> None:
        super().__init__(inner.network, seed, inner.collective)
        self.inner, self.progress = inner, 0.0
        self.objective = inner.objective

    def update(self, progress: float) -> None:
        self.inner.update(progress)
        self.progress, self.updates = progress, self.inner.updates

    def statistics(self) -> dict[str, float]:
        return self.inner.statistics() | self.gauges

    def arrays(self) -> dict[str, Tensor]:
        """What it has to save besides its counters, as arrays that loading overwrites in place."""
        return {}

    def state(self) -> dict[str, np.ndarray]:
        own = super().state() | {name: to_numpy(each).copy() for name, each in self.arrays().items()}
        return self.inner.state() | {self.prefix + name: array for name, array in own.items()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.inner.load_state(state)
        self.updates = self.inner.updates
        if self.prefix + "json" in state:  # else it was turned on as the run was resumed
            super().load_state({"json": state[self.prefix + "json"]})
            for name, array in self.arrays().items():
                array.copy_(torch.tensor(state[self.prefix + name]))

    def replay_state(self) -> dict[str, np.ndarray]:
        return self.inner.replay_state()

    def load_replay(self, state: dict[str, np.ndarray]) -> None:
        self.inner.load_replay(state)
