"""The EnvRunner: it samples whole rollouts as arrays, in the driver or as an actor."""

from __future__ import annotations

import math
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
from sparring.platform.rllib.compute import device_for, numba_timer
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
        """`module` is the learner's own, where both are in one process."""
        super().__init__(config=config, worker_index=worker_index)
        self.plan = plan
        resources = plan.config.resources
        if worker_index:
            torch.set_num_threads(max(1, math.floor(resources.cpus_per_runner)))
        if module is None:
            device = device_for(resources.gpus_per_runner if worker_index else 0)
            module = multi_module(plan.networks(), device)
        self.module = module
        self._sampler: TrainingSampler | None = None
        self._stage = 0
        self.watchdog = Watchdog(plan.config)

    def start(self, stage: int, salt: int) -> None:
        """Build the environments afresh, with seeds that depend on `salt`."""
        self.stop()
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

    def sample_with(
        self, players: tuple[Weights, tuple[OpponentWeights, ...]], stage: int
    ) -> tuple[Rollout, float]:
        """What the driver asks of an actor: a rollout, and the seconds of it spent on compiling."""
        weights, opponent_weights = players
        self.module.set_state(weights)
        compiled = numba_timer.seconds
        with self.watchdog.watching():
            return self.sample(stage=stage, opponent_weights=opponent_weights), numba_timer.seconds - compiled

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
