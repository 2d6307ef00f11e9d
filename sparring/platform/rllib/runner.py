"""The EnvRunner: it samples whole rollouts as arrays, in the driver or as an actor."""

from __future__ import annotations

import time
from typing import Any

import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.env.env_runner import EnvRunner

from sparring.platform.planning.plan import Plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.platform.process.seeding import seed_globals
from sparring.platform.process.watchdog import Watchdog
from sparring.platform.rllib.compute import Stopwatch
from sparring.platform.rllib.delivery import Sampled, count_pieces, cut
from sparring.platform.rllib.devices import runner_networks
from sparring.platform.rollout import Rollout
from sparring.platform.rollout.opponent_slots import OpponentWeights
from sparring.policies.module import Weights, multi_module, networks_of


class ColumnarEnvRunner(EnvRunner):
    def __init__(
        self,
        *,
        config: AlgorithmConfig,
        plan: Plan,
        worker_index: int = 0,
        module: MultiRLModule | None = None,
    ) -> None:
        """The driver gives its `module`. An actor makes one in `start`, whose errors reach the user."""
        super().__init__(config=config, worker_index=worker_index)
        self.plan = plan
        self.module: Any = module
        self._sampler: TrainingSampler | None = None
        self._stage, self._sampled_at = 0, time.monotonic()
        self.watchdog = Watchdog(plan.config)

    def start(self, stage: int, salt: int) -> None:
        """Build the environments afresh, with seeds that depend on `salt`."""
        self.stop()
        if self.module is None:
            self.module = multi_module(runner_networks(self.plan))
        seed_globals(self.plan.config.seed, self.worker_index, salt)
        if self.worker_index:
            torch.cuda.manual_seed_all(torch.initial_seed())
        self._sampler = self.watchdog.run(
            TrainingSampler, self.plan, networks_of(self.module), self.worker_index, stage, salt
        )
        self._stage = stage

    def sample(
        self, *, stage: int | None = None, opponent_weights: tuple[OpponentWeights, ...] = (), **kwargs: Any
    ) -> Rollout:
        if self._sampler is None:
            self.start(stage or 0, salt=0)
            assert self._sampler
        if stage is not None and stage != self._stage:
            self._sampler.set_stage(stage)
            self._stage = stage
        return self._sampler.sample(opponent_weights)

    def sample_timed(self, stage: int, opponent_weights: tuple[OpponentWeights, ...]) -> Sampled:
        watch = Stopwatch()
        rollout = self.sample(stage=stage, opponent_weights=opponent_weights)
        return Sampled(rollout, tuple(rollout.transitions), stage, watch.seconds, watch.compile_seconds)

    def deliver(self, stage: int, weights: Weights | None, *opponent_weights: OpponentWeights) -> Any:
        """What the driver asks of an actor. It gives no weights if they are the same as last time."""
        if weights is not None:
            self.module.set_state(weights)
        idle = time.monotonic() - self._sampled_at
        with self.watchdog.watching():
            sampled = self.sample_timed(stage, opponent_weights)._replace(idle_seconds=idle)
        self._sampled_at, pieces = time.monotonic(), count_pieces(self.plan.config.resources)
        return cut(sampled, pieces) if pieces else sampled

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Weights]:
        return {COMPONENT_RL_MODULE: self.module.get_state()}

    def set_state(self, state: dict[str, Weights]) -> None:
        self.module.set_state(state[COMPONENT_RL_MODULE])

    def get_spaces(self) -> dict[str, tuple[Any, Any]]:
        return {name: (module.observation_space, module.action_space) for name, module in self.module.items()}

    def assert_healthy(self) -> None:
        assert self._sampler, "The runner has not been started."

    def stop(self) -> None:
        sampler, self._sampler = self._sampler, None
        if sampler:
            self.watchdog.run(sampler.close)
