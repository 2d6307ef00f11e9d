"""The trainers of the Q family: what they share, and the one that learns from replay."""

import math

import numpy as np

from sparring.policies.algorithms.q_learning.value_network import ValueNetwork
from sparring.policies.experience import Transitions
from sparring.policies.settings import scheduled
from sparring.policies.trainers import Collective, GradientTrainer, ReplayTrainer
from sparring.policies.trainers.base import Arrays
from sparring.policies.trainers.collective import largest

MARGIN = 0.2
"""When a return falls outside the head's range, the range grows this share of its width past it."""


class QTrainer(GradientTrainer):
    """Keeps the head's range around the returns, as PopArt does."""

    network: ValueNetwork
    counters = (*GradientTrainer.counters, "range_is_set")

    def __init__(self, network: ValueNetwork, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        algorithm = self.algorithm
        self.range_is_set = False
        self._lowest, self._highest = math.inf, -math.inf
        if algorithm.support != "auto":
            self._set_range(*(end / self.members for end in algorithm.support))
        for head in (skill.head for skill in network.skills):
            self.expect((head.centre - head.radius).item(), (head.centre + head.radius).item())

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
        # Several learners are to draw the same, and the generators of their own differ.
        self.network.head.redraw(
            self.rng if self.collective.size == 1 else np.random.default_rng(self.updates)
        )
        super().after_step()

    def after_first_range(self) -> None:
        """Called when the head's range is first set, which changes every prediction."""


class ReplayQTrainer(QTrainer, ReplayTrainer):
    counters = (*ReplayTrainer.counters, "range_is_set")

    def after_updates(self, feedback: Arrays) -> None:
        if self.range_is_set:
            if "reach" in feedback:
                self.expect(feedback["reach"][:, 0].min(), feedback["reach"][:, 1].max())
            self.fit_range()

    def after_first_range(self) -> None:
        self.update_target_network()
