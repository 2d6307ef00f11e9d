"""A trained network that looks ahead before it moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.errors import InputError
from sparring.policies.executors import EAGER, Executor
from sparring.policies.networks import Choice, Mode, Network
from sparring.policies.networks.base import Greedy, Inputs, to_numpy
from sparring.policies.search.growing import Result, check_simulations
from sparring.policies.search.guided import Guide
from sparring.policies.spec import PolicySpec


def with_search(networks: dict[str, Network], simulations: int) -> dict[str, Network]:
    check_simulations(simulations, "search")
    for network in networks.values():
        require_searchable(network.spec, "search")
    guide = Guide(networks)
    return {name: SearchingNetwork(network, guide, int(simulations)) for name, network in networks.items()}


def require_searchable(spec: PolicySpec, who: str) -> None:
    if spec.model.memory != "none":
        raise InputError(f"{who} needs a model without memory.")
    if spec.action.kind != "Discrete":
        raise InputError(f"{who} needs Discrete actions, and this policy has {spec.action}.")
    if spec.agents == ("agent",):
        raise InputError(f"{who} needs a game of turns: a built-in board, OpenSpiel's or a PettingZoo AEC's.")


class SearchingNetwork(Network):
    """It always plays the move that search prefers. Its values are those of the network within.

    The methods that every network has are given no states, so they serve only on the built-in boards.
    """

    def __init__(self, network: Network, guide: Guide, simulations: int) -> None:
        super().__init__(network.spec)
        self.network, self.guide, self.simulations = network, guide, simulations

    @property
    def unwrapped(self) -> Network:
        return self.network

    def search(self, seen: Inputs, states: Sequence[Any] | None = None) -> Result:
        return self.guide.search(self.network, seen, states, self.simulations)

    def act(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor = EAGER) -> Choice:
        return self.sample(seen, rng, mode, executor)

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        return Choice.of(self.search(seen).actions[:, None], seen)

    def greedy(self, inputs: Inputs) -> Greedy:
        return Greedy(self._moves(inputs)[:, None], inputs.memory)

    def probabilities(self, inputs: Inputs) -> Tensor:
        return torch.eye(self.layout.mask_width)[self._moves(inputs)]

    def value(self, inputs: Inputs) -> Tensor:
        return self.network.value(inputs)

    def q_values(self, inputs: Inputs) -> Tensor:
        return self.network.q_values(inputs)

    def _moves(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(self.search(Inputs(*map(to_numpy, inputs))).actions)
