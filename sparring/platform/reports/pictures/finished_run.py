"""The input of every plot."""

from __future__ import annotations

from dataclasses import dataclass

from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.planning.plan import Plan
from sparring.platform.rollout.stages import make_stage
from sparring.platform.runs import RunFolder
from sparring.policies.networks import Network


@dataclass(frozen=True)
class FinishedRun:
    """A run that has just finished."""

    plan: Plan
    networks: dict[str, Network]
    folder: RunFolder

    def make_env(self, copies: int = 1) -> BatchedEnv:
        """The environment as training began with it. The caller closes it."""
        config = self.plan.config
        return make_stage(config, 0, Request(copies, config.seed))
