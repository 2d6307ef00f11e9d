"""Sampling for training: the plan's policies and opponents in the current stage's environment."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.planning.lineup import seats_of, teams_around, two_sides
from sparring.platform.planning.stages import make_stage
from sparring.platform.sampling.central import CentralView, uses_state
from sparring.platform.sampling.opponents import seed_for
from sparring.platform.sampling.players import NetworkPlayer
from sparring.platform.sampling.rotation import Offer, Rotation
from sparring.platform.sampling.sampler import Rollout, Sampler
from sparring.platform.sampling.seating import Seating
from sparring.policies.experience.links import Chains
from sparring.policies.networks import Network
from sparring.policies.settings import PolicyGradientSettings, Settings

if TYPE_CHECKING:
    from sparring.platform.plan import Plan

LONGEST_WAIT = 10_000


class TrainingSampler:
    def __init__(
        self, plan: Plan, networks: dict[str, Network], source: int, stage: int = 0, salt: int = 0
    ) -> None:
        """`source` is the runner's index, and `salt` varies the seeds after a restart."""
        self.plan, self.networks, self.source, self.salt = plan, networks, source, salt
        self._start(stage)

    def set_stage(self, stage: int) -> None:
        if stage != self.stage:
            self.close()
            self._start(stage)

    def sample(self, offers: tuple[Offer, ...] = ()) -> Rollout:
        if self._rotation:
            self._rotation.accept(offers)
        rollout = self._sampler.sample(self.plan.rollout_steps)
        if self._rotation:
            rollout = self._rotation.account(rollout)
        self._number += 1
        for table in rollout.decisions.values():
            table.source, table.number = self.source, self._number
        if self._columns is None:
            return rollout
        returns = np.full((len(rollout.episodes.returns), len(self.plan.agents)), np.nan)
        reward = np.zeros(len(self.plan.agents))
        returns[:, self._columns], reward[self._columns] = rollout.episodes.returns, rollout.reward
        return rollout._replace(episodes=rollout.episodes._replace(returns=returns), reward=reward)

    def close(self) -> None:
        self._sampler.env.close()

    def _start(self, stage: int) -> None:
        plan, config = self.plan, self.plan.config
        seed = seed_for(config.seed, self.source, stage, self.salt)
        request = Request(
            copies=int(config.resources.envs_per_runner),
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
        self.stage = stage
        self._number = seed << 30  # far from the numbers of any other environments
        agents = env.spec.agents
        self._columns = None if agents == plan.agents else [plan.agents.index(agent) for agent in agents]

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
        return Seating(env, NetworkPlayer(network, "train"), chains, central, _horizon(blueprint.settings))


def _horizon(settings: Settings) -> int:
    """With no critic to stand in for later rewards, a decision waits until they are discounted to 1%."""
    if not isinstance(settings, PolicyGradientSettings) or settings.baseline:
        return 0
    return round(4.6 / max(1 - settings.gamma, 4.6 / LONGEST_WAIT))
