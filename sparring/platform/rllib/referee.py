"""The actor that plays evaluations and Nash matches, so that training goes on meanwhile."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import ray
import torch
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sparring.platform.planning.plan import Plan
from sparring.platform.process.seeding import own_globals
from sparring.platform.process.watchdog import Watchdog
from sparring.platform.rllib.compute import Stopwatch
from sparring.platform.rllib.runner_group import death_in
from sparring.platform.rollout.opponent_slots import OpponentWeights
from sparring.platform.selfplay.ladder import Result
from sparring.platform.selfplay.league import League, Scores
from sparring.platform.selfplay.pool import Pool, Snapshot
from sparring.policies.module.base import load_arrays

logger = logging.getLogger(__name__)


class Evaluated(NamedTuple):
    steps: int
    scores: Scores
    standing: dict[str, float]
    ladder: list[Result]
    seconds: float


def evaluate(league: League, snapshot: Snapshot, stage: int) -> Evaluated:
    watch = Stopwatch()
    scores, standing = league.assess(snapshot, stage)
    return Evaluated(snapshot.steps, scores, standing, league.ladder.results, watch.seconds)


class Referee:
    """It has the driver's node, folder and variables, since opponents may be named by path or by address."""

    def __init__(self, plan: Plan, folder: str) -> None:
        os.chdir(folder)
        torch.set_num_threads(1)
        self._league, self._watchdog = League(plan), Watchdog(plan.config)

    def adopt(self, variables: dict[str, str]) -> None:
        """They may hold secrets, and Ray's head would keep a constructor's arguments."""
        os.environ.update({name: text for name, text in variables.items() if name not in os.environ})
        if "CUDA_VISIBLE_DEVICES" in variables:  # in a sweep, the GPUs that the trial has reserved
            os.environ["CUDA_VISIBLE_DEVICES"] = variables["CUDA_VISIBLE_DEVICES"]

    def evaluate(
        self, new: OpponentWeights, stage: int, kept: dict[str, OpponentWeights], ladder: list[Result]
    ) -> Evaluated:
        league = self._league
        league.kept, league.ladder.results = (
            {name: self._rebuilt(each) for name, each in kept.items()},
            ladder,
        )
        return self._play(evaluate, league, self._rebuilt(new), stage)

    def admit(self, new: OpponentWeights, stage: int, pool: list[OpponentWeights], picker: Any) -> Any:
        """Returns the picker's new state."""
        league = self._league
        assert league.picker
        league.pool = Pool({each.steps: league.pool.get(each.steps) or self._rebuilt(each) for each in pool})
        league.picker.load_state(picker)
        self._play(league.admit, self._rebuilt(new), stage)
        return league.picker.state()

    def _rebuilt(self, snapshot: OpponentWeights) -> Snapshot:
        networks = self._league.plan.networks()
        for name, network in networks.items():
            load_arrays(network, snapshot.weights[name])
        return Snapshot(snapshot.steps, networks, snapshot.is_exploiter)

    def _play[T](self, matches: Callable[..., T], *arguments: Any) -> T:
        with own_globals(self._league.config.seed):
            return self._watchdog.run(matches, *arguments)


class Job(NamedTuple):
    answer: ray.ObjectRef
    snapshot: Snapshot
    stage: int


class RemoteReferee:
    """The driver's side of a Referee, which has one job at a time."""

    def __init__(self, plan: Plan, runtime_env: dict[str, Any]) -> None:
        self._plan, self._runtime_env = plan, runtime_env
        self._actor: Any = None
        self.job: Job | None = None

    def start(self) -> None:
        """It reserves no CPU, as the driver does not."""
        if self._actor is None:
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
            actor_class: Any = ray.remote(Referee).options(
                num_cpus=0, scheduling_strategy=here, runtime_env=self._runtime_env
            )
            variables = {name: text for name, text in os.environ.items() if not name.startswith("RAY_")}
            self._actor = actor_class.remote(self._plan, os.getcwd())
            self._actor.adopt.remote(variables)

    def submit(self, method: str, snapshot: Snapshot, stage: int, *arguments: Any) -> None:
        self.start()
        answer = getattr(self._actor, method).remote(snapshot.opponent_weights, stage, *arguments)
        self.job = Job(answer, snapshot, stage)

    def take(self, wait: bool = False) -> tuple[Job, Any] | None:
        """The job once it is done, and its result. That is None if the actor died."""
        if not (job := self.job) or not ray.wait([job.answer], timeout=None if wait else 0)[0]:
            return None
        self.job = None
        try:
            return job, ray.get(job.answer)
        except RayError as error:
            logger.warning("The evaluator died (%s) and is being replaced.", type(death_in(error)).__name__)
            self.stop()
            return job, None

    def abandon(self) -> None:
        if self.job:
            self.stop()

    def stop(self) -> None:
        if self._actor is not None and ray.is_initialized():
            ray.kill(self._actor)
        self._actor = self.job = None
