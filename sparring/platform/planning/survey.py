"""A short look at an environment under random play. It never depends on the clock, so runs repeat."""

from dataclasses import dataclass

import numpy as np

from sparring.envs.protocol import BatchedEnv, EnvSpec, Request
from sparring.envs.random_play import RandomPlayer
from sparring.platform.config import Config
from sparring.platform.planning.stages import make_stage

COPIES = 4
MOST_MOVES = 500
ENOUGH_REWARDS = 50
MOST_SEEN_BYTES = 2**22


@dataclass(frozen=True)
class Survey:
    spec: EnvSpec
    fixed_copies: int | None
    """The size of a vector environment that brings its own."""
    acting: np.ndarray
    """By seat: its decisions for each step."""
    reward: np.ndarray
    """By seat: the size of its reward for each step."""
    takes_turns: bool
    zero_sum: bool
    seen: list[np.ndarray]
    """By group: the rows that its seats acted on, from the first moves."""


def survey(config: Config, stage: int, plays: bool) -> Survey:
    """Unless it `plays`, it only looks at how episodes start."""
    request = Request(COPIES, config.seed, openings=(0, config.self_play.openings))
    env = make_stage(config, stage, request)
    try:
        return _watch(env, config.seed, MOST_MOVES if plays else 0)
    finally:
        env.close()


def _watch(env: BatchedEnv, seed: int, moves: int) -> Survey:
    env.reset()
    player, acting, rewards = RandomPlayer(env, seed), [env.acting.copy()], [np.zeros_like(env.reward)]
    paid, seen = 0, [_seen(env)]
    most_seen = MOST_SEEN_BYTES // sum(rows.nbytes for rows in env.observation)
    while len(rewards) <= moves and (paid < ENOUGH_REWARDS or len(rewards) < 25):
        env.step(player.actions())
        acting.append(env.acting.copy())
        rewards.append(np.nan_to_num(env.reward, posinf=0, neginf=0))
        if len(seen) < most_seen:
            seen.append(_seen(env))
        paid += int(env.reward.any(1).sum())
    movers, reward = np.concatenate(acting), np.concatenate(rewards)
    return Survey(
        spec=env.spec,
        fixed_copies=env.request.copies if env.request.copies != COPIES else None,
        acting=movers.mean(0),
        reward=np.abs(reward).mean(0),
        takes_turns=bool(movers.sum(1).max() <= 1),
        zero_sum=bool(np.abs(reward.sum(1)).max() <= 1e-6 * np.abs(reward).max()),
        seen=[np.concatenate(rows) for rows in zip(*seen, strict=True)],
    )


def _seen(env: BatchedEnv) -> list[np.ndarray]:
    groups = zip(env.observation, env.spec.groups, strict=True)
    return [rows[env.acting[:, list(group.seats)]] for rows, group in groups]
