"""The driver's schedule: which runner samples when, and which rollouts make a round."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import ray

from sparring.platform.config.schema import Resources
from sparring.platform.rllib.delivery import Delivery
from sparring.platform.rllib.learner_group import SparringLearnerGroup
from sparring.platform.rllib.runner_group import RunnerGroup
from sparring.platform.rollout.opponent_slots import OpponentWeights

QUEUE_FROM, QUEUE_BY = 0.6, 0.8
"""A runner's next request is queued between these shares of its rollout: late, for the newest weights."""
MEMORY_ROUNDS = 10
"""For how long it counts that the learners had to wait, or that a runner's rollout was dropped."""


class Pipeline:
    def __init__(self, runners: RunnerGroup, learners: SparringLearnerGroup, resources: Resources) -> None:
        self._runners, self._learners = runners, learners
        self._size, self._max_staleness = resources.runners, resources.max_staleness
        self._arrived: list[Delivery] = []
        self._stage, self._opponents = 0, tuple[OpponentWeights, ...]()
        self._starved_at = -math.inf
        self._dropped_at: dict[int, int] = {}
        """By runner, the last round that one of its rollouts was too stale for."""
        self._first_round = 0
        self.compile_seconds = 0.0
        """That runners held up the first round for. Later, one's compiling does not hold up the others."""

    def start(self, stage: int) -> None:
        """Have the runners build their environments, and forget what they had sampled."""
        self._arrived, self._first_round = [], self._learners.submitted
        self._runners.start(stage)

    def collect(self, stage: int, opponents: tuple[OpponentWeights, ...] = ()) -> list[Delivery]:
        """The next round's rollouts."""
        self._stage, self._opponents = stage, opponents
        if not self._size:
            self._learners.fetch_weights()
            return [self._runners.sample_here(stage, opponents, self._learners.version)]
        deliveries = self._first_to_arrive() if self._runners.overlaps else self._one_from_each()
        if self._learners.submitted == self._first_round:
            self.compile_seconds += max(each.sampled.compile_seconds for each in deliveries)
        return deliveries

    def learn(self, deliveries: list[Delivery], progress: float) -> None:
        """With overlap, remote learners are still at it when this returns."""
        if self._runners.overlaps and not self._learners.is_remote:
            self._request(learning_here=True)
        self._learners.update(deliveries, progress)
        if not self._runners.overlaps:
            self._learners.finish()

    def drain(self) -> None:
        """Keep the runners busy until the learners have learned from every round."""
        if self._learners.unfinished:
            self._serve_until(lambda: not self._learners.unfinished)

    def _one_from_each(self) -> list[Delivery]:
        """Of the runners that are up, in their order."""
        deliveries: list[Delivery] = []
        while not deliveries:
            for runner in self._runners.idle():
                self._ask(runner)
            while True:
                for answer in _ready(self._runners.answers):
                    deliveries += self._receive(answer)
                if not self._runners.requests:
                    break
        return sorted(deliveries, key=lambda each: each.runner)

    def _first_to_arrive(self) -> list[Delivery]:
        """As many rollouts as there are runners, the oldest first."""
        learners = self._learners

        def is_whole() -> bool:
            if len(self._arrived) >= self._size:
                return learners.unfinished < 2  # one round waits at the learners while they make another
            if not learners.unfinished and learners.submitted > self._first_round:
                self._starved_at = learners.submitted
            return False

        self._serve_until(is_whole)
        self._arrived.sort(key=lambda each: each.version)
        taken, self._arrived = self._arrived[: self._size], self._arrived[self._size :]
        return taken

    def _serve_until(self, is_done: Callable[[], bool]) -> None:
        runners, learners, timeout = self._runners, self._learners, 0.0
        while True:
            awaited = learners.answers
            for answer in _ready([*awaited, *runners.answers], timeout):
                if answer in awaited:
                    learners.receive(answer)
                else:
                    self._arrived += self._receive(answer)
            runners.looked_at = time.monotonic()
            self._drop_too_stale()
            timeout = self._request()
            if is_done():
                return

    def _receive(self, answer: ray.ObjectRef) -> list[Delivery]:
        restarts, deliveries = self._runners.restarts, self._runners.receive(answer, self._stage)
        if self._runners.restarts > restarts and not self._learners.unfinished:
            self._learners.check_alive()  # the runner may have failed for weights that were lost with them
        return deliveries

    def _drop_too_stale(self) -> None:
        oldest = self._learners.submitted - self._max_staleness
        stale = [each for each in self._arrived if each.version < oldest]
        self._runners.dropped_steps += sum(each.sampled.rollout.steps for each in stale)
        self._dropped_at |= {each.runner: self._learners.submitted for each in stale}
        self._arrived = [each for each in self._arrived if each.version >= oldest]

    def _request(self, learning_here: bool = False) -> float:
        """Give work to the runners that need it, as far as it will be learned from in time.

        Returns the seconds until the next one does. `learning_here`: the driver is about to be busy.
        """
        runners, learners, size = self._runners, self._learners, self._size
        # Learners that never wait need no second round sampled ahead of them.
        is_sated = learners.submitted - self._starved_at > MEMORY_ROUNDS
        lag = 1 if is_sated else min(self._max_staleness, 2)
        backlog = len(self._arrived) + size * (learners.unfinished + learning_here)
        room = (lag + 1) * size - backlog - runners.requests
        for runner in runners.idle():
            # Requests to a runner that is stuck must not keep the others idle.
            if room > 0 or backlog < lag * size:
                self._ask(runner)
                room -= 1
        soon = time.monotonic() + learning_here * learners.latest_seconds
        timeout = math.inf
        for runner, began, lasts in runners.on_last_request() if room > 0 else ():
            if learners.submitted - self._dropped_at.get(runner, -math.inf) <= MEMORY_ROUNDS:
                continue  # it is slow, and needs the very newest weights
            if soon < began + QUEUE_FROM * lasts:
                timeout = min(timeout, began + QUEUE_BY * lasts - soon)
            elif room > 0:
                self._ask(runner)
                room -= 1
        return timeout

    def _ask(self, runner: int) -> None:
        learners = self._learners
        self._runners.request(
            runner, self._stage, learners.shared_weights(), learners.version, self._opponents
        )


def _ready(answers: list[ray.ObjectRef], timeout: float = math.inf) -> list[ray.ObjectRef]:
    """All that have come, once there is one or the time is up. They keep their order."""
    if timeout and not ray.wait(answers, timeout=timeout if timeout < math.inf else None)[0]:
        return []
    return ray.wait(answers, num_returns=len(answers), timeout=0)[0]
