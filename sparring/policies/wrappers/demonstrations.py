"""Off-policy learning from recorded episodes, beside the policy's own."""

from sparring.policies.experience.transitions import Transitions
from sparring.policies.trainers.base import Trainer
from sparring.policies.wrappers.base import TrainerWrapper

SHARE = 0.25
"""Recorded decisions for each of its own, as the run begins. This falls to none by its middle."""
FIRST_SHOWINGS = 10
MOST_FIRST_STEPS = 20_000


def with_demonstrations(inner: Trainer, episodes: Transitions, seed: int) -> Trainer:
    if inner.algorithm.learns_from_rewards:
        return DemonstrationsWrapper(inner, episodes, seed)
    inner.imitate(episodes)
    return inner


class DemonstrationsWrapper(TrainerWrapper):
    """It learns from the episodes before it has any of its own, as if it had played them several times.
    They are then shown again now and then, or its own would soon crowd them out of replay.
    """

    counters = (*TrainerWrapper.counters, "owed", "begun")
    prefix = "Demonstrated."

    def __init__(self, inner: Trainer, episodes: Transitions, seed: int) -> None:
        super().__init__(inner, seed)
        self.episodes, self.owed, self.begun = episodes, 0.0, False

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        size = len(self.episodes)
        if not self.begun:
            # Every learner holds them all, and together they are to store them once.
            own = self.episodes.shard(self.collective.rank, self.collective.size)
            self.inner.observe(own, min(FIRST_SHOWINGS * size, MOST_FIRST_STEPS))
            self.begun = True
        self.owed += SHARE * max(1 - 2 * self.progress, 0) * len(transitions)
        showings, self.owed = divmod(self.owed, size)
        for _ in range(int(showings)):
            self.inner.observe(self.episodes, 0)
        self.inner.observe(transitions, steps, stale)
