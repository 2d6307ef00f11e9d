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
    is_exploiter: bool = False
    """It is not the policy of those steps, but was trained against it."""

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
        return OpponentWeights(self.steps, weights, self.is_exploiter)


class Pool(dict[int, Snapshot]):
    """By steps, oldest first."""

    @property
    def exploiters(self) -> int:
        return sum(each.is_exploiter for each in self.values())

    def add(self, snapshot: Snapshot, size: int) -> None:
        """A full pool is thinned where it is densest, so that it spans the whole run. Exploiters stay."""
        self[snapshot.steps] = snapshot
        while len(steps := np.array([each.steps for each in self.values() if not each.is_exploiter])) > size:
            crowded = 1 + (steps[2:] - steps[:-2]).argmin() if len(steps) > 2 else 0
            del self[int(steps[crowded])]
