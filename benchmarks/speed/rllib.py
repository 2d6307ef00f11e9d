"""Stock RLlib, sampling and learning in the driver."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
import torch
from pettingzoo.utils import BaseWrapper
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from ray.tune.registry import register_env

from benchmarks.speed.work import DQNWork, PPOWork, SACWork, Work, steps_per_second
from sparring.platform.cluster import connected


class WithoutMask(BaseWrapper):
    """Stock PPO reads no masks, so it gets the flat board, and a legal move for any illegal one."""

    def observation_space(self, agent: str) -> gymnasium.Space:
        cells = gymnasium.spaces.flatdim(self.env.observation_space(agent)["observation"])
        return gymnasium.spaces.Box(0, 1, (cells,))

    def observe(self, agent: str) -> np.ndarray:
        seen = self.env.observe(agent)
        if agent == self.agent_selection:
            self._legal = seen["action_mask"]
        return seen["observation"].reshape(-1).astype(np.float32)

    def step(self, action: Any) -> None:
        self.env.step(action if action is None or self._legal[action] else self._legal.argmax())


ORIGINALS = {
    "connect-four": lambda _: PettingZooEnv(WithoutMask(pettingzoo.make("aec", "classic/connect_four-v3"))),
    "spread": lambda _: ParallelPettingZooEnv(import_module("mpe2.simple_spread_v4").parallel_env()),
}


def _ppo(work: PPOWork) -> AlgorithmConfig:
    model = DefaultModelConfig(fcnet_hiddens=list(work.hidden), vf_share_layers=False)
    return (
        PPOConfig()
        .training(
            train_batch_size_per_learner=work.batch,
            minibatch_size=work.minibatch,
            num_epochs=work.epochs,
            lr=3e-4,
            lambda_=0.95,
            use_kl_loss=False,
        )
        .rl_module(model_config=model)
    )


def _from_replay(work: DQNWork | SACWork) -> AlgorithmConfig:
    model = DefaultModelConfig(
        fcnet_hiddens=list(work.hidden), fcnet_activation="relu", head_fcnet_hiddens=[]
    )
    config = SACConfig()
    if isinstance(work, DQNWork):
        low, high = work.support
        config = DQNConfig().training(dueling=False, num_atoms=work.atoms, v_min=low, v_max=high)
    return (
        config.env_runners(rollout_fragment_length=1)  # one update follows each step of all copies
        .training(
            train_batch_size_per_learner=work.minibatch,
            num_steps_sampled_before_learning_starts=work.warmup,
            replay_buffer_config={"type": "EpisodeReplayBuffer", "capacity": work.replay},
        )
        .reporting(min_sample_timesteps_per_iteration=work.warmup // 2 + work.steps_per_update)
        .rl_module(model_config=model)
    )


@contextmanager
def _built(work: Work, copies: int) -> Iterator[Algorithm]:
    torch.set_num_threads(1)
    config = _ppo(work) if isinstance(work, PPOWork) else _from_replay(work)
    config.environment(work.env).env_runners(num_env_runners=0, num_envs_per_env_runner=copies)
    config.debugging(seed=0, log_level="ERROR")
    with connected():
        if work.env in ORIGINALS:
            register_env(work.env, ORIGINALS[work.env])
            config.multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        yield config.build_algo()


def training(work: Work, seconds: float, *, copies: int) -> float:
    with _built(work, copies) as algorithm:
        return steps_per_second(lambda: algorithm.train()["env_runners"]["num_env_steps_sampled"], seconds)


def first_iteration(result: str) -> None:
    with _built(PPOWork("CartPole-v1"), 16) as algorithm:
        Path(result).write_text(str(algorithm.train()["training_iteration"]))
