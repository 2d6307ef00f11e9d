"""Evaluation episodes: the environment, which player controls which seats, and unbiased sampling."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from sparring.envs.builtin.boards import game_with
from sparring.envs.protocol import BatchedEnv, EnvSpec, Request
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.evaluation.cutoff import Cutoff
from sparring.platform.process.seeding import own_globals
from sparring.platform.rollout import Episodes, Sampler, lineup
from sparring.platform.rollout.opponents import (
    Opponent,
    Reference,
    Trained,
    find_opponent,
    fixed_players,
    seed_for,
)
from sparring.platform.rollout.players import rehearse_search
from sparring.platform.rollout.stages import make_stage
from sparring.policies.networks import Network

EVALUATION = 2**31
"""Mixed into the seed, so that evaluation never replays the episodes of training."""
MOST_BOARD_COPIES, MOST_COMPILED_COPIES, MOST_PYTHON_COPIES = 8192, 1024, 8

Side = list[tuple[Opponent, list[int]]]
"""Each player, with the seats that it controls."""


def check(config: Config, networks: dict[str, Network], against: Reference | None) -> None:
    """Raise now what `evaluate` would raise about the config."""
    with closing(make_evaluation_env(config, None, 1, 0)) as env:
        for side in sides_of(config, env.spec, Trained(networks), against):
            for player, seats in side:
                if any(each.needs_states for each, _ in player.assign_seats(env.spec, seats)):
                    rehearse_search(env)


def make_evaluation_env(
    config: Config, stage: int | None, episodes: int, seed: int, render: bool = False
) -> BatchedEnv:
    def make(copies: int) -> BatchedEnv:
        openings = (config.evaluation.openings,) * 2
        request = Request(
            copies,
            seed_for(seed, EVALUATION),
            metrics=tuple(config.metrics),
            openings=openings,
            render=render,
        )
        last = len(config.curriculum)
        return make_stage(config, last if stage is None else stage, request, config.evaluation.env_args)

    env = make(min(episodes, MOST_PYTHON_COPIES))
    if env.spec.vectorised and env.request.copies == MOST_PYTHON_COPIES < episodes:
        env.close()
        is_board = any(game_with(group.observation, group.action) for group in env.spec.groups)
        env = make(min(episodes, MOST_BOARD_COPIES if is_board else MOST_COMPILED_COPIES))
    return env


def sides_of(config: Config, spec: EnvSpec, own: Trained, against: Reference | None) -> list[Side]:
    """Each assignment of players to seats that is evaluated. The measured seats come first."""
    everyone = range(len(spec.agents))
    fixed = lineup.fixed_seats(config, spec)

    def as_trained(seats: list[int]) -> Side:
        return [(own, [seat for seat in seats if seat not in fixed]), *fixed_players(config, spec, seats)]

    if against is None:
        return [as_trained(list(everyone))]
    teams = lineup.scoring_teams(config, spec)
    if len(teams) < 2:
        raise InputError(
            "An opponent needs seats outside the measured team, and this environment has one team."
        )
    opponent = find_opponent(against)
    sides = [
        [*as_trained(team), (opponent, [seat for seat in everyone if seat not in team])]
        for team in teams
        if any(seat not in fixed for seat in team)
    ]
    if isinstance(opponent, Trained):
        # Another run may have trained only some of the seats.
        return [side for side in sides if all(opponent.find(spec.agents[s]) for s in side[-1][1])] or sides
    return sides


def sampler_for(config: Config, env: BatchedEnv, side: Side, rng: np.random.Generator) -> Sampler:
    collectors = [collector for player, seats in side for collector in player.collectors(env, seats)]
    return Sampler(env, {}, collectors, list(config.metrics.values()), rng)


@contextmanager
def starting_from(env: BatchedEnv, seed: int | None, first_game: int) -> Iterator[None]:
    """A reset in this block starts the same games for the same arguments. Without a seed it does nothing."""
    if seed is None:
        yield
        return
    env.reseed(seed_for(seed, EVALUATION, first_game))
    with own_globals(seed, EVALUATION, first_game):
        yield


def play_episodes(
    config: Config,
    env: BatchedEnv,
    side: Side,
    episodes: int,
    rng: np.random.Generator,
    cutoff: Cutoff,
    starts: int | None = None,
) -> Iterator[Episodes]:
    """Calls with the same seed of `starts` start their episodes alike. `copies` numbers them from 0."""
    with starting_from(env, starts, 0):
        sampler = sampler_for(config, env, side, rng)
    for first in range(0, episodes, env.request.copies):
        if first:
            with starting_from(env, starts, first):
                sampler.reset()
        for ended in cutoff.first_episodes(sampler, episodes - first):
            yield ended._replace(copies=first + ended.copies)
