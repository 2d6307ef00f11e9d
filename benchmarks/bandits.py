"""The regret of `ucb` and `thompson`, beside plain loops that update after every pull.

The loops are told each arm's deviation, which Sparring has to estimate.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler

TASKS: dict[str, dict[str, Any]] = {
    "three Bernoulli arms": {"means": [0.2, 0.5, 0.8]},
    "five Gaussian arms": {"means": [0, 0.3, 0.6, 1, 0.8], "deviation": 1},
    "eight Gaussian arms": {"means": [10, 14, 11, 17, 15, 16, 12, 13], "deviation": 4},
    "the best arm is the riskiest": {"means": [0, 0.5, 1], "deviation": [0.1, 0.1, 3]},
}


def regrets(algorithm: str, pulls: int, seed: int, **env_args: Any) -> np.ndarray:
    """The total after each pull."""
    config = {"env": "bandit", "env_args": env_args, "algorithm": algorithm, "seed": seed}
    plan = make_plan(load_config(config))
    networks = plan.networks()
    trainer, sampler = plan.trainer("agent", networks["agent"], seed), TrainingSampler(plan, networks, 0)
    each: list[float] = []
    while len(each) < pulls:
        rollout = sampler.sample()
        trainer.observe(rollout.transitions["agent"], rollout.steps)
        trainer.update(0)
        each += rollout.episodes.metrics[:, 0].tolist()
    return np.cumsum(each[:pulls])


def plain_loop(
    algorithm: str, pulls: int, means: Sequence[float], deviation: Any = None, runs: int = 200
) -> np.ndarray:
    """The regret of each run: UCB1, or Thompson sampling from Beta or normal posteriors."""
    true, rng, every = np.array(means), np.random.default_rng(0), np.arange(runs)
    deviations = np.broadcast_to(1 if deviation is None else deviation, true.shape)
    paid, tries = np.zeros((runs, len(true))), np.zeros((runs, len(true)))
    for pull in range(pulls):
        if pull < len(true):
            scores = tries == 0
        elif algorithm == "ucb":
            scores = paid / tries + deviations * np.sqrt(2 * np.log(pull + 1) / tries)
        elif deviation is None:
            scores = rng.beta(1 + paid, 1 + tries - paid)
        else:
            scores = rng.normal(paid / tries, deviations / np.sqrt(tries))
        arm = scores.argmax(1)
        tries[every, arm] += 1
        is_win = rng.random(runs) < true[arm]
        paid[every, arm] += is_win if deviation is None else rng.normal(true[arm], deviations[arm])
    return tries @ (true.max() - true)


def _mean_and_error(values: Any) -> str:
    return f"{np.mean(values):.0f} +- {np.std(values, ddof=1) / len(values) ** 0.5:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bandits", description=__doc__)
    parser.add_argument("--pulls", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=100, help="how many (default: 100)")
    arguments = parser.parse_args()
    for name, task in TASKS.items():
        for algorithm in ("ucb", "thompson"):
            ours = [regrets(algorithm, arguments.pulls, seed, **task)[-1] for seed in range(arguments.seeds)]
            loop = plain_loop(algorithm, arguments.pulls, **task)
            print(f"{name}, {algorithm}: {_mean_and_error(ours)}; loop {_mean_and_error(loop)}", flush=True)


if __name__ == "__main__":
    main()
