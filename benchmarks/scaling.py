"""How training speeds up with runners and learners, and what it costs the driver."""

import argparse
import tempfile
import threading
import time
from typing import Any, NamedTuple

import psutil

import sparring
from benchmarks.isolation import in_own_process
from sparring.platform.config import load_config
from sparring.platform.training import Interrupted

POLE, SCREEN, NETWORK = (f"benchmarks.waiting:{name}" for name in ("Pole", "Screen", "SlowToLearn"))
WARM_UP_LINES = 1


class Mark(NamedTuple):
    wall: float
    cpu: float
    record: dict[str, Any]


class Measured(NamedTuple):
    rate: float
    """Steps a second, by this program's own clock."""
    driver_microseconds: float
    """Of CPU for a step, in all its threads."""
    steps_per_update: float
    steps_per_rollout: float
    evaluations: int
    growth: float
    """Of the driver's resident memory at its peak, in MiB."""
    limit: str


def measure(keys: dict[str, Any], seconds: float) -> Measured:
    """Over this many seconds of a long run, after its first lines."""
    lines: list[Mark] = []
    memory = []

    def mark(record: dict[str, Any]) -> None:
        if record["updates"] and record.get("runners", {}).get("up", 0) == keys["resources"]["runners"]:
            lines.append(Mark(time.perf_counter(), time.process_time(), record))
        if len(lines) > WARM_UP_LINES and lines[-1].wall > lines[WARM_UP_LINES].wall + seconds:
            raise KeyboardInterrupt

    def watch_memory() -> None:
        driver = psutil.Process()
        while True:
            time.sleep(0.1)
            memory.extend([driver.memory_info().rss] * (len(lines) > WARM_UP_LINES))

    threading.Thread(target=watch_memory, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        long_run = {"tracking": False, "evaluation": {"episodes": 0}, "stop": {"steps": 1_000_000}}
        try:
            run = sparring.train(**long_run | keys, output=f"{folder}/run", on_iteration=mark)
        except Interrupted as interrupted:
            run = interrupted.run
        chosen = load_config(f"{run.path}/config.yaml")
    first, *_, last = marks = lines[WARM_UP_LINES:]
    steps, updates = (last.record[name] - first.record[name] for name in ("steps", "updates"))
    return Measured(
        steps / (last.wall - first.wall),
        1e6 * (last.cpu - first.cpu) / steps,
        steps / updates,
        chosen.algorithm.batch / max(chosen.resources.runners, 1),
        sum("evaluation" in each.record for each in marks),
        (max(memory) - memory[0]) / 2**20,
        run.summary["limit"],
    )


def run(label: str, seconds: float, **keys: Any) -> Measured:
    measured = in_own_process(measure, keys, seconds)
    print(
        f"  {label}: {measured.rate:,.0f} steps/s, {measured.steps_per_update:.1f} for each update; "
        f"driver {measured.driver_microseconds:.1f} us a step; limited by {measured.limit.partition(';')[0]}",
        flush=True,
    )
    return measured


def judge(what: str, figure: float, bar: float, at_most: bool = False) -> bool:
    met = figure <= bar if at_most else figure >= bar
    print(f"{what}: {figure:.2f}, bar {bar:g}: {'met' if met else 'MISSED'}", flush=True)
    return met


def slow_to_learn(seconds: float, **arguments: Any) -> dict[str, Any]:
    return {"network": NETWORK, "network_args": {"seconds": seconds, **arguments}}


def runners(name: str, seconds: float) -> bool:
    """Steps wait for 2 to 50 ms, so one runner can make at most a step every 26 ms."""
    keys = {"env": POLE, "env_args": {"least": 0.002, "most": 0.05}, "algorithm": name}
    many = run("runners=32", 3 * seconds, **keys, resources={"runners": 32, "cpus_per_runner": 0.25})
    return judge(f"{name}: against 32 times the most that one can make", many.rate * 0.026 / 32, 0.85)


def spread(name: str, seconds: float) -> bool:
    """An environment that computes."""
    keys = {"env": "mpe/simple_spread-v4", "algorithm": name}
    none, two = (run(f"runners={count}", seconds, **keys, resources={"runners": count}) for count in (0, 2))
    return judge(f"{name}: 2 runners against none", two.rate / none.rate, 1.5)


def learners(name: str, seconds: float) -> bool:
    """The network waits 1 ms for each row."""
    keys = {"env": "CartPole-v1", "algorithm": name, "model": slow_to_learn(1e-3)}
    one, four = (
        run(f"learners={count}", seconds, **keys, resources={"runners": 2, "learners": count})
        for count in (1, 4)
    )
    is_same = abs(four.steps_per_update / one.steps_per_update - 1) < 0.1
    return judge(f"{name}: 4 learners against one", four.rate / one.rate, 3.2) and is_same


def overlap(name: str, seconds: float) -> bool:
    """Two runners and the learner each take about a millisecond for a step."""
    algorithm = {"name": name, "minibatch": 128} | (
        {"steps_per_update": 32} if name == "dqn" else {"epochs": 4}
    )

    def keys(sampling: float, learning: float, learners: int) -> dict[str, Any]:
        resources = {"runners": 2, "learners": learners}
        sizes = {"env_args": {"least": sampling}, "model": slow_to_learn(learning), "resources": resources}
        return {"env": POLE, "algorithm": algorithm, **sizes}

    slower = min(
        run("sampling", seconds, **keys(2e-3, 0, 1)).rate, run("learning", seconds, **keys(0, 2.5e-4, 1)).rate
    )
    verdicts = []
    for count in (0, 1):
        evaluation = {"every_seconds": 2, "episodes": 10}
        both = run(f"both, learners={count}", seconds, **keys(2e-3, 2.5e-4, count), evaluation=evaluation)
        what = f"{name}: with {both.evaluations} evaluations, against the slower side alone"
        verdicts.append(judge(what, both.rate / slower, 0.85) and both.evaluations > 0)
    return all(verdicts)


def driver(name: str, seconds: float) -> bool:
    """Observations of 84 x 84 x 4 and a remote learner. For the memory, there is a checkpoint every 5 s."""
    algorithm = {"name": name} | ({"warmup": 1000, "steps_per_update": 64} if name == "dqn" else {})
    keys = {"env": SCREEN, "algorithm": algorithm, "model": slow_to_learn(0, pooled=49)}
    keys["resources"] = {"runners": 2, "learners": 1}
    cost = run("runners=2, learners=1", seconds, **keys).driver_microseconds
    growth = run("with checkpoints", seconds, **keys, checkpoint={"every_seconds": 5, "keep": 1}).growth
    is_flat = judge(f"{name}: MiB by which the driver grew", growth, 50, at_most=True)
    return judge(f"{name}: driver's us a step", cost, 10, at_most=True) and is_flat


def costs(name: str, seconds: float) -> bool:
    """The driver's CPU for each rollout, from which follows how many runners it can serve."""
    keys = {"env": POLE, "env_args": {"least": 2e-4}, "algorithm": {"name": name}}
    keys["algorithm"] |= {"steps_per_update": 256} if name == "dqn" else {"epochs": 1}
    measured = run("runners=8, learners=1", seconds, **keys, resources={"runners": 8, "learners": 1})
    each = measured.driver_microseconds * measured.steps_per_rollout
    print(f"{name}: {each:,.0f} us for each rollout of {measured.steps_per_rollout:.0f} steps", flush=True)
    return True


PARTS = {part.__name__: part for part in (runners, spread, learners, overlap, driver, costs)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--algorithms", nargs="+", choices=["ppo", "dqn"], default=["ppo", "dqn"])
    parser.add_argument("--seconds", type=float, default=20, help="of each measurement (default: 20)")
    arguments = parser.parse_args()
    verdicts = [
        PARTS[part](name, arguments.seconds) for part in arguments.parts for name in arguments.algorithms
    ]
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
