"""A slowly moving reference policy, which the policy is pulled towards (Sokota et al. 2023).

The pull damps the cycles of self-play. As the reference follows the policy, the pull costs nothing
in the end: the two come to rest together, at an equilibrium of the game without it.
"""

import math

import numpy as np
import torch
from torch import Tensor

from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import to_numpy
from sparring.policies.trainers.optimiser import as_one_buffer

CALM, STEEPNESS, MOST_FIRMNESS = 0.3, 4, 100.0
"""Play counts as calm once the advantages' mean square is below this share of the first round's."""


class Magnet:
    """The reference is the policy's target network."""

    def __init__(self, network: ActorCritic, lag: float) -> None:
        self.reference = network.make_target_network()
        self.reference.preprocessor = network.preprocessor
        trained = (each.requires_grad for each in network.parameters())
        pairs = zip(self.reference.parameters(), trained, strict=True)
        self.weights = as_one_buffer([parameter for parameter, is_trained in pairs if is_trained])
        self._lag, self._progress, self._first = lag, 0.0, 0.0

    def follow(self, weights: Tensor, progress: float) -> None:
        """Its pace is set by the run's progress, so one setting suits runs of any length."""
        self.weights.lerp_(weights, -math.expm1(-max(progress - self._progress, 0) / self._lag))
        self._progress = progress

    def take_units(self, network: ActorCritic) -> None:
        """Its actor's buffers are always the policy's, and so are not saved."""
        self.reference.actor.load_state_dict(dict(network.actor.named_buffers()), strict=False)

    def firmness(self, square: float) -> float:
        """A factor for all regularisers, from the advantages' mean square in this round.

        Their weights are in units of the advantages' deviation, which vanishes where best play leaves
        nothing to chance. They would then vanish too, and the later moves of other lines be forgotten.
        """
        self._first = self._first or square
        return min(max(CALM * self._first / square, 1.0) ** STEEPNESS, MOST_FIRMNESS) if square else 1.0

    def state(self) -> dict[str, np.ndarray]:
        return {
            "magnet.weights": to_numpy(self.weights).copy(),
            "magnet.progress": np.array([self._progress]),
            "magnet.first": np.array([self._first]),
        }

    def load_state(self, state: dict[str, np.ndarray], policy: Tensor) -> None:
        """In a run that had no magnet so far, it starts as the `policy`."""
        if "magnet.weights" in state:
            policy, self._progress = torch.tensor(state["magnet.weights"]), state["magnet.progress"].item()
            self._first = state["magnet.first"].item()
        self.weights.copy_(policy)
