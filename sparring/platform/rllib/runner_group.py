"""The runners of a run: their requests, their answers, and replacing one that dies."""

from __future__ import annotations

import logging
import math
import time
from collections import Counter, deque
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.env.env_runner_group import EnvRunnerGroup
from ray.rllib.utils.actor_manager import FaultTolerantActorManager

from sparring.errors import EnvError, InputError
from sparring.platform.config.credentials import redacted
from sparring.platform.rllib.delivery import Delivery, count_pieces, cut
from sparring.platform.rllib.runner import ColumnarEnvRunner
from sparring.platform.rollout.opponent_slots import OpponentWeights

logger = logging.getLogger(__name__)

STRAGGLER_SECONDS = 30
"""With overlap, training starts without the runners that are still not up this long after the first."""
MAX_DEATHS = 5
"""A runner that dies this often in a row without delivering a rollout ends the run."""


class _Request(NamedTuple):
    answer: ray.ObjectRef
    pieces: list[ray.ObjectRef]
    version: int
    was_queued: bool


@dataclass
class _Runner:
    """One that is up."""

    requests: deque[_Request] = field(default_factory=deque)
    weights: ray.ObjectRef | None = None
    """That its last request brought."""
    began: float = 0.0
    """When it began its current rollout, at the earliest."""
    lasted: float | None = None
    """The seconds of its last one."""
    lead: float = 0.02
    """Seconds for a request and its weights to get there. It grows if a queued one still comes late."""


