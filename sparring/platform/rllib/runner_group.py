"""The runners of a run, and how a round of rollouts is collected from them."""

from __future__ import annotations

import logging
import math
import time
from collections import Counter
from contextlib import closing
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.env.env_runner_group import EnvRunnerGroup
from ray.rllib.utils.actor_manager import FaultTolerantActorManager

from sparring.errors import EnvError, InputError
from sparring.platform.config.credentials import redacted
from sparring.platform.rllib.runner import ColumnarEnvRunner
from sparring.platform.rollout import Rollout
from sparring.platform.rollout.opponent_slots import OpponentWeights

logger = logging.getLogger(__name__)

STRAGGLER_SECONDS = 30
"""With overlap, training starts without the runners that are still not up this long after the first."""
MAX_DEATHS = 5
"""A runner that dies this often in a row without delivering a rollout ends the run."""

Round = list[tuple[Rollout, bool]]
"""Rollouts, and whether each was sampled with older weights."""


class _Call(NamedTuple):
    runner: int
    round: int | None
    """The round whose weights it samples with; None if the runner is starting."""


class RunnerGroup(EnvRunnerGroup):
    def __init__(self, config: AlgorithmConfig, local: ColumnarEnvRunner, options: dict[str, Any]) -> None:
        # EnvRunnerGroup.__init__ would start Ray even when nothing is remote. These are the
        # attributes that its methods use.
        self._remote_config, self._local_env_runner = config, local
        self._worker_manager = FaultTolerantActorManager(init_id=1)
        self._ignore_ray_errors_on_env_runners = True
        self._num_env_runners_dropped_lifetime = 0

        resources = local.plan.config.resources
        self._size, self._max_staleness = resources.runners, resources.max_staleness
        self._overlap = resources.synchronous is not True and self._max_staleness > 0
        self._local, self._options = local, options
        self._calls: dict[ray.ObjectRef, _Call] = {}
        self._idle: set[int] = set()
        self._deaths: Counter[int] = Counter()
        self._round = 0
        self.started = False
        self.patience = STRAGGLER_SECONDS if self._overlap else math.inf
        self.salt = self.restarts = self.dropped_steps = 0
        self.compile_seconds = 0.0
        self._worker_manager.add_actors([self._new_actor(index + 1) for index in range(self._size)])

    def start(self, stage: int) -> None:
        """Have the runners build their environments, and forget what they were sampling."""
        self._calls, self._idle = {}, set()
        if not self._size:
            self._local.start(stage, self.salt)
        for runner in self._worker_manager.actor_ids():
            self._start(runner, stage)
        deadline = math.inf
        while self._calls and time.monotonic() < deadline:
            for ready in ray.wait(list(self._calls), timeout=1)[0]:
                self._receive(ready, stage)
            if self._idle:
                deadline = min(deadline, time.monotonic() + self.patience)
        self.started = True

    def collect(self, stage: int, opponent_weights: tuple[OpponentWeights, ...] = ()) -> Round:
        """One round of rollouts, with the weights that the local runner's module has now."""
        if not self._size:
            return [(self._local.sample(stage=stage, opponent_weights=opponent_weights), False)]
        self._round += 1
        weights = ray.put((self._local.module.get_state(), opponent_weights))
        return self._overlapping(weights, stage) if self._overlap else self._in_turn(weights, stage)

    def _in_turn(self, weights: ray.ObjectRef, stage: int) -> Round:
        """One rollout from each runner that is up, in the runners' order."""
        rollouts: dict[int, Rollout] = {}
        while not rollouts:
            self._put_idle_to_work(weights, stage)
            while True:
                call, rollout = self._receive_next(stage)
                if rollout:
                    rollouts[call.runner] = rollout
                if all(call.round is None for call in self._calls.values()):
                    break
        return [(rollouts[runner], False) for runner in sorted(rollouts)]

    def _overlapping(self, weights: ray.ObjectRef, stage: int) -> Round:
        """As many rollouts as there are runners, from whichever deliver first. None is left idle."""
        rollouts: Round = []
        self._put_idle_to_work(weights, stage)
        while len(rollouts) < self._size:
            call, rollout = self._receive_next(stage)
            self._put_idle_to_work(weights, stage)
            if rollout and call.round is not None:
                lag = self._round - call.round
                if lag <= self._max_staleness:
                    rollouts.append((rollout, lag > 0))
                else:
                    self.dropped_steps += rollout.steps
        return rollouts

    def _put_idle_to_work(self, weights: ray.ObjectRef, stage: int) -> None:
        while self._idle:
            runner = self._idle.pop()
            actor = self._worker_manager.actors()[runner]
            self._calls[actor.sample_with.remote(weights, stage)] = _Call(runner, self._round)

    def _receive_next(self, stage: int) -> tuple[_Call, Rollout | None]:
        """Of several answers, ray.wait gives the one that was asked for first."""
        return self._receive(ray.wait(list(self._calls))[0][0], stage)

    def _receive(self, answer: ray.ObjectRef, stage: int) -> tuple[_Call, Rollout | None]:
        call = self._calls.pop(answer)
        try:
            result = ray.get(answer)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, InputError | EnvError):
                raise cause from error
            if not isinstance(cause, RayError):
                raise
            self._replace(call.runner, stage, cause)
            return call, None
        self._idle.add(call.runner)
        self._worker_manager.set_actor_state(call.runner, healthy=True)
        if call.round is None:
            return call, None
        rollout, compiling = result
        del self._deaths[call.runner]
        if self._round == 1:  # later, one runner's compiling does not hold up the others
            self.compile_seconds = max(self.compile_seconds, compiling)
        return call, rollout

    def _replace(self, runner: int, stage: int, cause: RayError) -> None:
        """The new actor waits until a node has room for it, and training goes on meanwhile."""
        self._deaths[runner] += 1
        if self._deaths[runner] >= MAX_DEATHS:
            raise EnvError(
                f"Runner {runner} died {MAX_DEATHS} times in a row. If its environment crashed, or hung for "
                f"resources.env_timeout, its output above shows where. The last time: {redacted(str(cause))}"
            )
        logger.warning("Runner %d died (%s) and is being replaced.", runner, type(cause).__name__)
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
        self._calls[self._worker_manager.actors()[runner].start.remote(stage, self.salt)] = _Call(
            runner, None
        )

    def health(self) -> dict[str, int]:
        starting = sum(call.round is None for call in self._calls.values())
        return {"up": self._size - starting, "restarts": self.restarts, "dropped_steps": self.dropped_steps}

    def num_remote_worker_restarts(self) -> int:
        return self.restarts

    def stop(self) -> None:
        """Runners get a moment to close their environments; a busy or hung one is not waited for."""
        if stopping := [actor.stop.remote() for actor in self._worker_manager.actors().values()]:
            ray.wait(stopping, num_returns=len(stopping), timeout=1)
        self._worker_manager.clear()
        self._calls.clear()
        with closing(self._local.watchdog):
            self._local.stop()
