"""Soft Q-learning and SAC on a Box: the critic learns from replay, and the sampler from the critic."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sparring.policies.networks.base import Inputs
from sparring.policies.networks.continuous.network import ContinuousQNetwork
from sparring.policies.networks.q_base import Outlook
from sparring.policies.trainers.base import Batch
from sparring.policies.trainers.q_replay import Fit, Passage, ReplayObjective, ReplayQTrainer


class ContinuousQObjective(ReplayObjective):
    network: ContinuousQNetwork
    frozen: ContinuousQNetwork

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
    ) -> tuple[Outlook, Passage | None]:
        frozen = self.frozen
        features, _ = frozen.features(later, training=True)
        _, q, prediction, policy, bonus = frozen.candidates(features, noise[0])
        outlook = frozen.outlook_of(q, prediction, policy, bonus)
        if frozen.settings.n_step == 1:
            return outlook, None
        taken = frozen.assess(features, action[:, None])[0][:, 0]
        # Near a peak, the policy's own draws fall short of it by half a temperature for each dimension.
        is_likely = taken >= outlook.value - bonus - frozen.current_temperature * frozen.dimensions
        return outlook, Passage(taken, is_likely)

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
        other_loss = sampler_losses @ share * (network.current_temperature / network.head.radius).clamp(max=1)
        if entropy is None:
            return Fit(losses, other_loss)
        entropy = entropy @ share + network.box.log_stretch
        if (wanted := network.settings.target_entropy) is not None:
            other_loss = other_loss + network.warming * torch.tanh(entropy - float(wanted))
        return Fit(losses, other_loss, (entropy,))


class ContinuousQTrainer(ReplayQTrainer):
    network: ContinuousQNetwork
    objective_class = ContinuousQObjective

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {"temperature": self.network.current_temperature.item()}
