"""Stable-Baselines3, with its copies stepped in the training process."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.speed.work import PPOWork, SACWork, Work, steps_per_second

STEPS_PER_CALL = 512
JUDGED_EPISODES = {"CartPole-v1": 100, "Pendulum-v1": 10}
"""Sparring is always judged on its last 100. On Pendulum, those alone would take this peer minutes."""
torch.set_num_threads(1)


def _model(work: Work, copies: int) -> BaseAlgorithm:
    shared: dict[str, Any] = {
        "policy": "MlpPolicy",
        "env": make_vec_env(work.env, copies),
        "batch_size": work.minibatch,
        "policy_kwargs": {"net_arch": list(work.hidden)},
        "device": "cpu",
        "seed": 0,
    }
    if isinstance(work, PPOWork):
        return PPO(n_steps=work.batch // copies, n_epochs=work.epochs, **shared)
    return (SAC if isinstance(work, SACWork) else DQN)(
        train_freq=work.steps_per_update // copies,
        buffer_size=work.replay,
        learning_starts=work.warmup,
        **shared,
    )


def training(work: Work, seconds: float, *, copies: int) -> float:
    model = _model(work, copies)

    def advance() -> int:
        before = model.num_timesteps
        return model.learn(STEPS_PER_CALL, reset_num_timesteps=False).num_timesteps - before

    return steps_per_second(advance, seconds)


def acting(seconds: float) -> float:
    model, observation = _model(PPOWork("CartPole-v1"), 1), np.zeros(4, np.float32)
    return steps_per_second(lambda: len([model.predict(observation) for _ in range(100)]), seconds)


def to_target(env: str, target: float) -> None:
    """With rl-baselines3-zoo's tuned settings."""
    if env == "Pendulum-v1":
        model, budget = SAC("MlpPolicy", make_vec_env(env), learning_rate=1e-3, device="cpu"), 20_000
    else:
        schedules = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
        settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gae_lambda": 0.8, "gamma": 0.98}
        model, budget = PPO("MlpPolicy", make_vec_env(env, 8), **settings, **schedules, device="cpu"), 100_000

    def is_short_of_it(*_: Any) -> bool:
        returns = [each["r"] for each in model.ep_info_buffer][-JUDGED_EPISODES[env] :]
        return len(returns) < JUDGED_EPISODES[env] or sum(returns) / len(returns) < target

    model.learn(budget, is_short_of_it)
