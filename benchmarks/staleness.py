"""The steps that eight asynchronous runners need to reach the return of eight synchronous ones.

Both have default settings. The goal is 80% of the way from the synchronous runs' first training return to
their last. Every figure is a median over seeds. The exit status is 1 if a ratio is above 1.5.
"""

import argparse
import math
from statistics import fmean, median
from typing import Any, ClassVar
from unittest import mock

import ray

import sparring
from sparring.platform.cluster import connected
from sparring.platform.rllib.runner import ColumnarEnvRunner
from sparring.platform.rllib.runner_group import RunnerGroup

RUNNERS, GOAL, BAR = 8, 0.8, 1.5
FEWEST_EPISODES = 32
"""The first episodes to end are the shortest, so their return says little."""
ALGORITHMS = {"ppo": "ppo", "q-lambda": {"name": "dqn", "lambda": 0.8}, "dqn": "dqn"}
STEPS = {
    "CartPole-v1": {"ppo": 80_000, "q-lambda": 150_000, "dqn": 50_000},
    "Acrobot-v1": {"ppo": 80_000, "q-lambda": 150_000, "dqn": 60_000},
}

Curve = list[tuple[int, float]]
"""Steps, and the return of the latest episodes by then."""


class KeptRunner(ColumnarEnvRunner):
    def renew(self, **arguments: Any) -> None:
        self.watchdog.close()
        self.__init__(**arguments)


class KeptRunners(RunnerGroup):
    """Their processes serve one run after another, since starting them costs more than a run."""

    actors: ClassVar[dict[int, Any]] = {}

    def _new_actor(self, runner: int) -> Any:
        arguments = {"config": self._remote_config, "plan": self._local.plan, "worker_index": runner}
        if runner in self.actors:
            ray.get(self.actors[runner].renew.remote(**arguments))
        else:
            options = self._options | {"num_cpus": 0}
            self.actors[runner] = ray.remote(KeptRunner).options(**options).remote(**arguments)
        return self.actors[runner]

    def stop(self) -> None:
        for runner in self._worker_manager.actor_ids():
            self._worker_manager.remove_actor(runner)
        super().stop()


def curve_of(env: str, name: str, synchronous: bool, seed: int) -> Curve:
    config = sparring.rllib_config(
        env=env,
        algorithm=ALGORITHMS[name],
        seed=seed,
        stop={"steps": STEPS[env][name]},
        resources={"runners": RUNNERS, "synchronous": synchronous},
    )
    with mock.patch("sparring.platform.rllib.algorithm.RunnerGroup", KeptRunners):
        algorithm = config.build_algo()
    curve, result = [], {"done": False}
    try:
        while not result["done"]:
            result = algorithm.train()
            if (record := result["sparring"])["episodes"] >= FEWEST_EPISODES:
                curve.append((record["steps"], fmean(record["return"].values())))
    finally:
        algorithm.stop()
    return curve


def steps_to(goal: float, curves: list[Curve]) -> list[float]:
    return [next((steps for steps, value in curve if value >= goal), math.inf) for curve in curves]


def compare(env: str, name: str, seeds: list[int]) -> bool:
    in_turn, overlapping = ([curve_of(env, name, mode, seed) for seed in seeds] for mode in (True, False))
    first, last = (median(curve[end][1] for curve in in_turn) for end in (0, -1))
    goal = first + GOAL * (last - first)
    ratio = median(steps_to(goal, overlapping)) / median(steps_to(goal, in_turn))
    print(f"{env}, {name}: a return of {goal:.0f} takes {ratio:.2f} times the steps")
    for mode, curves in (("synchronous", in_turn), ("asynchronous", overlapping)):
        steps = ", ".join(f"{each:,.0f}" for each in steps_to(goal, curves))
        returns = ", ".join(f"{curve[-1][1]:.0f}" for curve in curves)
        print(f"  {mode}: after {steps} steps; last returns {returns}", flush=True)
    return ratio <= BAR


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.staleness", description=__doc__)
    parser.add_argument("--envs", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=list(ALGORITHMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    with connected():
        met = [compare(env, name, arguments.seeds) for env in arguments.envs for name in arguments.algorithms]
    print(f"bar {BAR:g}: {'met' if all(met) else 'MISSED'}")
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
