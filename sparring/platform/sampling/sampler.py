"""The loop: every player decides, the batch steps, the books and the tables are brought up to date."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sparring.envs.protocol import BatchedEnv
from sparring.envs.spaces import ActionLayout
from sparring.platform.sampling.ledger import Episodes, Ledger
from sparring.platform.sampling.seating import Seating
from sparring.policies.experience.decisions import Decisions


class Rollout(NamedTuple):
    steps: int
    decisions: dict[str, Decisions]
    episodes: Episodes
    reward: np.ndarray
    """By agent, summed over these steps; NaN for one that this stage of a curriculum lacks."""
    meetings: np.ndarray | None = None
    """For each episode against a snapshot: the side that it played, its steps, and the learner's lead."""


class Sampler:
    def __init__(
        self,
        env: BatchedEnv,
        learners: dict[str, Seating],
        others: Sequence[Seating],
        reductions: Sequence[str],
        rng: np.random.Generator,
        recast: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        """The decisions of `learners` are kept. `reductions` say how each requested metric is reduced.

        `recast` is told the copies whose episodes have ended, before anyone sits down to their next.
        """
        self._recast = recast
        self.env, self.learners, self.others, self.rng = env, learners, others, rng
        self.ledger = Ledger(env, reductions)
        self._seatings = [*learners.values(), *others]
        copies = env.request.copies
        self._actions = [
            ActionLayout(group.action).empty(copies, len(group.seats)) for group in env.spec.groups
        ]
        self.reset()

    def reset(self) -> None:
        self.env.reset()
        self.ledger.begin()
        for seating in self._seatings:
            seating.begin(self.ledger.error)

    def sample(self, moves: int) -> Rollout:
        """Step the whole batch `moves` times."""
        ledger, complain = self.ledger, self.ledger.error
        ledger.steps, ledger.reward = 0, np.zeros_like(ledger.reward)
        for _ in range(moves):
            for seating in self._seatings:
                seating.decide(self._actions, self.rng)
            self.env.step(self._actions)
            ledger.record()
            if self._recast and len(ended := np.flatnonzero(self.env.done)):
                self._recast(ended)
            for seating in self._seatings:
                seating.advance(complain)
        for seating in self.others:
            seating.forget()
        decisions = {name: seating.take() for name, seating in self.learners.items()}
        return Rollout(ledger.steps, decisions, ledger.take(), ledger.reward)
