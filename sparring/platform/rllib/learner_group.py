"""The learners of a run: one in the driver, or several actors that average their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ray
import torch
from ray.exceptions import RayError, RayTaskError
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.core.learner.learner_group import LearnerGroup
from ray.rllib.utils.actor_manager import FaultTolerantActorManager

from sparring.platform.planning.plan import Plan
from sparring.platform.rllib.collective import LearnerLost
from sparring.platform.rllib.learner import COMPONENT_REPLAY, LearnerBatch, SparringLearner
from sparring.platform.rllib.runner_group import Round
from sparring.policies.module import Weights, multi_module


class SparringLearnerGroup(LearnerGroup):
    _worker_manager: FaultTolerantActorManager

    def __init__(self, config: AlgorithmConfig, plan: Plan, gpus: float, options: dict[str, Any]) -> None:
        # LearnerGroup.__init__ goes through Ray Train, whose process group listens on every
        # address and cannot be rebuilt after a death. These are the attributes that its methods use.
        self.config, self._is_shut_down = config, True  # until it is whole
        self._learner: SparringLearner | None = None
        self._workers: list[Any] = []
        self.compile_seconds = 0.0
        """That the first learner has spent, if it is an actor."""
        if count := plan.config.resources.learners:
            actor_class: Any = ray.remote(config.learner_class).options(**options)
            self._workers = [
                actor_class.remote(config=config, plan=plan, gpus=gpus, rank=i) for i in range(count)
            ]
            self.module = multi_module(plan.networks(), torch.device("cpu"))
        else:
            self._learner = learner = config.learner_class(config=config, plan=plan, gpus=gpus)
            learner.build()
            self.module = learner.module
            """The latest weights, in the driver."""
        self._worker_manager = FaultTolerantActorManager(self._workers)
        self._is_shut_down = False

    @property
    def is_remote(self) -> bool:
        return bool(self._workers)

    def build(self) -> None:
        """Wait for the actors, and introduce them to each other."""
        rendezvous = (
            self._gather([self._workers[0].host_rendezvous.remote()])[0] if len(self._workers) > 1 else None
        )
        self._gather([worker.join.remote(rendezvous) for worker in self._workers])

    def update(self, rollouts: Round, progress: float) -> None:  # type: ignore[override]
        batches = [(rollout.transitions, rollout.steps, stale) for rollout, stale in rollouts]
        if self._learner:
            self._learner.update(batches, progress)
            return
        size = len(self._workers)
        answers = [
            worker.update_and_report.remote(_shard(batches, rank, size), progress)
            for rank, worker in enumerate(self._workers)
        ]
        weights, self.compile_seconds = self._gather(answers)[0]
        self.module.set_state(weights)

    def statistics(self) -> tuple[int, dict[str, dict[str, float]]]:
        """The first learner's."""
        return self._on_each("statistics")[0]

    def states(self, replay: bool) -> list[dict[str, Weights]]:
        """Each learner's, without the weights."""
        left_out = [COMPONENT_RL_MODULE] if replay else [COMPONENT_RL_MODULE, COMPONENT_REPLAY]
        return self._on_each("get_state", not_components=left_out)

    def load_states(self, weights: Weights, states: Sequence[dict[str, Weights]] = ({},)) -> None:
        """If there are more learners than states, they are used again in turn."""
        whole = [{**state, COMPONENT_RL_MODULE: weights} for state in states]
        if self._learner:
            self._learner.set_state(whole[0])
        else:
            self._gather(
                [worker.set_state.remote(whole[i % len(whole)]) for i, worker in enumerate(self._workers)]
            )
            self.module.set_state(weights)

    def shutdown(self) -> None:
        if not self._is_shut_down and ray.is_initialized():
            self._worker_manager.clear()
        self._is_shut_down = True

    def _on_each(self, method: str, **arguments: Any) -> list[Any]:
        if self._learner:
            return [getattr(self._learner, method)(**arguments)]
        return self._gather([getattr(worker, method).remote(**arguments) for worker in self._workers])

    @staticmethod
    def _gather(answers: list[ray.ObjectRef]) -> list[Any]:
        """Fail with the first learner that does, for the others would wait for it."""
        try:
            waiting = answers
            while waiting:
                ready, waiting = ray.wait(waiting)
                ray.get(ready)
            return ray.get(answers) if answers else []
        except RayError as error:
            if isinstance(error, RayTaskError) and not isinstance(error.cause, LearnerLost | RayError):
                raise
            raise LearnerLost(f"A learner died: {error}") from error


def _shard(batches: list[LearnerBatch], rank: int, size: int) -> list[LearnerBatch]:
    if size == 1:
        return batches
    return [
        ({name: own.shard(rank, size) for name, own in transitions.items()}, steps, stale)
        for transitions, steps, stale in batches
    ]
