"""Behaviour cloning: make the recorded actions likely."""

import numpy as np
import torch
from torch import Tensor

from sparring.policies.experience.transitions import Transitions
from sparring.policies.experience.views import sequences
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Inputs
from sparring.policies.settings import BehaviourCloning
from sparring.policies.trainers.base import Batch, GradientTrainer, at, by_member, flat, inputs_at, shares
from sparring.policies.trainers.collective import Collective
from sparring.policies.trainers.optimiser import Objective


class CloningObjective(Objective):
    reports = ("loss", "entropy")

    def __init__(self, network: ActorCritic) -> None:
        super().__init__()
        self.network = network

    def forward(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        inputs, (_, action, share) = Inputs(*batch[:4]), batch[4:]
        outputs, _ = self.network.outputs(inputs, training=True)
        log_prob, entropy = self.network.actor.log_prob_and_entropy(outputs, inputs.mask, action)
        loss = -log_prob @ share
        return loss, torch.stack([loss, entropy @ share]).detach()


class CloningTrainer(GradientTrainer):
    """Its updates are spread evenly over the run, whose own play only shows how good the policy is."""

    network: ActorCritic
    settings: BehaviourCloning

    def __init__(self, network: ActorCritic, seed: int, collective: Collective) -> None:
        super().__init__(network, CloningObjective(network), seed, collective)
        self._unseen = np.empty(0, np.int64)
        """The sequences that this epoch has yet to show, in their order."""

    def study(self, episodes: Transitions) -> None:
        self.episodes = episodes
        self.rows, self.valid = sequences(episodes.next, episodes.ready, self.length)
        super().observe(episodes, 0)
        for moments in self.moments.values():
            moments.apply()
        if (actor := self.network.actor).grows.any():
            actor.grow(np.sqrt(actor.sizes_of(episodes.action[episodes.ready, 0]).mean(0)))

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        """Not even the scaling of observations follows its own play."""

    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None:
        """`study` has kept them."""

    def learn(self, progress: float) -> None:
        due = max(round(progress * self.algorithm.updates) - self.updates, 0)
        starts = self._next_sequences(due * self.sequences).reshape(due, self.sequences)
        self.descend(self.in_groups(starts, self._gather), due)

    def _next_sequences(self, count: int) -> np.ndarray:
        """One shuffled epoch follows another, so a minibatch may span several."""
        available = self.rows.shape[1]
        if (epochs := -((len(self._unseen) - count) // available)) > 0:
            shuffled = self.rng.permuted(np.tile(np.arange(available), (epochs, 1)), axis=1)
            self._unseen = np.append(self._unseen, shuffled)
        chosen, self._unseen = np.split(self._unseen, [count])
        return chosen

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | {"unseen": self._unseen.copy()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        unseen = state.get("unseen", self._unseen)
        self._unseen = unseen[unseen < self.rows.shape[1]]  # the demonstrations may have changed

    def _gather(self, chosen: np.ndarray) -> Batch:
        rows, take = at(self.rows, chosen), self.episodes.take
        return [*inputs_at(take, rows), by_member(take, "action", rows), shares(flat(at(self.valid, chosen)))]
