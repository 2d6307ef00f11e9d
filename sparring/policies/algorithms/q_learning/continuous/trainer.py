"""The trainer of soft Q-learning and SAC on a Box, which also widens the open sides of one."""

import numpy as np
import torch

from sparring.policies.algorithms.q_learning.continuous.network import ContinuousQNetwork
from sparring.policies.algorithms.q_learning.trainer import ReplayQTrainer
from sparring.policies.networks.base import to_numpy
from sparring.policies.trainers.base import Arrays
from sparring.policies.trainers.collective import total
from sparring.policies.trainers.gradient import inputs_at
from sparring.policies.trainers.replay import TARGET_PREFIX

WIDEN_EVERY, LAST_WIDENING = 150, 0.8
"""Updates between looks at the open sides of a Box, and the share of the run after which they stay."""
PROBED, DRAWS, OUTER, PRESSING = 128, 4, 0.7, 0.05
"""A side moves out if, in this share of the probed decisions, every draw lies beyond OUTER in the cube."""
LEAST_GAIN = 0.02
"""In deviations of the rewards: what a draw must gain by lying that far out. Where Q is flat, none does."""


class ContinuousQTrainer(ReplayQTrainer):
    network: ContinuousQNetwork
    _replay_is_in_cube = False

    def prepared(self, fields: Arrays) -> Arrays:
        box = self.network.box
        return fields | {"action": box.to_cube(fields["action"])} if box.is_open else fields

    def gather(self, starts: np.ndarray) -> Arrays:
        """The sampler's noise is part of the batch, so that the loss is a pure function of it."""
        fields, sampler = super().gather(starts), self.network.sampler
        (updates, rows), later = fields["seat"].shape, fields["next_seat"].shape[1]
        leads = {"next_noise": (2, later), "noise": (len(range(0, rows, sampler.stride)),)}
        for name, lead in leads.items():
            fields[name] = self.rng.standard_normal(
                (updates, *lead, sampler.draws, self.network.dimensions), np.float32
            )
        return fields

    def learn(self, progress: float) -> None:
        looks, box = self.updates // WIDEN_EVERY, self.network.box
        super().learn(progress)
        if box.is_open and self.updates // WIDEN_EVERY > looks and progress < LAST_WIDENING:
            shares = total(self.collective, self._pressing()) / self.collective.size
            if (sides := (shares > PRESSING) & box.can_widen).any():
                box.widen(sides)
                self.update_target_network()

    @torch.no_grad()
    def _pressing(self) -> np.ndarray:
        """[2, dimension]: the share of decisions in which the policy presses against each side."""
        network, rows = self.network, self.replay.draw(PROBED, self.rng)
        shares = np.zeros((2, network.dimensions))
        if rows is None:
            return shares
        inputs = inputs_at(self.replay.take, rows[None])
        draws = [network.act(inputs, self.rng, "sample").action for _ in range(DRAWS)]
        cube = network.box.to_cube(np.stack(draws, 1))
        features, _ = network.features(network.on_device(inputs))
        least_gain = LEAST_GAIN * self.replay.take("reward", rows).std()
        is_outside = np.stack([cube.max(1) < -OUTER, cube.min(1) > OUTER])
        for side, dimension in np.argwhere(is_outside.mean(1) > PRESSING):
            pair = cube[:, [0, 0]]
            pair[:, 1, dimension] /= 2
            outer, inner = to_numpy(
                network.action_scores(*network.assess(features, network.tensors(pair)[0]))
            ).T
            shares[side, dimension] = (is_outside[side, :, dimension] & (outer - inner > least_gain)).mean()
        return shares

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self._replay_is_in_cube = self.network.box.is_open and f"{TARGET_PREFIX}box.ends" not in state

    def load_replay(self, state: Arrays) -> None:
        if self._replay_is_in_cube and state:  # as format 1 kept it
            state = state | {"action": self.network.box.from_cube(state["action"]).astype(np.float32)}
        super().load_replay(state)

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {"temperature": self.network.current_temperature.item()}
