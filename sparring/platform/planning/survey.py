"""Statistics of an environment under a short spell of random play, from which defaults are chosen."""

import time
from dataclasses import dataclass

import numpy as np

from sparring.envs.protocol import BatchedEnv, EnvSpec, Request
from sparring.envs.random_play import RandomPlayer
from sparring.envs.spaces import ActionLayout
from sparring.platform.config import Config
from sparring.platform.config.schema import DEFAULT_STEPS
from sparring.platform.planning.reward_size import reward_size
from sparring.platform.rollout import lineup
from sparring.platform.rollout.stages import make_stage
from sparring.policies.networks.preprocessor import SMALLEST_PICTURE
from sparring.policies.networks.size import image_side

COPIES = 4
FEWEST_MOVES, MOST_MOVES = 3, 500
ENOUGH_REWARDS = 50
MOST_UNPAID_JOINT_MOVES = 60
"""A simulator of several agents may be slow. One that has paid nothing by then is not taken for a game."""
MOST_SEEN_BYTES = 2**22
FASTEST_TRAINING = 50_000
"""Steps a second, about, once the environment is no longer what limits them."""


@dataclass(frozen=True)
class Survey:
    spec: EnvSpec
    fixed_copies: int | None
    """The size of a vector environment that brings its own."""
    acting: np.ndarray
    """By seat: its decisions for each step."""
    reward: np.ndarray
    """By seat: the `reward_size` of each step."""
    takes_turns: bool
    zero_sum: bool
    seen: list[np.ndarray]
    """By group: the rows that its seats acted on, from the first moves."""
    episode_length: float
    """At least; it is exact only for short episodes."""
    time_limit: float
    """The episodes' length if they were all truncated, and else infinity."""
    steps_per_second: float
    stakes: float
    """The mean size of the returns that were not 0, or 1 if there were none."""
    is_contest: bool
    """Its episodes end, and what one agent won in them the others lost."""
    shares_rewards: bool
    """All agents were paid alike, and something."""


def survey_stages(config: Config) -> list[Survey]:
    algorithms = [config.algorithm, *map(config.algorithm_for, config.entries)]
    plays = (
        config.self_play.negamax is True
        or bool(config.stop.episodes)
        or any(each.needs_long_survey for each in algorithms)
    )
    return [survey(config, stage, plays and not stage) for stage in range(len(config.curriculum) + 1)]


def survey(config: Config, stage: int, plays: bool) -> Survey:
    """Unless it `plays`, it makes only a few moves, or as many as it takes to know a game for one."""
    openings = config.self_play.openings
    env = make_stage(
        config, stage, Request(COPIES, config.seed, openings=(0, 0 if openings == "auto" else openings))
    )
    try:
        may_be_game = (
            not stage and lineup.two_sides(config, env.spec) is not None and has_game_spaces(env.spec)
        )
        return _play_randomly(env, config.seed, plays, may_be_game)
    finally:
        env.close()


def has_game_spaces(spec: EnvSpec) -> bool:
    """Discrete actions, and no pictures."""
    return all(
        ActionLayout(group.action).discrete and image_side(group.observation) < SMALLEST_PICTURE
        for group in spec.groups
    )


def expected_steps(config: Config, first: Survey) -> int:
    """Measured speed is used only if `stop` has no steps or episodes, so that other runs are reproducible."""
    stop = config.stop
    if stop.steps or stop.episodes:
        return int(min(stop.steps or np.inf, (stop.episodes or np.inf) * first.episode_length))
    if not stop.seconds:
        return DEFAULT_STEPS
    rate = (
        FASTEST_TRAINING
        if first.spec.vectorised
        else first.steps_per_second * max(config.resources.runners, 1)
    )
    return 2 ** max(int(np.log2(stop.seconds * min(rate, FASTEST_TRAINING))), 0)


def _play_randomly(env: BatchedEnv, seed: int, plays: bool, may_be_game: bool) -> Survey:
    env.reset()
    player, acting, rewards = RandomPlayer(env, seed), [env.acting.copy()], [np.zeros_like(env.reward)]
    paid, ended, quickest, seen = 0, 0, np.inf, [_seen(env)]
    first_cut, terminates = np.inf, False
    most_seen = MOST_SEEN_BYTES // sum(rows.nbytes for rows in env.observation)
    spec, so_far, returns = env.spec, env.opening_reward.copy(), []
    is_declared = spec.negamax or spec.hidden_information or spec.perfect_information
    while len(rewards) <= (MOST_MOVES if plays or may_be_game else FEWEST_MOVES) and (
        paid < ENOUGH_REWARDS or len(rewards) < (25 if ended else 200)
    ):
        actions, began = player.actions(), time.perf_counter()
        env.step(actions)
        quickest, ended = min(quickest, time.perf_counter() - began), ended + int(env.done.sum())
        first_cut = min(first_cut, len(rewards)) if (env.done & env.truncated.any(1)).any() else first_cut
        terminates |= bool((env.done & ~env.truncated.any(1)).any())
        acting.append(env.acting.copy())
        rewards.append(np.nan_to_num(env.reward, posinf=0, neginf=0))
        if len(seen) < most_seen:
            seen.append(_seen(env))
        paid += int(env.reward.any(1).sum())
        so_far += rewards[-1]
        returns += list(so_far[env.done])
        so_far[env.done] = env.opening_reward[env.done]
        may_be_game &= is_declared or _sums_to_zero(rewards[-1])
        if len(rewards) > MOST_UNPAID_JOINT_MOVES and not (is_declared or paid):
            may_be_game &= acting[-1].sum(1).max() <= 1
    movers, reward = np.concatenate(acting), np.concatenate(rewards)
    # In a step that only resets a copy nobody acts, and its reward of 0 is no outcome of the game.
    played = reward[len(env.done) :][movers[: -len(env.done)].any(1)]
    return Survey(
        spec=env.spec,
        fixed_copies=env.request.copies if env.request.copies != COPIES else None,
        acting=movers.mean(0),
        reward=np.array([reward_size(own) for own in played.T]) * len(played) / len(reward),
        takes_turns=bool(movers.sum(1).max() <= 1),
        zero_sum=_sums_to_zero(reward),
        seen=[np.concatenate(rows) for rows in zip(*seen, strict=True)],
        episode_length=(len(movers) - len(env.done)) / max(ended, 1),
        time_limit=np.inf if terminates else first_cut,
        steps_per_second=len(env.done) / quickest,
        stakes=float(won.mean()) if len(won := np.abs(returns)[np.nonzero(returns)]) else 1.0,
        is_contest=bool(ended) and _sums_to_zero(reward) and bool(reward.any()),
        shares_rewards=bool(reward.any() and (reward == reward[:, :1]).all()),
    )


def _sums_to_zero(reward: np.ndarray) -> bool:
    return bool(np.abs(reward.sum(1)).max() <= 1e-6 * np.abs(reward).max())


def _seen(env: BatchedEnv) -> list[np.ndarray]:
    groups = zip(env.observation, env.spec.groups, strict=True)
    return [rows[env.acting[:, list(group.seats)]] for rows, group in groups]
