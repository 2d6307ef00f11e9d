"""What the Q family shares, whether it learns from replay or from fresh rollouts."""

import math

import numpy as np
import torch
from torch import Tensor

from sparring.policies.algorithms.q_learning.network import QNetwork
from sparring.policies.algorithms.q_learning.value_network import ValueNetwork
from sparring.policies.experience.transitions import Transitions
from sparring.policies.networks.base import Inputs
from sparring.policies.settings import QLearning, scheduled
from sparring.policies.trainers.base import Batch, GradientTrainer
from sparring.policies.trainers.collective import Collective, largest
from sparring.policies.trainers.optimiser import Objective

MARGIN = 0.2
"""When a return falls outside the head's range, the range grows this share of its width past it."""


def q_losses(network: QNetwork, inputs: Inputs, state: Tensor, action: Tensor, target: Tensor) -> Tensor:
    head, members = network.head, network.spec.members
    outputs, _, _ = network.outputs(inputs, training=True)
    taken = outputs.gather(1, action[:, :, None].expand(-1, 1, head.atoms))[:, 0]
    if network.algorithm.mixer != "none":
        # The head's range is that of one member's share of the team's return.
        team = network.mix(head.predict(taken)[0], inputs.seat, state)[:, None]
        taken, target = (team / members - head.centre) / head.radius, target / members
    return head.loss(taken, target)


class QTrainer(GradientTrainer):
    network: ValueNetwork
    settings: QLearning
    counters = (*GradientTrainer.counters, "range_is_set")

    def __init__(
        self, network: ValueNetwork, objective: Objective, seed: int, collective: Collective
    ) -> None:
        super().__init__(network, objective, seed, collective)
        settings = network.algorithm
        self.members = network.spec.members
        self.range_is_set = False
        self._lowest, self._highest = math.inf, -math.inf
        if settings.support != "auto":
            self._set_range(*(end / self.members for end in settings.support))
        for head in (skill.head for skill in network.skills):
            self.expect((head.centre - head.radius).item(), (head.centre + head.radius).item())
        usable = settings.symmetries and not network.memory_size and settings.mixer == "none"
        self._symmetries = [
            (np.array(each.observation), np.array(each.action), np.argsort(each.action))
            for each in (network.spec.symmetries if usable else ())
        ]

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        if not self.range_is_set and transitions.ready.any():
            rewards = transitions.reward[transitions.ready]
            if (transitions.sign < 0).any():
                rewards = np.concatenate([rewards, -rewards])
            bonus = self.network.temperature * max(self.network.most_entropy, 0)
            if rewards.any() or bonus:
                self.expect(rewards.min(), rewards.max() + bonus)
        super().observe(transitions, steps, stale)

    def update(self, progress: float) -> None:
        self.gauges["epsilon"] = epsilon = scheduled(self.algorithm.epsilon, progress)
        self.network.epsilon.fill_(epsilon)
        if not self.range_is_set:
            self.range_is_set = self.network.head.is_fitted  # by the run that `init` names
            self.fit_range()
        super().update(progress)

    def expect(self, low: float, high: float) -> None:
        """Note that returns reach this far, for the next `fit_range`."""
        self._lowest, self._highest = min(self._lowest, float(low)), max(self._highest, float(high))

    def fit_range(self) -> None:
        """Widen the head's range to hold all that is expected. All learners call it together."""
        if self.algorithm.support != "auto":
            return
        below, above = largest(self.collective, -self._lowest, self._highest)
        low, high = -below / self.members, above / self.members
        if low > high:
            return
        if not self.range_is_set:
            margin = MARGIN * max(high - low, 0.25 * max(-low, high))
            self._set_range(low - margin, high + margin)
            return
        centre, radius = self.network.head.centre.item(), self.network.head.radius.item()
        start, end = centre - radius, centre + radius
        if low < start or high > end:
            margin = MARGIN * (max(high, end) - min(low, start))
            self._set_range(low - margin if low < start else start, high + margin if high > end else end)

    def _set_range(self, low: float, high: float) -> None:
        keeps = self.range_is_set or self.network.head.is_fitted or bool(self.network.skills)
        self.network.head.move_range((low + high) / 2, (high - low) / 2, keep_predictions=keeps)
        if not self.range_is_set:
            self.network.mixer.set_unit(max(-low, high))
            self.range_is_set = True
            self.after_first_range()

    def after_step(self) -> None:
        self.network.head.redraw(self.rng)

    def after_first_range(self) -> None:
        """Called when the head's range is first set, which changes every prediction."""

    def mirror(self, sequences: int, action: np.ndarray, inputs: Batch) -> None:
        """Turn equal shares of each minibatch's sequences by each symmetry, in place."""
        parts = len(self._symmetries) + 1
        for index, (cells, options, renamed) in enumerate(self._symmetries):
            part = slice(index * sequences // parts, (index + 1) * sequences // parts)
            observations, masks, actions = (
                array.reshape(len(action) * action.shape[1] // sequences, sequences, array.shape[2])[:, part]
                for array in (inputs[0], inputs[1], action)
            )
            observations[:], actions[:] = observations.take(cells, 2), renamed[actions]
            if masks.size:
                masks[:] = masks.take(options, 2)


@torch.no_grad()
def reach(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """For each distribution [row, points], two deviations to either side of its mean, or its ends."""
    mean = (values * weights).sum(1)
    if values.shape[1] == 1:
        return mean, mean
    spread = 2 * ((values - mean[:, None]).square() * weights).sum(1).sqrt()
    return (mean - spread).maximum(values.amin(1)), (mean + spread).minimum(values.amax(1))
