"""Sampling for training: the plan's policies and opponents in the current stage's environment."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.planning.wrappers import postprocessors
from sparring.platform.rollout.central import CentralView, uses_state
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.lineup import seats_of, teams_around, two_sides
from sparring.platform.rollout.opponent_slots import OpponentSlots, OpponentWeights
from sparring.platform.rollout.opponents import seed_for
from sparring.platform.rollout.players import training_player
from sparring.platform.rollout.sampler import Rollout, Sampler
from sparring.platform.rollout.stages import make_stage
from sparring.policies.experience.links import AgentStreams
from sparring.policies.networks import Network
from sparring.policies.wrappers import hindsight

if TYPE_CHECKING:
    from sparring.platform.planning.plan import Plan

GROWTH, PULLS_FOR_A_COPY = 4, 50
"""A bandit starts with one copy, so that it learns from each pull before the next. Its batch grows
by this factor whenever it has made this many pulls for each copy that it would then have."""


class TrainingSampler:
    _number: int

    def __init__(
        self, plan: Plan, networks: dict[str, Network], source: int, stage: int = 0, salt: int = 0
    ) -> None:
        """`source` is the runner's index, and `salt` varies the seeds after a restart."""
        self.plan, self.networks, self.source, self.salt = plan, networks, source, salt
        self._steps, self._most_copies = 0, int(plan.config.resources.envs_per_runner)
        grows = all(policy_spec.algorithm.starts_with_one_copy for policy_spec in plan.policy_specs.values())
        self._copies = 1 if grows else self._most_copies
        self._start(stage)

    def set_stage(self, stage: int) -> None:
        if stage != self.stage:
            self.close()
            self._start(stage)

    def sample(self, opponent_weights: tuple[OpponentWeights, ...] = ()) -> Rollout:
        more = min(GROWTH * self._copies, self._most_copies)
        if more > self._copies and self._steps >= PULLS_FOR_A_COPY * more:
            self.close()
            self._copies = more
            self._start(self.stage)
        if self._opponent_slots:
            self._opponent_slots.load(opponent_weights)
        rollout = self._sampler.sample(self.plan.rollout_steps)
        if self._opponent_slots:
            rollout = self._opponent_slots.add_match_results(rollout)
        self._number, self._steps = self._number + 1, self._steps + rollout.steps
        for name, transitions in rollout.transitions.items():
            transitions.source, transitions.number = self.source, self._number
            for postprocess in self._postprocessors[name]:
                rollout.transitions[name] = postprocess(rollout.transitions[name])
        if self._columns is None:
            return rollout
        returns = np.full((len(rollout.episodes.returns), len(self.plan.agents)), np.nan)
        reward = np.full(len(self.plan.agents), np.nan)
        returns[:, self._columns], reward[self._columns] = rollout.episodes.returns, rollout.reward
        return rollout._replace(episodes=rollout.episodes._replace(returns=returns), reward=reward)

    def close(self) -> None:
        self._sampler.env.close()

    def _start(self, stage: int) -> None:
        plan, config = self.plan, self.plan.config
        seed = seed_for(config.seed, self.source, stage, self.salt, self._most_copies - self._copies)
        request = Request(
            copies=self._copies,
            seed=seed,
            state=any(uses_state(policy_spec.state) for policy_spec in plan.policy_specs.values()),
            metrics=tuple(config.metrics),
            openings=(0, int(config.self_play.openings)),
        )
        env = make_stage(config, stage, request)
        learners = {
            name: self._collector(env, network)
            for name, network in self.networks.items()
            if seats_of(env.spec, network.spec.agents)
        }
        others = [
            collector
            for agents, opponent in plan.fixed
            for collector in opponent.collectors(env, seats_of(env.spec, agents))
        ]
        rng, on_episodes_end = np.random.default_rng([seed, 1]), None
        self._opponent_slots: OpponentSlots | None = None
        if config.self_play.uses_pool and (sides := two_sides(config, env.spec)):
            self._opponent_slots = OpponentSlots(
                env, learners, self.networks, sides, config.self_play.latest_share, rng
            )
            others, on_episodes_end = others + self._opponent_slots.collectors, self._opponent_slots.resample
        self._sampler = Sampler(env, learners, others, list(config.metrics.values()), rng, on_episodes_end)
        self._postprocessors = {
            name: postprocessors(config, env, plan.policy_specs[name], rng) for name in learners
        }
        self.stage = stage
        self._number = seed << 30  # so that no two samplers give their rollouts the same number
        agents = env.spec.agents
        self._columns: list[int] | None = (
            None if agents == plan.agents else [plan.agents.index(agent) for agent in agents]
        )

    def _collector(self, env: BatchedEnv, network: Network) -> TrajectoryCollector:
        policy_spec, spec, config = network.spec, env.spec, self.plan.config
        seats = seats_of(spec, policy_spec.agents)
        known_as = {seat: policy_spec.agents.index(spec.agents[seat]) for seat in seats}
        central = None
        if config.self_play.negamax:
            streams = AgentStreams.of([seats], known_as, negamax=True)
        elif policy_spec.algorithm.learns_as_team:
            teams = teams_around(config, spec, seats)
            members = [[seat for seat in team if seat in known_as] for team in teams]
            streams = AgentStreams.of(members, known_as, teams, members=policy_spec.members)
            central = CentralView(env, policy_spec.state, teams) if policy_spec.state else None
        else:
            streams = AgentStreams.of([[seat] for seat in seats], known_as)
        horizon = hindsight.HORIZON if config.hindsight else policy_spec.algorithm.horizon
        player = training_player(network, self.networks, spec)
        return TrajectoryCollector(env, player, streams, central, horizon)
