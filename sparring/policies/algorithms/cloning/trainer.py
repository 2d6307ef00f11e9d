"""The trainer of behaviour cloning: epochs over the demonstrations."""

import numpy as np

from sparring.policies.experience import Transitions
from sparring.policies.experience.views import sequences
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.trainers import Collective, GradientTrainer
from sparring.policies.trainers.base import Arrays
from sparring.policies.trainers.gradient import at, fields_at, flat, mean_weights


class CloningTrainer(GradientTrainer):
    """Its updates are spread evenly over the run, whose own play only shows how good the policy is."""

    network: ActorCritic

    def __init__(self, network: ActorCritic, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        self._unseen = np.empty(0, np.int64)
        """The sequences that this epoch has yet to show, in their order."""

    def imitate(self, demonstrations: Transitions) -> None:
        self.episodes = episodes = self.with_device_copy(self.with_columns(demonstrations))
        self.rows, self.valid = sequences(episodes.next, episodes.ready, self.length)
        super().observe(episodes, 0)
        for normaliser in self.normalisers.values():
            normaliser.apply()
        if (actor := self.network.actor).grows.any():
            actor.grow(np.sqrt(actor.sizes_of(episodes.action[episodes.ready, 0]).mean(0)))

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        """Not even the scaling of observations follows its own play."""

    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None:
        """`imitate` has kept them."""

    def learn(self, progress: float) -> None:
        due = max(round(progress * self.algorithm.updates) - self.updates, 0)
        shares = self.share_out(due, self.rows.shape[1])
        starts = self._next_sequences(int(np.count_nonzero(shares)) * self.sequences)
        self.descend(self.in_groups(starts.reshape(-1, self.sequences), self._gather), shares)

    def _next_sequences(self, count: int) -> np.ndarray:
        """One shuffled epoch follows another, so a minibatch may span several."""
        available = self.rows.shape[1]
        if (epochs := -((len(self._unseen) - count) // available)) > 0:
            shuffled = self.rng.permuted(np.tile(np.arange(available), (epochs, 1)), axis=1)
            self._unseen = np.append(self._unseen, shuffled)
        chosen, self._unseen = np.split(self._unseen, [count])
        return chosen

    def state(self) -> Arrays:
        return super().state() | {"unseen": self._unseen.copy()}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        unseen = state.get("unseen", self._unseen)
        self._unseen = unseen[unseen < self.rows.shape[1]]  # the demonstrations may have changed

    def _gather(self, chosen: np.ndarray) -> Arrays:
        fields = fields_at(self.episodes.take, at(self.rows, chosen), self.episodes.added)
        return fields | {"weights": mean_weights(flat(at(self.valid, chosen)))}
