"""Opponents: resolving an OPPONENT argument, and assigning its players to seats."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.envs.builtin.boards import game_for
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group
from sparring.errors import InputError, did_you_mean
from sparring.imports import import_object
from sparring.platform.config import Config
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.lineup import family_name, fixed_seats
from sparring.platform.rollout.players import (
    FunctionPlayer,
    NetworkPlayer,
    PerfectPlayer,
    Player,
    PlayoutPlayer,
    RandomPlayer,
    SearchingNetworkPlayer,
    WalkedPerfectPlayer,
)
from sparring.policies.experience.links import AgentStreams
from sparring.policies.networks import Mode, Network
from sparring.policies.search.growing import MOST_SIMULATIONS
from sparring.policies.search.perfect import is_solvable
from sparring.policies.search.searching import SearchingNetwork

RANDOM = "random"
Reference = str | Callable[..., Any]
SeatAssignment = list[tuple[Player, dict[int, int]]]
"""Each player, with a map from its seats to the agent indices that it is given."""


class Opponent:
    """It pickles, weights included, so that it reaches runners that share no disk with the driver."""

    def assign_seats(self, spec: EnvSpec, seats: Sequence[int]) -> SeatAssignment:
        """Raises InputError if it cannot play these seats."""
        by_group = [(group, [seat for seat in seats if seat in group.seats]) for group in spec.groups]
        return [(self.player(spec, group), {seat: seat for seat in own}) for group, own in by_group if own]

    def player(self, spec: EnvSpec, group: Group) -> Player:
        return RandomPlayer(group)

    def collectors(self, env: BatchedEnv, seats: Sequence[int]) -> list[TrajectoryCollector]:
        return [
            TrajectoryCollector(env, player, AgentStreams.of([[seat] for seat in known_as], known_as))
            for player, known_as in self.assign_seats(env.spec, seats)
        ]


@dataclass
class Scripted(Opponent):
    function: Reference

    def player(self, spec: EnvSpec, group: Group) -> Player:
        function = import_object(self.function) if isinstance(self.function, str) else self.function
        if not callable(function):
            raise InputError(f"The opponent {self.function} is not a function from observation to action.")
        return FunctionPlayer(function, group, spec)


@dataclass
class Searching(Opponent):
    simulations: int

    def player(self, spec: EnvSpec, group: Group) -> Player:
        return PlayoutPlayer(spec, self.simulations)


class Perfect(Opponent):
    def player(self, spec: EnvSpec, group: Group) -> Player:
        if spec.negamax and spec.walked_game:
            return WalkedPerfectPlayer(spec.walked_game)
        if (game := game_for(spec)) is None or not is_solvable(game.rules):
            raise InputError(
                "perfect plays only games small enough to solve: tic-tac-toe, and small OpenSpiel games "
                "for two with nothing hidden."
            )
        return PerfectPlayer(game)


@dataclass
class Trained(Opponent):
    networks: dict[str, Network]
    mode: Mode = "sample"
    name: str = "The policy"

    def assign_seats(self, spec: EnvSpec, seats: Sequence[int]) -> SeatAssignment:
        by_network: dict[tuple[Network, Group], dict[int, int]] = {}
        for seat in seats:
            if (found := self.find(spec.agents[seat])) is None:
                raise InputError(f'{self.name} was not trained to play "{spec.agents[seat]}".')
            network, index = found
            group, policy_spec = spec.group_of(seat), network.spec
            for what, trained, met in (
                ("observations", policy_spec.observation, group.observation),
                ("actions", policy_spec.action, group.action),
            ):
                if not trained.is_like(met):
                    raise InputError(
                        f'{self.name} was trained on {what} {trained}, but "{spec.agents[seat]}" has {met}.'
                    )
            by_network.setdefault((network, group), {})[seat] = index
        return [(self._player_of(network, spec), own) for (network, _), own in by_network.items()]

    def _player_of(self, network: Network, spec: EnvSpec) -> Player:
        if isinstance(network, SearchingNetwork):
            return SearchingNetworkPlayer(network, spec)
        return NetworkPlayer(network, self.mode)

    def find(self, agent: str) -> tuple[Network, int] | None:
        """A network that is not told its seat can also play more agents of its family."""
        for network in self.networks.values():
            if agent in network.spec.agents:
                return network, network.spec.agents.index(agent)
        for network in self.networks.values():
            if not network.knows_seat and family_name(agent) == family_name(network.spec.agents[0]):
                return network, 0
        return None


def find_opponent(reference: Reference) -> Opponent:
    if not isinstance(reference, str):
        return Scripted(reference)
    if reference.lower() == RANDOM:
        return Opponent()
    if reference.lower() == "perfect":
        return Perfect()
    if searched := re.fullmatch(r"mcts(?::(.*))?", reference, re.IGNORECASE):
        number = searched[1] or ""
        if not (number.isdecimal() and 1 <= int(number) <= MOST_SIMULATIONS):
            raise InputError(f"mcts takes 1 to {MOST_SIMULATIONS:,} simulations, as in mcts:100.")
        return Searching(int(number))
    if re.fullmatch(r".+:[^\W\d][\w.]*", reference) and not os.path.exists(reference):
        return Scripted(reference)
    if reference.isalpha() and not os.path.exists(reference):
        hint = (
            did_you_mean(reference, ["random", "mcts:100", "perfect"])
            or " Give random, mcts:N, perfect, a run or module:function."
        )
        raise InputError(f'There is no opponent "{reference}".{hint}')
    return Trained(load_networks(reference), name=f"The run {reference}")


def fixed_players(config: Config, spec: EnvSpec, seats: Iterable[int]) -> list[tuple[Opponent, list[int]]]:
    """Those of the seats that the config gives to opponents, by opponent."""
    fixed = fixed_seats(config, spec)
    own = {seat: fixed[seat] for seat in seats if seat in fixed}
    return [(find_opponent(each), [s for s in own if own[s] == each]) for each in dict.fromkeys(own.values())]


def load_networks(run: str) -> dict[str, Network]:
    """A run that a config or a command names is trusted, like any other code that they name."""
    from sparring.platform.loading import locate_policy
    from sparring.policies.files import load_policy

    return load_policy(locate_policy(run).folder, trust=True).networks


def seed_for(*entropy: int) -> int:
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])
