"""A slowly moving reference policy, which the policy is pulled towards (Sokota et al. 2023).

The pull damps the cycles of self-play. As the reference follows the policy, the pull costs nothing
in the end: the two come to rest together, at an equilibrium of the game without it.
"""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Inputs, to_numpy
from sparring.policies.trainers.optimiser import as_one_buffer


class Magnet(nn.Module):
    def __init__(self, network: ActorCritic) -> None:
        super().__init__()
        self.reference = copy.deepcopy(network).requires_grad_(False)
        self.reference.reader = network.reader
        trained = (each.requires_grad for each in network.parameters())
        pairs = zip(self.reference.parameters(), trained, strict=True)
        self.weights = as_one_buffer([parameter for parameter, is_trained in pairs if is_trained])

    def forward(self, network: ActorCritic, inputs: Inputs, outputs: Tensor) -> Tensor:
        """For each decision, the divergence from the reference of the policy that gave `outputs`."""
        with torch.no_grad():
            anchor, _ = self.reference.outputs(inputs, True)
        return network.actor.divergence(outputs, self.reference.actor, anchor, inputs.mask)

    def follow(self, weights: Tensor, rate: float) -> None:
        self.weights.lerp_(weights, rate)

    def state(self) -> np.ndarray:
        return to_numpy(self.weights).copy()

    def load_state(self, weights: np.ndarray) -> None:
        self.weights.copy_(torch.tensor(weights))
