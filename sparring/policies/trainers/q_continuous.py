"""Soft Q-learning and SAC on a Box: the critic learns from replay, and the sampler from the critic."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sparring.policies.algorithms.q_learning.continuous.network import ContinuousQNetwork
from sparring.policies.algorithms.q_learning.replay_trainer import (
    Fit,
    NStepTrace,
    ReplayObjective,
    ReplayQTrainer,
)
from sparring.policies.algorithms.q_learning.value_network import Bootstrap
from sparring.policies.networks.base import Inputs, to_numpy
from sparring.policies.trainers.base import Batch, inputs_at
from sparring.policies.trainers.collective import total

WIDEN_EVERY, LAST_WIDENING = 150, 0.8
"""Updates between looks at the open sides of a Box, and the share of the run after which they stay."""
PROBED, DRAWS, OUTER, PRESSING = 128, 4, 0.7, 0.05
"""A side moves out if, in this share of the probed decisions, every draw lies beyond OUTER in the cube."""
LEAST_GAIN = 0.02
"""In deviations of the rewards: what a draw must gain by lying that far out. Where Q is flat, none does."""


class ContinuousQObjective(ReplayObjective):
    network: ContinuousQNetwork
    target_network: ContinuousQNetwork

    def __init__(self, network: ContinuousQNetwork) -> None:
        super().__init__(network)
        if network.sampler.draws == 1:
            self.reports = (*self.reports, "entropy")

    def noise(self, updates: int, rows: int, later_rows: int, rng: np.random.Generator) -> Batch:
        sampler = self.network.sampler
        leads = [(updates, 2, later_rows), (updates, len(range(0, rows, sampler.stride)))]
        return [rng.standard_normal((*n, sampler.draws, self.network.dimensions), np.float32) for n in leads]

    def look_ahead(
        self, later: Inputs, state: Tensor, action: Tensor, *noise: Tensor
    ) -> tuple[Bootstrap, NStepTrace | None]:
        target_network = self.target_network
        features, _ = target_network.features(later, training=True)
        _, q, prediction, policy, bonus = target_network.candidates(features, noise[0])
        bootstrap = target_network.bootstrap_of(q, prediction, policy, bonus)
        if target_network.algorithm.n_step == 1:
            return bootstrap, None
        taken = target_network.assess(features, action[:, None])[0][:, 0]
        # Near a peak, the policy's own draws fall short of it by half a temperature for each dimension.
        is_likely = (
            taken >= bootstrap.value - bonus - target_network.current_temperature * target_network.dimensions
        )
        return bootstrap, NStepTrace(taken, is_likely)

    def fit(
        self, inputs: Inputs, state: Tensor, action: Tensor, share: Tensor, target: Tensor, *noise: Tensor
    ) -> Fit:
        network, sampler = self.network, self.network.sampler
        features, _ = network.features(inputs, training=True)
        twins = network.outputs(features, action[:, None], training=True)
        losses = (
            network.head.loss(twins.flatten(0, 2), target.repeat(len(twins), 1)).view(len(twins), -1).mean(0)
        )

        features, share = features.detach()[:: sampler.stride], sampler.stride * share[:: sampler.stride]
        own = features[:, : network.widths[0]]
        sampler_losses, entropy = sampler.loss(own, noise[1], partial(network.log_target, features))
        # In the critic's units, so that neither gradient drowns the other when they are shortened.
        weight = (network.current_temperature / network.head.radius).clamp(sampler.least_weight, 1)
        other_loss = sampler_losses @ share * weight
        if entropy is None:
            return Fit(losses, other_loss)
        entropy = entropy @ share + network.box.log_stretch
        if (wanted := network.algorithm.target_entropy) is not None:
            other_loss = other_loss + network.warming * torch.tanh(entropy - float(wanted))
        return Fit(losses, other_loss, (entropy,))


class ContinuousQTrainer(ReplayQTrainer):
    network: ContinuousQNetwork
    objective_class = ContinuousQObjective

    _replay_is_in_cube = False

    def actions_at(self, rows: np.ndarray) -> np.ndarray:
        actions, box = super().actions_at(rows), self.network.box
        return box.to_cube(actions) if box.is_open else actions

    def learn(self, progress: float) -> None:
        looks, box = self.updates // WIDEN_EVERY, self.network.box
        super().learn(progress)
        if box.is_open and self.updates // WIDEN_EVERY > looks and progress < LAST_WIDENING:
            shares = total(self.collective, self._pressing()) / self.collective.size
            if (sides := (shares > PRESSING) & box.can_widen).any():
                box.widen(sides)
                self.freeze()

    @torch.no_grad()
    def _pressing(self) -> np.ndarray:
        """[2, dimension]: the share of decisions in which the policy presses against each side."""
        network, rows = self.network, self.replay.draw(PROBED, self.rng)
        shares = np.zeros((2, network.dimensions))
        if rows is None:
            return shares
        observation, mask, seat, memory, _ = inputs_at(self.replay.take, rows[None])
        draws = [
            network.act(observation, mask, seat, memory, self.rng, "sample").action for _ in range(DRAWS)
        ]
        cube = network.box.to_cube(np.stack(draws, 1))
        features, _ = network.features(Inputs(*network.tensors(observation, mask, seat, memory)))
        least_gain = LEAST_GAIN * self.replay.take("reward", rows).std()
        is_outside = np.stack([cube.max(1) < -OUTER, cube.min(1) > OUTER])
        for side, dimension in np.argwhere(is_outside.mean(1) > PRESSING):
            pair = cube[:, [0, 0]]
            pair[:, 1, dimension] /= 2
            outer, inner = to_numpy(network.worth(*network.assess(features, network.tensors(pair)[0]))).T
            shares[side, dimension] = (is_outside[side, :, dimension] & (outer - inner > least_gain)).mean()
        return shares

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        self._replay_is_in_cube = self.network.box.is_open and "frozen.box.ends" not in state

    def load_replay(self, state: dict[str, np.ndarray]) -> None:
        if self._replay_is_in_cube and state:  # as format 1 kept it
            state = state | {"action": self.network.box.from_cube(state["action"])}
        super().load_replay(state)

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {"temperature": self.network.current_temperature.item()}
