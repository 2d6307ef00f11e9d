"""One policy's sampler and trainer, put together without the planner, which needs pydantic and Gymnasium."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.rollout.central import CentralView, central_space
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.players import NetworkPlayer
from sparring.platform.rollout.sampler import Rollout, Sampler
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.algorithms.workload import Workload
from sparring.policies.experience.links import AgentStreams
from sparring.policies.networks import build_network
from sparring.policies.networks.preprocessor import SMALLEST_PICTURE
from sparring.policies.networks.size import image_side
from sparring.policies.settings import ModelSettings
from sparring.policies.spec import PolicySpec
from sparring.policies.trainers import build_trainer
from sparring.policies.trainers.collective import ALONE, Collective
from sparring.policies.wrappers.curiosity import with_curiosity

STEPS = 100_000
"""The length of the run for which defaults are chosen."""


@dataclass(frozen=True)
class Case:
    env: Callable[[Request], BatchedEnv]
    preset: str
    settings: dict[str, Any] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)
    copies: int = 16
    moves: int = 8
    """Of each copy in a round."""
    curiosity: float = 0.0
    openings: int = 0

    def policy_spec(self, env: BatchedEnv, records: bool | str, precision: str) -> PolicySpec:
        spec, (group,) = env.spec, env.spec.groups
        side, seats = image_side(group.observation), len(spec.agents)
        work = Workload(
            group.observation, group.action, decisions=1 if spec.negamax else seats, reward=1.0,
            vectorised=True, frames=spec.frames, seen=env.observation[0][:, 0], side=side,
            is_visual=side >= SMALLEST_PICTURE, steps=STEPS, time_limit=np.inf, stop={"steps": STEPS},
            runners=0, learners=0, curiosity=self.curiosity,
        )  # fmt: skip
        algorithm: Any = replace(PRESETS[self.preset], **self.settings, compile=records).choose_gamma(work)
        model = algorithm.choose_model(ModelSettings(**self.model, precision=precision), work)
        algorithm = algorithm.choose_settings(model, work, self.copies * self.moves)
        own = PolicySpec(spec.agents, group.observation, group.action, bool(group.mask), algorithm, model)
        if not algorithm.learns_as_team:
            return replace(own, symmetries=spec.symmetries, frames=spec.frames)
        state = central_space([(spec, [range(seats)])]) if algorithm.sees_state else None
        return replace(own, members=seats, state=state)


class Training:
    def __init__(
        self,
        case: Case,
        device: str,
        records: bool | str = True,
        precision: str = "float32",
        collective: Collective = ALONE,
    ) -> None:
        seed = collective.rank
        env = case.env(Request(case.copies, seed=seed, state=True, openings=(0, case.openings)))
        self.case, self.steps = case, 0
        self.network = build_network(case.policy_spec(env, records, precision)).to(device)
        self.inner: Any = build_trainer(self.network, seed, collective)
        self.trainer = with_curiosity(self.inner, case.curiosity, 0) if case.curiosity else self.inner
        self.player = NetworkPlayer(self.network, "train")
        self._sampler = Sampler(env, {"policy": self._collector(env)}, [], [], np.random.default_rng(seed))

    def _collector(self, env: BatchedEnv) -> TrajectoryCollector:
        spec, seats = self.network.spec, list(range(len(env.spec.agents)))
        known_as = {seat: seat for seat in seats}
        if env.spec.negamax:
            streams = AgentStreams.of([seats], known_as, negamax=True)
        elif spec.algorithm.learns_as_team:
            streams = AgentStreams.of([seats], known_as, [seats], members=spec.members)
        else:
            streams = AgentStreams.of([[seat] for seat in seats], known_as)
        central = CentralView(env, spec.state, [seats]) if spec.state else None
        return TrajectoryCollector(env, self.player, streams, central, spec.algorithm.horizon)

    def sample(self) -> Rollout:
        return self._sampler.sample(self.case.moves)

    def learn(self, rollout: Rollout, progress: float = 0.5) -> None:
        self.steps += rollout.steps
        self.trainer.observe(rollout.transitions["policy"], rollout.steps)
        self.trainer.update(progress)