class RunnerGroup(EnvRunnerGroup):
    def __init__(self, config: AlgorithmConfig, local: ColumnarEnvRunner, options: dict[str, Any]) -> None:
        # EnvRunnerGroup.__init__ would start Ray even when nothing is remote. These are the
        # attributes that its methods use.
        self._remote_config, self._local_env_runner = config, local
        self._worker_manager = FaultTolerantActorManager(init_id=1)
        self._ignore_ray_errors_on_env_runners = True
        self._num_env_runners_dropped_lifetime = 0

        resources = local.plan.config.resources
        self._size, self._pieces, self.overlaps = (
            resources.runners,
            count_pieces(resources),
            resources.overlaps,
        )
        self._local, self._options = local, options
        self._asked: dict[ray.ObjectRef, int] = {}
        """The runner that owes each answer, in the order of asking."""
        self._up: dict[int, _Runner] = {}
        self._snapshots: dict[int, ray.ObjectRef] = {}
        self._deaths: Counter[int] = Counter()
        self.started = False
        self.patience = STRAGGLER_SECONDS if self.overlaps else math.inf
        self.salt = self.restarts = self.dropped_steps = 0
        self.looked_at = 0.0
        """When the driver last looked for answers."""
        self._worker_manager.add_actors([self._new_actor(index + 1) for index in range(self._size)])

    @property
    def answers(self) -> list[ray.ObjectRef]:
        return list(self._asked)

    @property
    def requests(self) -> int:
        """For rollouts that have not arrived."""
        return len(self._asked) - (self._size - len(self._up))

    def idle(self) -> list[int]:
        """Those that have waited longest come first."""
        return [index for index, runner in self._up.items() if not runner.requests]

    def on_last_request(self) -> list[tuple[int, float, float]]:
        """Those with nothing queued: when each began its rollout, less its lead, and how long that takes."""
        return [
            (index, runner.began - runner.lead, runner.lasted)
            for index, runner in self._up.items()
            if len(runner.requests) == 1 and runner.lasted is not None
        ]

    def start(self, stage: int) -> None:
        self._asked, self._up, self._snapshots = {}, {}, {}
        if not self._size:
            self._local.start(stage, self.salt)
        for runner in self._worker_manager.actor_ids():
            self._start(runner, stage)
        deadline = math.inf
        while self._asked and time.monotonic() < deadline:
            for ready in ray.wait(self.answers, timeout=1)[0]:
                self.receive(ready, stage)
            if self._up:
                deadline = min(deadline, time.monotonic() + self.patience)
        self.started = True

    def sample_here(self, stage: int, opponents: tuple[OpponentWeights, ...], version: int) -> Delivery:
        sampled, pieces = self._local.sample_timed(stage, opponents), []
        if self._pieces:
            sampled, *pieces = cut(sampled, self._pieces)
        return Delivery(sampled, pieces, version=version)

    def request(
        self,
        index: int,
        stage: int,
        weights: ray.ObjectRef,
        version: int,
        opponents: tuple[OpponentWeights, ...],
    ) -> None:
        runner, call = self._up[index], self._worker_manager.actors()[index].deliver
        answers = (call.options(num_returns=1 + self._pieces) if self._pieces else call).remote(
            stage, None if weights is runner.weights else weights, *map(self._shared, opponents)
        )
        answer, *pieces = answers if self._pieces else [answers]
        if not runner.requests:
            runner.began = time.monotonic()
        runner.weights, self._asked[answer] = weights, index
        runner.requests.append(_Request(answer, pieces, version, bool(runner.requests)))

    def _shared(self, snapshot: OpponentWeights) -> ray.ObjectRef:
        """While the driver holds a snapshot's reference, each node keeps its copy."""
        shared = self._snapshots.pop(snapshot.steps, None) or ray.put(snapshot)
        self._snapshots[snapshot.steps] = shared
        if len(self._snapshots) > 2 * self._local.plan.config.self_play.pool_size:
            del self._snapshots[next(iter(self._snapshots))]
        return shared

    def receive(self, answer: ray.ObjectRef, stage: int) -> list[Delivery]:
        """Take an answer that is ready. Returns its rollout, if it brings one."""
        if (index := self._asked.get(answer)) is None:  # its runner was replaced
            return []
        runner = self._up.get(index)
        if runner and runner.requests[0].answer != answer:  # replay needs a runner's rollouts in order
            return self.receive(runner.requests[0].answer, stage) + self.receive(answer, stage)
        try:
            sampled = ray.get(answer)
        except RayError as error:
            self._replace(index, stage, death_in(error))
            return []
        del self._asked[answer]
        if not runner:
            self._up[index] = _Runner()
            self._worker_manager.set_actor_state(index, healthy=True)
            return []
        request, self._up[index] = runner.requests.popleft(), self._up.pop(index)
        runner.began = max(runner.began + sampled.seconds + sampled.compile_seconds, self.looked_at)
        runner.lasted = sampled.seconds
        runner.lead = min(0.9 * runner.lead + request.was_queued * sampled.idle_seconds, sampled.seconds)
        del self._deaths[index]
        return [Delivery(sampled, request.pieces, index, request.version)]

    def _replace(self, runner: int, stage: int, cause: RayError) -> None:
        """The new actor waits until a node has room for it, and training goes on meanwhile."""
        self._deaths[runner] += 1
        if self._deaths[runner] >= MAX_DEATHS:
            raise EnvError(
                f"Runner {runner} died {MAX_DEATHS} times in a row. If its environment crashed, or hung for "
                f"resources.env_timeout, its output above shows where. The last time: {redacted(str(cause))}"
            )
        logger.warning("Runner %d died (%s) and is being replaced.", runner, type(cause).__name__)
        self._up.pop(runner, None)
        self._asked = {answer: index for answer, index in self._asked.items() if index != runner}
        actors = self._worker_manager.actors()
        ray.kill(actors[runner])
        actors[runner] = self._new_actor(runner)
        self._worker_manager.set_actor_state(runner, healthy=False)
        self.salt += 1
        self.restarts += 1
        self._start(runner, stage)

    def _new_actor(self, runner: int) -> ray.actor.ActorHandle:
        actor_class: Any = ray.remote(ColumnarEnvRunner).options(**self._options)
        return actor_class.remote(config=self._remote_config, plan=self._local.plan, worker_index=runner)

    def _start(self, runner: int, stage: int) -> None:
        self._asked[self._worker_manager.actors()[runner].start.remote(stage, self.salt)] = runner

    def health(self) -> dict[str, int]:
        return {"up": len(self._up), "restarts": self.restarts, "dropped_steps": self.dropped_steps}

    def num_remote_worker_restarts(self) -> int:
        return self.restarts

    def stop(self) -> None:
        """Runners get a moment to close their environments; a busy or hung one is not waited for."""
        for runner in self._up.values():
            for queued in list(runner.requests)[1:]:
                ray.cancel(queued.answer)
        if stopping := [actor.stop.remote() for actor in self._worker_manager.actors().values()]:
            ray.wait(stopping, num_returns=len(stopping), timeout=1)
        self._worker_manager.clear()
        self._asked, self._up, self._snapshots = {}, {}, {}
        with closing(self._local.watchdog):
            self._local.stop()


def death_in(error: RayError) -> RayError:
    """What ended an actor or lost its data. An error of the code that it ran is raised instead."""
    cause = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, InputError | EnvError):
        raise cause from error
    if not isinstance(cause, RayError):
        raise error
    return cause
