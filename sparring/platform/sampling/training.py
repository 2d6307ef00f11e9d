"""Sampling for training: the plan's policies and opponents in the current stage's environment."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.planning.aids import rewrites
from sparring.platform.planning.lineup import seats_of, teams_around, two_sides
from sparring.platform.planning.stages import make_stage
from sparring.platform.sampling.central import CentralView, uses_state
from sparring.platform.sampling.opponents import seed_for
from sparring.platform.sampling.players import NetworkPlayer
from sparring.platform.sampling.rotation import Offer, Rotation
from sparring.platform.sampling.sampler import Rollout, Sampler
from sparring.platform.sampling.seating import Seating
from sparring.policies.aids import hindsight
from sparring.policies.experience.links import Chains
from sparring.policies.networks import Network
from sparring.policies.settings import BanditSettings

if TYPE_CHECKING:
    from sparring.platform.plan import Plan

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
        grows = all(isinstance(blueprint.settings, BanditSettings) for blueprint in plan.blueprints.values())
        self._copies = 1 if grows else self._most_copies
        self._start(stage)

    def set_stage(self, stage: int) -> None:
        if stage != self.stage:
            self.close()
            self._start(stage)

    def sample(self, offers: tuple[Offer, ...] = ()) -> Rollout:
        more = min(GROWTH * self._copies, self._most_copies)
        if more > self._copies and self._steps >= PULLS_FOR_A_COPY * more:
            self.close()
            self._copies = more
            self._start(self.stage)
        if self._rotation:
            self._rotation.accept(offers)
        rollout = self._sampler.sample(self.plan.rollout_steps)
        if self._rotation:
            rollout = self._rotation.account(rollout)
        self._number, self._steps = self._number + 1, self._steps + rollout.steps
        for name, table in rollout.decisions.items():
            table.source, table.number = self.source, self._number
            for rewrite in self._rewrites[name]:
                rollout.decisions[name] = rewrite(rollout.decisions[name])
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
            state=any(uses_state(blueprint.state) for blueprint in plan.blueprints.values()),
            metrics=tuple(config.metrics),
            openings=(0, config.self_play.openings),
        )
        env = make_stage(config, stage, request)
        learners = {
            name: self._seating(env, network)
            for name, network in self.networks.items()
            if seats_of(env.spec, network.blueprint.agents)
        }
        others = [
            seating
            for agents, opponent in plan.fixed
            for seating in opponent.seatings(env, seats_of(env.spec, agents))
        ]
        rng, recast = np.random.default_rng([seed, 1]), None
        self._rotation: Rotation | None = None
        if config.self_play.opponents != "latest" and (sides := two_sides(config, env.spec)):
            self._rotation = Rotation(env, learners, self.networks, sides, config.self_play.latest_share, rng)
            others, recast = others + self._rotation.seatings, self._rotation.recast
        self._sampler = Sampler(env, learners, others, list(config.metrics.values()), rng, recast)
        self._rewrites = {name: rewrites(config, env, plan.blueprints[name], rng) for name in learners}
        self.stage = stage
        self._number = seed << 30  # far from the numbers of any other environments
        agents = env.spec.agents
        self._columns: list[int] | None = (
            None if agents == plan.agents else [plan.agents.index(agent) for agent in agents]
        )

    def _seating(self, env: BatchedEnv, network: Network) -> Seating:
        blueprint, spec, config = network.blueprint, env.spec, self.plan.config
        seats = seats_of(spec, blueprint.agents)
        known_as = {seat: blueprint.agents.index(spec.agents[seat]) for seat in seats}
        central = None
        if config.self_play.negamax:
            chains = Chains.of([seats], known_as, negamax=True)
        elif blueprint.settings.learns_as_team:
            teams = teams_around(config, spec, seats)
            members = [[seat for seat in team if seat in known_as] for team in teams]
            chains = Chains.of(members, known_as, teams, members=blueprint.members)
            central = CentralView(env, blueprint.state, teams) if blueprint.state else None
        else:
            chains = Chains.of([[seat] for seat in seats], known_as)
        horizon = hindsight.HORIZON if config.hindsight else blueprint.settings.horizon
        return Seating(env, NetworkPlayer(network, "train"), chains, central, horizon)
