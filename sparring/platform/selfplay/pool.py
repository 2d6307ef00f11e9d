"""The opponent pool: frozen snapshots of the policies from all through a run."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparring.platform.rollout.opponent_slots import OpponentWeights
from sparring.platform.rollout.opponents import Trained
from sparring.policies.networks import Network


@dataclass(frozen=True)
class Snapshot:
    steps: int
    networks: dict[str, Network]

    @staticmethod
    def of(networks: dict[str, Network], steps: int) -> Snapshot:
        return Snapshot(steps, {name: copy.deepcopy(network).cpu() for name, network in networks.items()})

    @property
    def player(self) -> Trained:
        return Trained(self.networks)

    @cached_property
    def opponent_weights(self) -> OpponentWeights:
        weights = {
            name: {key: tensor.numpy() for key, tensor in network.state_dict().items()}
            for name, network in self.networks.items()
        }
        return OpponentWeights(self.steps, weights)


class Pool(dict[int, Snapshot]):
    """By steps, oldest first."""

    def add(self, snapshot: Snapshot, size: int) -> None:
        """A full pool is thinned where it is densest, so that it always spans the whole run."""
        self[snapshot.steps] = snapshot
        while len(self) > size:
            steps = np.array(list(self))
            crowded = 1 + (steps[2:] - steps[:-2]).argmin() if len(steps) > 2 else 0
            del self[int(steps[crowded])]
