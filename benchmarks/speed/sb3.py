"""Stable-Baselines3, with its copies stepped in the training process."""

from typing import Any

from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.speed.work import PPOWork, SACWork, Work, steps_per_second

STEPS_PER_CALL = 2048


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
