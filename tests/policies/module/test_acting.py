"""Trained modules in RLlib's stock EnvRunners, against `sparring.load` on the same observations."""

import gymnasium
import numpy as np
import pytest
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

import sparring
from sparring.policies.module import MasksFromInfos, module_spec


def untrained(**keys):
    algorithm = sparring.rllib_config(**keys).build_algo()
    module, policy = algorithm.get_module(), sparring.load(algorithm.save_to_path("saved"))
    algorithm.stop()
    return module, policy


def play_alone(module, env, explore=False, **runner_settings):
    config = PPOConfig().environment(env).rl_module(rl_module_spec=RLModuleSpec.from_module(module))
    runner = SingleAgentEnvRunner(config=config.env_runners(num_envs_per_env_runner=2, **runner_settings))
    runner.module.set_state(module.get_state())
    return runner.sample(num_episodes=2, explore=explore)


@pytest.mark.parametrize(
    ("env", "algorithm", "memory"),
    [("CartPole-v1", "dqn", "none"), ("CartPole-v1", "ppo", "gru"), ("Pendulum-v1", "ppo", "gru")],
)
def test_it_acts_as_the_loaded_policy_does(env, algorithm, memory):
    module, policy = untrained(env=env, algorithm=algorithm, model={"memory": memory})
    episodes = play_alone(module, env)
    scale = 2 if env == "Pendulum-v1" else 1  # RLlib records a Box action before it scales it to [-2, 2]
    for episode in episodes:
        policy.reset()
        expected = [policy.act(observation, greedy=True) for observation in episode.get_observations()[:-1]]
        np.testing.assert_allclose(scale * np.array(episode.get_actions()), expected, atol=1e-5)
    assert len(episodes) == 2


def test_it_obeys_masks_that_come_in_the_info():
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi-"))
    module, _ = untrained(env=taxi)
    with pytest.raises(ValueError, match="MasksFromInfos"):
        play_alone(module, taxi)
    episodes = play_alone(module, taxi, explore=True, env_to_module_connector=lambda *_: MasksFromInfos())
    moves = [pair for e in episodes for pair in zip(e.get_infos(), e.get_actions(), strict=False)]
    assert len(moves) > 20
    assert all(info["action_mask"][action] for info, action in moves)


@pytest.mark.parametrize("memory", ["none", "gru"])
def test_it_plays_both_seats_of_a_masked_game(memory):
    module, policy = untrained(env="tic-tac-toe", model={"memory": memory})
    policy_spec = module.network.spec
    specs = {agent: module_spec(policy_spec, agent) for agent in policy_spec.agents}
    config = PPOConfig().environment(sparring.envs.rllib_env("tic-tac-toe", flatten=False))
    config.multi_agent(policies=set(specs), policy_mapping_fn=lambda agent, *_, **__: agent)
    runner = MultiAgentEnvRunner(
        config=config.rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))
    )
    runner.module.set_state(dict.fromkeys(specs, module.get_state()))
    [game] = runner.sample(num_episodes=1, explore=False)
    assert len(game) >= 5
    for agent, own in game.agent_episodes.items():
        policy.reset()
        expected = [policy.act(own.get_observations(move), agent, greedy=True) for move in range(len(own))]
        assert list(own.get_actions()) == expected


def test_missing_weights_are_refused():
    module, _ = untrained(env="CartPole-v1")
    with pytest.raises(RuntimeError, match="Missing key"):
        module.set_state(dict(list(module.get_state().items())[1:]))
