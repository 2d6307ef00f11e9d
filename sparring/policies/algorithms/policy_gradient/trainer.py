"""The trainer of policy gradients: advantages, the critic's range, and the magnet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from sparring.policies.algorithms.policy_gradient.magnet import Magnet
from sparring.policies.experience import Transitions
from sparring.policies.experience.transitions import ABSENT
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import to_numpy
from sparring.policies.trainers import Collective, OnPolicyTrainer
from sparring.policies.trainers.base import Arrays
from sparring.policies.trainers.collective import total
from sparring.policies.trainers.gradient import IMPORTANCE

RANGE_MEMORY = 0.9
"""The share of the critic's range that each round keeps."""


class PolicyGradientTrainer(OnPolicyTrainer):
    network: ActorCritic
    counters = (*OnPolicyTrainer.counters, "return_moments")

    def __init__(self, network: ActorCritic, seed: int, collective: Collective) -> None:
        self.magnet = Magnet(network, network.algorithm.magnet_lag) if network.algorithm.magnet != 0 else None
        super().__init__(network, seed, collective)
        self.return_moments = [0.0, 0.0, 0.0]
        """Decayed weight, mean and mean square of the critic's targets."""

    def learn_from(self, transitions: Transitions, progress: float) -> None:
        advantages, targets = self.estimate(transitions)
        ready, importance = transitions.ready, transitions.added.get(IMPORTANCE, 1)
        (_, mean, square), of_targets, (_, linked, _) = self.moments(
            (importance * advantages)[ready], targets[ready], transitions.next >= 0
        )
        self._fit_critic(of_targets, shift=0.5 * (1 - progress) * mean)
        advantages = _standardised(advantages, mean if self.algorithm.baseline else 0.0, square)
        if self.magnet and linked:
            self.objective.scale_schedules(
                ("entropy", "magnet", "barrier"), self.magnet.firmness(float(square))
            )
        columns = {"advantages": advantages[:, None].repeat(self.members, 1), "value_targets": targets}
        with self._opening(transitions, progress):
            self.run_epochs(replace(transitions, added=transitions.added | columns))
        if self.magnet:
            self.magnet.follow(self.optimiser.weights, progress)

    def estimate(self, transitions: Transitions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's advantage, by GAE, and its value target."""
        values = np.zeros(len(transitions), np.float32)
        if self.algorithm.baseline:
            values = self.predict(self.network.state_values, transitions)
        lambda_ = self.algorithm.lambda_ if self.algorithm.baseline else 1
        advantages = self.lambda_returns(transitions, values, lambda_) - values
        return advantages, values + advantages

    @contextmanager
    def _opening(self, transitions: Transitions, progress: float) -> Iterator[None]:
        """Around a round's updates: lets the numbers of an open Box reach actions of any size."""
        actor, magnet = self.network.actor, self.magnet
        if not actor.grows.any() or actor.log_deviation is None:
            yield
            return
        before, variance = actor.log_deviation.detach().clone(), np.exp(2 * to_numpy(actor.log_deviations()))
        yield
        squares = actor.sizes_of(
            transitions.action[transitions.ready[:, None] & (transitions.seat != ABSENT)]
        )
        sums = total(self.collective, np.append(squares.sum(0), len(squares)))
        # Without its noise, or the gain would feed on itself.
        size = np.sqrt(np.maximum(sums[:-1] / max(sums[-1], 1) - variance, 0))
        actor.keep_exploring(before, size, progress)
        for each in (actor, magnet.reference.actor) if magnet else (actor,):
            each.grow(size)

    def state(self) -> Arrays:
        magnet = self.magnet
        return super().state() | (magnet.state() if magnet else {})

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        if magnet := self.magnet:
            magnet.load_state(state, self.optimiser.weights)
            magnet.take_units(self.network)

    def _fit_critic(self, latest: np.ndarray, shift: float) -> None:
        """Follow the targets' `latest` moments, and raise values by `shift`, which gradients do slowly."""
        self.return_moments = (RANGE_MEMORY * np.array(self.return_moments) + latest).tolist()
        if self.algorithm.baseline and latest[2] > 0:
            mean, square = np.array(self.return_moments[1:]) / self.return_moments[0]
            deviation = np.sqrt(max(square - mean**2, 0.01 * square))
            self.network.fit_critic(mean, deviation, shift)


def _standardised(values: np.ndarray, centre: float, mean_square: float) -> np.ndarray:
    deviation = np.sqrt(max(mean_square - centre**2, 1e-6 * mean_square, 1e-30))
    return ((values - centre) / deviation).astype(np.float32)
