"""Matches between many players, side by side in one batch of environments."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from sparring.envs.protocol import BatchedEnv, EnvSpec
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.evaluation import Cutoff, make_evaluation_env
from sparring.platform.evaluation.games import starting_from
from sparring.platform.evaluation.verdict import by_side
from sparring.platform.rollout import Sampler, lineup
from sparring.platform.rollout.opponents import Opponent, fixed_players

Players = Sequence[Opponent] | Mapping[int, Opponent]
NO_GAME = -1
"""The role of random play, which fills the copies that have no game to play, or no more."""


def play(
    config: Config,
    players: Players,
    pairs: np.ndarray,
    seed: int,
    stage: int | None = None,
    cutoff: Cutoff | None = None,
    both_ways: bool = False,
) -> np.ndarray:
    """A game for each pair, [pair, side] indices of players. Returns their mean returns, [game, player].

    `both_ways`: each game is followed by one from the same start, with the sides swapped.
    """
    rng, cutoff = np.random.default_rng(seed), cutoff or Cutoff(config)
    legs, starts = ((pairs, pairs[:, ::-1]), seed) if both_ways else ((pairs,), None)
    returns = np.empty((len(pairs), len(legs), 2))
    with closing(make_evaluation_env(config, stage, len(pairs), seed)) as env:
        for first, leg in itertools.product(range(0, len(pairs), env.request.copies), range(len(legs))):
            wave = slice(first, first + env.request.copies)
            returns[wave, leg] = _play_wave(config, env, players, legs[leg][wave], rng, cutoff, starts, first)
    return by_side(returns).reshape(-1, 2)


def matches(
    config: Config,
    player: Opponent,
    rivals: Sequence[Opponent],
    games: int,
    seed: int,
    stage: int,
    cutoff: Cutoff,
) -> np.ndarray:
    """The returns of one player's matches, [rival, game, player]. `games` is rounded up to whole pairs."""
    pairs = np.array([(0, 1 + index) for index in range(len(rivals))]).repeat((games + 1) // 2, 0)
    return play(config, [player, *rivals], pairs, seed, stage, cutoff, both_ways=True).reshape(
        len(rivals), -1, 2
    )


def require_sides(config: Config, spec: EnvSpec, user: str) -> lineup.Sides:
    if (sides := lineup.two_sides(config, spec)) is None:
        raise InputError(f"{user} needs at least two teams that learn, and this run has one.")
    return sides


def _play_wave(
    config: Config,
    env: BatchedEnv,
    players: Players,
    pairs: np.ndarray,
    rng: np.random.Generator,
    cutoff: Cutoff,
    starts: int | None,
    first_game: int,
) -> np.ndarray:
    sides = require_sides(config, env.spec, "A match")
    seat_roles = np.full(env.acting.shape, NO_GAME)
    for seats, roles in zip(sides, pairs.T, strict=True):
        seat_roles[: len(pairs), seats] = roles[:, None]
    collectors = []
    for role in {NO_GAME, *pairs.ravel().tolist()}:
        seats = [s for side, own in zip(sides, pairs.T, strict=True) if role in (NO_GAME, *own) for s in side]
        for collector in (Opponent() if role == NO_GAME else players[role]).collectors(env, seats):
            collector.restrict_to(seat_roles, role)
            collectors.append(collector)
    for player, seats in fixed_players(config, env.spec, range(len(env.spec.agents))):
        collectors += player.collectors(env, seats)

    def on_episodes_end(ended: np.ndarray) -> None:
        seat_roles[ended] = NO_GAME

    with starting_from(env, starts, first_game):
        sampler = Sampler(env, {}, collectors, list(config.metrics.values()), rng, on_episodes_end)
    returns = np.empty((len(pairs), 2))
    for episodes in cutoff.first_episodes(sampler, len(pairs)):
        returns[episodes.copies] = lineup.side_returns(episodes.returns, sides)
    return returns
