"""Matches between many players, side by side in one batch of environments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from sparring.envs.protocol import BatchedEnv, EnvSpec
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.evaluation import Cutoff, make_evaluation_env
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
) -> np.ndarray:
    """One game for each pair, [game, side] indices of players. Returns each side's mean return."""
    rng, cutoff = np.random.default_rng(seed), cutoff or Cutoff(config)
    with closing(make_evaluation_env(config, stage, len(pairs), seed)) as env:
        waves = np.split(pairs, range(env.request.copies, len(pairs), env.request.copies))
        return np.concatenate([_play_wave(config, env, players, wave, rng, cutoff) for wave in waves])


def alternating(pairs: np.ndarray, games: int) -> np.ndarray:
    """[pair, 2] -> [pair * games, side], with the players changing sides after each game."""
    return _swap_odd_games(pairs[:, None].repeat(games, 1)).reshape(-1, 2)


def by_pair(returns: np.ndarray, games: int) -> np.ndarray:
    """The results of `alternating` games as [pair, game, player of the pair]."""
    return _swap_odd_games(returns.reshape(-1, games, 2).copy())


def require_sides(config: Config, spec: EnvSpec, user: str) -> lineup.Sides:
    if (sides := lineup.two_sides(config, spec)) is None:
        raise InputError(f"{user} needs at least two teams that learn, and this run has one.")
    return sides


def _swap_odd_games(table: np.ndarray) -> np.ndarray:
    table[:, 1::2] = table[:, 1::2, ::-1].copy()
    return table


def _play_wave(
    config: Config,
    env: BatchedEnv,
    players: Players,
    pairs: np.ndarray,
    rng: np.random.Generator,
    cutoff: Cutoff,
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

    sampler = Sampler(env, {}, collectors, list(config.metrics.values()), rng, on_episodes_end)
    returns = np.empty((len(pairs), 2))
    for episodes in cutoff.first_episodes(sampler, len(pairs)):
        returns[episodes.copies] = lineup.side_returns(episodes.returns, sides)
    return returns
