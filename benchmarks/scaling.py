"""How training speeds up with runners, and what one step costs the driver."""

import argparse
import pickle
import time

import gymnasium
import ray
import torch

import sparring
from benchmarks.isolation import in_own_process
from sparring.platform.cluster import connected

COSTED = [
    ("CartPole-v1", "ppo"),
    ("CartPole-v1", "dqn"),
    ("mpe/simple_spread-v4", "ppo"),
    ("spread", "mappo"),
]


class Waiting(gymnasium.Wrapper):
    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        time.sleep(0.01)
        return super().step(action)


def build(env: str, algorithm: str, runners: int = 0):
    keys = {"algorithm": algorithm, "resources": {"runners": runners}}
    return sparring.rllib_config(env=env, **keys, stop={"steps": 10**9}).build_algo()


def rate(env: str, runners: int, seconds: float) -> float:
    """Steps per second of the wall clock, once the rollouts that were sampled during start-up are used."""
    algorithm = build(env, "ppo", runners)
    try:
        algorithm.train()
        first = last = algorithm.train()["sparring"]["steps"]
        began = time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            last = algorithm.train()["sparring"]["steps"]
    finally:
        algorithm.stop()
    return (last - first) / elapsed


def compare(env: str, runners: list[int], seconds: float, bar: float) -> bool:
    """Whether the best of the other runner counts is `bar` times as fast as the first."""
    rates = [in_own_process(rate, env, count, seconds) for count in runners]
    for count, speed in zip(runners, rates, strict=True):
        print(f"{env}, runners={count}: {speed:,.0f} steps/s ({speed / rates[0]:.2f} times)")
    met = max(rates[1:]) >= bar * rates[0]
    print(f"bar {bar:g}: {'met' if met else 'MISSED'}", flush=True)
    return met


def costs(env: str, name: str, seconds: float) -> str:
    """Of one step: bytes, and the CPU time to sample it, to receive it from Ray and to learn."""
    torch.set_num_threads(1)
    algorithm = build(env, name)
    while not algorithm.train()["sparring"]["updates"]:
        pass
    steps = size = sampling = receiving = learning = 0
    with connected():
        while sampling + learning < seconds:
            began = time.thread_time()
            rollout = algorithm.env_runner.sample()
            sampled = time.thread_time()
            stored = ray.put(rollout)
            sent = time.thread_time()
            rollout = ray.get(stored)
            received = time.thread_time()
            algorithm.learner_group.update([(rollout, True)], progress=0)
            learning += time.thread_time() - received
            sampling, receiving = sampling + sampled - began, receiving + received - sent
            steps, size = steps + rollout.steps, size + len(pickle.dumps(rollout))
    algorithm.stop()
    sample, receive, learn = (1e6 * part / steps for part in (sampling, receiving, learning))
    return (
        f"{size / steps:,.0f} bytes; sample {sample:.1f} us, receive {receive:.2f} us, learn {learn:.1f} us; "
        f"saturated at {sample / (receive + learn):.1f} runners"
    )


def main() -> None:
    parts = ("waiting", "spread", "costs")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=float, default=20, help="of each measurement (default: 20)")
    arguments = parser.parse_args()
    verdicts = []
    if "waiting" in arguments.parts:
        verdicts.append(compare("benchmarks.scaling:Waiting", [1, 8], arguments.seconds, bar=0.85 * 8))
    if "spread" in arguments.parts:
        verdicts.append(compare("mpe/simple_spread-v4", [0, 2], arguments.seconds, bar=1.5))
    if "costs" in arguments.parts:
        for env, name in COSTED:
            print(f"{env}, {name}: {in_own_process(costs, env, name, arguments.seconds / 4)}", flush=True)
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
