"""Steps until stock RLlib's DQN and PPO train our RLModules to a return of 150 on CartPole-v1.

python -m benchmarks.stock_training [CASE ...] [--seeds 1 2 3]
"""

import argparse
import sys
from typing import Any

from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec

from sparring.platform.cluster import connected
from sparring.policies.module import ActorCriticModule, DistributionalQModule, SoftQModule

TARGET, MOST_STEPS = 150, 100_000
DQN = {"n_step": 3, "train_batch_size_per_learner": 64}
CASES: dict[str, tuple[Any, type, dict[str, Any]]] = {
    "ppo": (PPOConfig, ActorCriticModule, {}),
    "soft-q": (DQNConfig, SoftQModule, DQN),
    "one-atom": (DQNConfig, DistributionalQModule, DQN),
    "c51": (DQNConfig, DistributionalQModule, DQN | {"num_atoms": 51, "v_min": 0.0, "v_max": 100.0}),
}
"""Every other setting of training is RLlib's default."""


def steps_to_target(case: str, seed: int) -> int | None:
    kind, module, settings = CASES[case]
    config = kind().environment("CartPole-v1").training(**settings).debugging(seed=seed)
    config.env_runners(num_env_runners=0).rl_module(rl_module_spec=RLModuleSpec(module))
    if kind is DQNConfig:
        config.env_runners(rollout_fragment_length=8)  # steps for each update
    algorithm, steps = config.build_algo(), 0
    try:
        while steps < MOST_STEPS:
            results = algorithm.train()["env_runners"]
            steps = int(results["num_env_steps_sampled_lifetime"])
            if results.get("episode_return_mean", 0) >= TARGET:
                return steps
    finally:
        algorithm.stop()
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments, failed = parser.parse_args(), False
    with connected():
        for case in arguments.cases:
            for seed in arguments.seeds:
                steps = steps_to_target(case, seed)
                print(f"{case}, seed {seed}: {f'{steps:,} steps' if steps else 'not reached'}", flush=True)
                failed |= steps is None
    sys.exit(failed)


if __name__ == "__main__":
    main()
