"""How training speeds up with runners, and what one step costs the driver."""

import argparse
import pickle
import time

import gymnasium
import ray

import sparring
from benchmarks.isolation import in_own_process
from sparring.platform.cluster import connected

COSTED = {
    "CartPole-v1, ppo": {"env": "CartPole-v1", "algorithm": "ppo"},
    "CartPole-v1, dqn": {"env": "CartPole-v1", "algorithm": "dqn"},
    "mpe/simple_spread-v4, ppo": {"env": "mpe/simple_spread-v4", "algorithm": "ppo"},
    "spread, mappo": {"env": "spread", "algorithm": "mappo"},
}


class Waiting(gymnasium.Wrapper):
    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        time.sleep(0.01)
        return super().step(action)


def rate(env: str, runners: int, seconds: float) -> float:
    """Steps per second, after the first iteration."""
    config = sparring.rllib_config(
        env=env, algorithm="ppo", resources={"runners": runners}, stop={"steps": 10**9}
    )
    algorithm = config.build_algo()
    try:
        first = last = algorithm.train()["sparring"]
        while last["seconds"] - first["seconds"] < seconds:
            last = algorithm.train()["sparring"]
    finally:
        algorithm.stop()
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def compare(env: str, runners: list[int], seconds: float, bar: float) -> bool:
    """Whether the best of the other runner counts is `bar` times as fast as the first."""
    rates = [in_own_process(rate, env, count, seconds) for count in runners]
    for count, speed in zip(runners, rates, strict=True):
        print(f"{env}, runners={count}: {speed:,.0f} steps/s ({speed / rates[0]:.2f} times)")
    met = max(rates[1:]) >= bar * rates[0]
    print(f"bar {bar:g}: {'met' if met else 'MISSED'}", flush=True)
    return met


def costs(keys: dict, seconds: float) -> str:
    """Of one step: bytes, and the time to sample it, to receive it from the object store and to learn."""
    algorithm = sparring.rllib_config(**keys, stop={"steps": 10**9}).build_algo()
    while not algorithm.train()["sparring"]["updates"]:
        pass
    steps = size = sampling = receiving = learning = 0
    with connected():
        while sampling + learning < seconds:
            began = time.perf_counter()
            rollout = algorithm.env_runner.sample()
            sampled = time.perf_counter()
            stored = ray.put(rollout)
            sent = time.perf_counter()
            rollout = ray.get(stored)
            received = time.perf_counter()
            algorithm.learner_group.update([(rollout, True)], progress=0)
            learning += time.perf_counter() - received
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
        for name, keys in COSTED.items():
            print(f"{name}: {in_own_process(costs, keys, arguments.seconds / 4)}", flush=True)
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
