"""Sparring's metrics under RLlib's usual keys, for Tune and for code written against RLlib."""

import math
from typing import Any

from ray.rllib.utils import metrics as keys

from sparring.platform.rllib.run_metrics import RunMetrics


def training_results(
    record: dict[str, Any], run_metrics: RunMetrics, steps: int, episodes: int
) -> dict[str, Any]:
    """`steps` and `episodes` are this iteration's."""
    returns = run_metrics.team_returns().tolist() or [math.nan]
    return {
        keys.NUM_ENV_STEPS_SAMPLED_LIFETIME: run_metrics.steps,
        keys.ENV_RUNNER_RESULTS: {
            **record["metrics"],  # one that has the name of a key below is still under "sparring"
            keys.EPISODE_RETURN_MEAN: sum(returns) / len(returns),
            keys.EPISODE_RETURN_MIN: min(returns),
            keys.EPISODE_RETURN_MAX: max(returns),
            keys.EPISODE_LEN_MEAN: record["episode_length"] or math.nan,
            keys.EPISODE_AGENT_RETURN_MEAN: record["return"] or {},
            keys.NUM_ENV_STEPS_SAMPLED: steps,
            keys.NUM_ENV_STEPS_SAMPLED_LIFETIME: run_metrics.steps,
            keys.NUM_EPISODES: episodes,
            keys.NUM_EPISODES_LIFETIME: run_metrics.episodes,
        },
        keys.LEARNER_RESULTS: record["learning"],
        "sparring": record,
    }


def evaluation_results(scores: dict[str, dict[str, Any]]) -> dict[str, Any]:
    alone = scores["self"]
    return {
        keys.ENV_RUNNER_RESULTS: {
            keys.EPISODE_RETURN_MEAN: sum(x for x in alone["return"].values() if x is not None),
            keys.EPISODE_AGENT_RETURN_MEAN: alone["return"],
            keys.NUM_EPISODES: alone["episodes"],
        },
        "sparring": scores,
    }
