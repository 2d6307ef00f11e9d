"""A policy's returns, and its score against an opponent, with their intervals."""

from __future__ import annotations

from contextlib import closing
from typing import Any

import numpy as np

from sparring.platform.config import Config
from sparring.platform.evaluation.cutoff import Cutoff
from sparring.platform.evaluation.games import EVALUATION, make_evaluation_env, play_episodes, sides_of
from sparring.platform.evaluation.intervals import mean_interval, score_interval
from sparring.platform.evaluation.verdict import DRAW, LOSS, WIN, outcomes, scored_in_pairs
from sparring.platform.rollout import Episodes, lineup
from sparring.platform.rollout.opponents import (
    Reference,
    Trained,
)
from sparring.policies.networks import Network


def evaluate(config: Config, networks: dict[str, Network], **how: Any) -> dict[str, Any]:
    return evaluate_with_match(config, networks, **how)[0]


def evaluate_with_match(
    config: Config,
    networks: dict[str, Network],
    *,
    against: Reference | None = None,
    episodes: int,
    greedy: bool,
    seed: int = 0,
    stage: int | None = None,
    cutoff: Cutoff | None = None,
) -> tuple[dict[str, Any], np.ndarray | None]:
    """With an opponent, the measured teams take turns, and it plays every other seat.

    If the two change sides, that is a match, and its [game, player] returns come with the result.
    """
    own, rng = Trained(networks, "greedy" if greedy else "sample"), np.random.default_rng([seed, EVALUATION])
    cutoff = cutoff or Cutoff(config)
    cut_before = cutoff.count
    with closing(make_evaluation_env(config, stage, episodes, seed)) as env:
        agents, teams = env.spec.agents, lineup.scoring_teams(config, env.spec)
        sides = sides_of(config, env.spec, own, against)
        is_match = len(sides) == len(teams) == 2 and episodes > 1
        played, rivals = [], np.empty((episodes, 2))
        starts = seed if is_match else None
        for index, side in enumerate(sides):
            if count := len(range(index, episodes, len(sides))):
                part = _join(list(play_episodes(config, env, side, count, rng, cutoff, starts)))
                if against is not None:
                    rivals[index + len(sides) * part.copies] = _rivals(part.returns, side[0][1], teams)
                    # An agent's return counts only where the measured policy controls it, unless it never
                    # does.
                    elsewhere = [seat for other in sides if other is not side for seat in other[0][1]]
                    part.returns[:, elsewhere] = np.nan
                played.append(part)
    returns, lengths, metrics, _ = _join(played)
    by_agent = {
        agent: known for agent, column in zip(agents, returns.T, strict=True) if len(known := _known(column))
    }
    result = {
        "episodes": episodes,
        "cut": cutoff.count - cut_before,
        "return": {agent: float(values.mean()) for agent, values in by_agent.items()},
        "interval": {agent: mean_interval(values) for agent, values in by_agent.items()},
        "episode_length": float(lengths.mean()),
        "metrics": {
            name: float(known.mean())
            for name, column in zip(config.metrics, metrics.T, strict=True)
            if len(known := _known(column))
        },
    }
    if against is not None:
        result |= _score(rivals, is_match and scored_in_pairs(rivals))
    return result, rivals if is_match else None


def _join(parts: list[Episodes]) -> Episodes:
    return Episodes(*map(np.concatenate, zip(*parts, strict=True)))


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _rivals(returns: np.ndarray, measured: list[int], teams: list[list[int]]) -> np.ndarray:
    """For each episode: the measured team's mean return, and the best other team's."""
    means = lineup.side_returns(returns, teams)
    own = next(index for index, team in enumerate(teams) if measured[0] in team)
    return np.column_stack([means[:, own], np.delete(means, own, 1).max(1)])


def _score(returns: np.ndarray, in_pairs: bool) -> dict[str, Any]:
    points = outcomes(returns, in_pairs)
    wins, draws, losses = (int((points == outcome).sum()) for outcome in (WIN, DRAW, LOSS))
    score = float(points.mean())
    return {
        "score": score,
        "score_interval": score_interval(score, len(points) // (1 + in_pairs)),
        "wins": wins,
        "draws": draws,
        "losses": losses,
        "paired": in_pairs,
    }
