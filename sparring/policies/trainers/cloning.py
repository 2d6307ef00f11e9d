"""Behaviour cloning: make the recorded actions likely."""

from collections.abc import Iterator

import torch
from torch import Tensor

from sparring.policies.experience.decisions import Decisions
from sparring.policies.experience.views import sequences
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Inputs
from sparring.policies.settings import CloningSettings
from sparring.policies.trainers.base import Batch, GradientTrainer, by_member, inputs_at, shares
from sparring.policies.trainers.gradient import Objective
from sparring.policies.trainers.peers import Peers


class CloningObjective(Objective):
    reports = ("loss", "entropy")

    def __init__(self, network: ActorCritic) -> None:
        super().__init__()
        self.network = network

    def forward(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        inputs, (_, action, share) = Inputs(*batch[:4]), batch[4:]
        outputs, _ = self.network.outputs(inputs, training=True)
        log_prob, entropy = self.network.actor.judge(outputs, inputs.mask, action)
        loss = -log_prob @ share
        return loss, torch.stack([loss, entropy @ share]).detach()


class CloningTrainer(GradientTrainer):
    """Its updates are spread evenly over the run, whose own play only shows how good the policy is."""

    settings: CloningSettings

    def __init__(self, network: ActorCritic, seed: int, peers: Peers) -> None:
        super().__init__(network, CloningObjective(network), seed, peers)

    def study(self, episodes: Decisions) -> None:
        self.episodes = episodes
        self.rows, self.valid = sequences(episodes.next, episodes.ready, self.length)
        super().observe(episodes, 0)
        for moments in self.moments.values():
            moments.apply()

    def observe(self, decisions: Decisions, steps: int, stale: bool = False) -> None:
        """Not even the scaling of observations follows its own play."""

    def receive(self, decisions: Decisions, steps: int, stale: bool) -> None:
        """`study` has kept them."""

    def learn(self, progress: float) -> None:
        due = max(round(progress * self.settings.updates) - self.updates, 0)
        self.descend(self._batches(due), due)

    def _batches(self, count: int) -> Iterator[Batch]:
        for chosen in self.rng.integers(self.rows.shape[1], size=(count, self.sequences)):
            rows = self.rows.take(chosen, 1)
            action = by_member(self.episodes.take("action", rows.ravel()))
            yield [*inputs_at(self.episodes.take, rows), action, shares(self.valid.take(chosen, 1))]
