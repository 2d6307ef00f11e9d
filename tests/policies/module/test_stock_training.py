"""Stock RLlib trains our modules, on tasks whose answers are known."""

import numpy as np
import pytest
import torch
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec
from ray.tune import register_env

from sparring.policies.module import ActorCriticModule, DistributionalQModule, MasksFromInfos, SoftQModule
from tests.support.tasks import Graph

pytestmark = pytest.mark.usefixtures("local_ray")
PLACES = {"obs": torch.arange(2)}


def learned(config, kind, moves, iterations, **model_config):
    register_env("graph", lambda _: Graph(moves))
    config.environment("graph").env_runners(num_env_runners=0).debugging(seed=0)
    config.rl_module(rl_module_spec=RLModuleSpec(kind), model_config={"fcnet_hiddens": [16]} | model_config)
    algorithm = config.reporting(
        min_time_s_per_iteration=0, min_sample_timesteps_per_iteration=0
    ).build_algo()
    if (replay := algorithm.local_replay_buffer) is not None:
        replay.rng = np.random.default_rng(0)  # the config's seed does not reach it
    for _ in range(iterations):
        algorithm.train()
    module = algorithm.get_module()
    algorithm.stop()
    return module


def dqn(**settings):
    config = DQNConfig().env_runners(rollout_fragment_length=8)
    config.training(replay_buffer_config={"type": "EpisodeReplayBuffer"}, epsilon=1.0, gamma=1.0)
    config.training(num_steps_sampled_before_learning_starts=0, target_network_update_freq=16)
    return config.training(lr=[(0, 0.03), (640, 0.0)], **settings)


def test_dqn_learns_the_soft_values():
    moves = [{0: (0, 1), 1: (1, None)}, {0: (1, None), 1: (1, None)}]
    module = learned(dqn(), SoftQModule, moves, 80, temperature=1.0)
    q = module.compute_q_values(PLACES)["qf_preds"].detach()
    np.testing.assert_allclose(q, [[1 + np.log(2), 1], [1, 1]], atol=0.1)


def test_dqn_learns_a_distribution():
    coin = (lambda rng: 2.0 * rng.integers(2), None)
    moves = [{0: (0, 1), 1: (1, None)}, {0: coin, 1: coin}]
    config = dqn(num_atoms=3, v_min=0.0, v_max=2.0, train_batch_size_per_learner=64)
    module = learned(config, DistributionalQModule, moves, 80)
    probabilities = module.compute_q_values(PLACES)["qf_probs"][0].detach()
    np.testing.assert_allclose(probabilities, [[0.5, 0, 0.5], [0, 1, 0]], atol=0.15)


def test_ppo_learns_with_masks_from_the_info():
    config = PPOConfig().training(train_batch_size_per_learner=128, minibatch_size=64, num_epochs=4, lr=0.02)
    config.training(gamma=1.0).env_runners(env_to_module_connector=lambda *_: MasksFromInfos())
    module = learned(config, ActorCriticModule, [{0: (0, 1), 1: (1, None)}, {1: (0, None), 2: (2, None)}], 10)
    batch = PLACES | {"action_mask": torch.tensor([[1, 1, 0], [0, 1, 1]])}
    assert module.forward_inference(batch)["actions"].tolist() == [0, 2]
    np.testing.assert_allclose(module.compute_values(batch).detach(), [2, 2], atol=0.25)
