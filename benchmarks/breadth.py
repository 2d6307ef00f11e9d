"""Sparring alone, everywhere a user goes: one thing is varied at a time, and the time is split by its use."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import sparring
from benchmarks.isolation import in_own_process
from benchmarks.nodes import SPARRING, private_environment, ray_head
from benchmarks.timing import time_training

POLE = {"env": "CartPole-v1"}
ENVIRONMENT_OF = {
    "CartPole-v1": ("ppo", "a2c", "reinforce", "dqn", "soft-q", "c51", "qr-dqn", "iqn"),
    "Pendulum-v1": ("ppo", "sac", "soft-q"),
    "spread": ("mappo", "vdn", "qmix"),
    "openspiel/leduc_poker": ("mmd",),
    "gridworld": ("q-learning", "sarsa", "monte-carlo", "td", "model-based"),
    "bandit": ("epsilon-greedy", "ucb", "thompson"),
}
KINDS = (
    "tic-tac-toe",
    "Acrobot-v1",
    "LunarLander-v3",
    "classic/tictactoe-v3",
    "mpe/simple_tag-v4",
    "openspiel/kuhn_poker",
    "openspiel/breakthrough",
    "ALE/Pong-v5",
)


def _dqn(env: str = "CartPole-v1", algorithm: dict[str, Any] | None = None, **keys: Any) -> dict[str, Any]:
    return {"env": env, "algorithm": {"name": "dqn", "steps_per_update": 16} | (algorithm or {}), **keys}


def _full_replay(size: int) -> dict[str, Any]:
    """Many copies fill it before the first update."""
    stop = {"steps": size + 150_000}
    return _dqn(algorithm={"replay": size, "warmup": size}, resources={"envs_per_runner": 512}, stop=stop)


def lean(observation: Any) -> float:
    return -abs(observation[2])


TRAININGS: dict[str, dict[str, dict[str, Any]]] = {
    "algorithms": {
        f"{name} on {env}": {"env": env, "algorithm": name}
        for env, names in ENVIRONMENT_OF.items()
        for name in names
    },
    "environments": {f"ppo on {env}": {"env": env, "algorithm": "ppo"} for env in KINDS},
    "sizes": {
        **{f"dqn, {units} x {units}": _dqn(model={"hidden": [units] * 2}) for units in (64, 256, 1024)},
        **{
            f"ppo, {n} agents": {
                "env": "spread",
                "algorithm": {"name": "ppo", "batch": 2048 // n},
                "env_args": {"N": n},
            }
            for n in (2, 10, 100)
        },
        "dqn, replay of 10 thousand": _full_replay(10**4),
        "dqn, replay of 10 million": _full_replay(10**7) | {"stop": {"steps": 10**7 + 450_000}},
    },
    "features": {
        "plain dqn": _dqn(),
        "double": _dqn(algorithm={"double": True}),
        "n_step 3": _dqn(algorithm={"n_step": 3}),
        "prioritized": _dqn(algorithm={"prioritized": True}),
        "soft backup": _dqn(algorithm={"temperature": 0.1}),
        "shaping": _dqn(shaping="benchmarks.breadth:lean"),
        "curiosity": _dqn(curiosity=1),
        "memory": _dqn(algorithm={"minibatch": 128}, model={"memory": "gru"}),
        "no tapes": _dqn(algorithm={"compile": False}),
        "plain dqn on bit-flip": _dqn("bit-flip"),
        "hindsight on bit-flip": _dqn("bit-flip", hindsight=True),
    },
}


def trainings(part: str, seconds: float) -> None:
    for name, config in TRAININGS[part].items():
        timing = time_training(config, seconds)
        shares = ", ".join(f"{use} {share:.0%}" for use, share in sorted(timing.shares.items()))
        print(f"  {name:<32}{timing.steps_per_second:>11,.0f} steps/s; {shares}", flush=True)


def _rate_of_command(folder: str, *keys: str) -> float:
    environment = private_environment(Path(sys.executable).parent, Path(folder))
    command = [*SPARRING, "train", *keys, "--json"]
    printed = subprocess.check_output(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
    return json.loads(printed)["steps_per_second"]


def ways_in(seconds: float) -> Iterator[tuple[str, float]]:
    """Steps per second as the run reports them."""
    keys = ["env=CartPole-v1", "algorithm=ppo", f"stop.seconds={seconds}", "evaluation.episodes=0"]
    with tempfile.TemporaryDirectory() as folder:
        programs = Path(sys.executable).parent
        environment = private_environment(programs, Path(folder))

        yield "command", _rate_of_command(folder, *keys, "tracking=false")
        quiet = {"evaluation": {"episodes": 0}, "tracking": False, "output": f"{folder}/python"}
        run = sparring.train(**POLE, algorithm="ppo", stop={"seconds": seconds}, **quiet)
        yield "Python", run.summary["steps_per_second"]
        yield "one remote runner", _rate_of_command(folder, *keys, "tracking=false", "resources.runners=1")
        (project := Path(folder, "project")).mkdir()
        with ray_head(programs, project, environment) as job:
            job(
                "submit", "--", "sparring", "train", *keys, "tracking=false", f"output={folder}/job"
            ).check_returncode()
        last = Path(folder, "job", "metrics.jsonl").read_text().splitlines()[-1]
        yield "Ray job", json.loads(last)["steps_per_second"]


def mlflow_cost(seconds: float, repeats: int = 3) -> None:
    """On two cores, `ppo` leaves one to the sending process, and `connect-four` does not."""
    with tempfile.TemporaryDirectory() as folder:
        for name, keys in {
            "ppo": ["env=CartPole-v1", "algorithm=ppo"],
            "connect-four": ["connect-four"],
        }.items():
            rates: dict[str, list[float]] = {"false": [], "{}": []}
            for tracking in [*rates] * repeats:
                more = f"stop.seconds={seconds}", "evaluation.episodes=0", f"tracking={tracking}"
                rates[tracking].append(_rate_of_command(folder, *keys, *more))
            off, on = (
                f"{median(each):,.0f} ({min(each):,.0f} to {max(each):,.0f})" for each in rates.values()
            )
            print(f"  {name:<16}{on} steps/s with MLflow, {off} without", flush=True)


def operations() -> None:
    from sparring.platform.evaluation import evaluate

    def timed(name: str, function: Callable[[], Any]) -> None:
        function()
        began = time.perf_counter()
        function()
        print(f"  {name:<52}{1000 * (time.perf_counter() - began):>8,.0f} ms", flush=True)

    for size in (10**4, 10**6):
        algorithm = sparring.rllib_config(**_full_replay(size)).build_algo()
        while not algorithm.train()["sparring"]["updates"]:
            pass
        with tempfile.TemporaryDirectory() as folder:
            timed(f"checkpoint with a replay of {size:,}", lambda a=algorithm, f=folder: a.save_to_path(f))
            timed(f"resume with a replay of {size:,}", lambda a=algorithm, f=folder: a.restore_from_path(f))
            timed("load", lambda f=folder: sparring.load(f))
        algorithm.stop()
    plan = algorithm.plan
    for episodes in (100, 10_000):
        timed(
            f"evaluate {episodes:,} episodes",
            lambda n=episodes: evaluate(plan.config, plan.networks(), episodes=n, greedy=False),
        )


def main() -> None:
    parts = [*TRAININGS, "ways-in", "mlflow", "operations"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.breadth", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=float, default=5, help="of each training (default: 5)")
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(part, flush=True)
        if part in TRAININGS:
            in_own_process(trainings, part, arguments.seconds)
        elif part == "operations":
            in_own_process(operations)
        elif part == "mlflow":
            mlflow_cost(3 * arguments.seconds)
        else:
            for name, rate in ways_in(3 * arguments.seconds):
                print(f"  {name:<32}{rate:>11,.0f} steps/s", flush=True)


if __name__ == "__main__":
    main()
