import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

from sparring.envs import rllib_env
from sparring.envs.random_play import RandomPlayer
from tests.support.counters import Counter, variant
from tests.support.scripted import batched_episodes, plain_loop, scripts


def stock_ppo(env):
    config = PPOConfig().environment(env).env_runners(num_env_runners=0).debugging(seed=0)
    config.rl_module(model_config={"fcnet_hiddens": [16, 16]})
    return config.training(train_batch_size_per_learner=200, minibatch_size=100, num_epochs=5, lr=0.01)


def last_result(config, iterations):
    algorithm = config.build_algo()
    results = [algorithm.train() for _ in range(iterations)]
    algorithm.stop()
    return results[-1]


def test_stock_ppo_finds_the_best_arm_of_the_bandit(local_ray):
    result = last_result(stock_ppo(rllib_env("bandit", means=[0, 0, 1])), iterations=6)
    assert result["env_runners"]["episode_return_mean"] > 0.8


@pytest.mark.parametrize(("name", "length"), [("connect-four", 7), ("spread", 25)])
def test_stock_ppo_trains_on_turns_with_masks_and_on_joint_moves(local_ray, name, length):
    register_env("registered", lambda config: rllib_env(name))
    config = stock_ppo("registered").multi_agent(policies={"all"}, policy_mapping_fn=lambda *_, **__: "all")
    result = last_result(config, iterations=1)
    assert result["env_runners"]["episode_len_min"] >= length
    assert np.isfinite(result["learners"]["all"]["total_loss"])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(scripts().filter(lambda script: len(script.agents) > 1))
def test_a_trip_out_to_rllibs_api_and_back_changes_no_transition(played, script):
    env = played(lambda: rllib_env(script.make, flatten=False))
    ((episode, again),) = batched_episodes(env, 2 * len(script.beats), RandomPlayer(env).actions)
    expected = plain_loop(script)
    assert episode == again
    for agent, moves in expected.transitions.items():
        assert (episode.transitions[agent], episode.returns[agent]) == (moves, expected.returns[agent])


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("name", ["bandit", "Blackjack-v1", "Pendulum-v1"])
def test_a_single_agent_passes_gymnasiums_checker(name):
    env = rllib_env(name)
    assert not isinstance(env, MultiAgentEnv)
    check_env(env, skip_render_check=True)


def test_flat_actions_become_the_environments_own_and_legal():
    space, taken = spaces.Dict(push=spaces.Box(2, 3, (1, 2)), turn=spaces.Discrete(3, start=5)), []
    env = rllib_env(
        variant(
            Counter,
            action_space=space,
            info=lambda self: {"action_mask": [0, 1, 0]},
            step=lambda self, action: taken.append(action) or Counter.step(self, action),
        )
    )
    assert env.action_space == spaces.Tuple([spaces.Discrete(3), spaces.Box(2, 3, (2,))])
    env.reset(seed=0)
    env.step((0, np.float32([2.5, 9])))
    np.testing.assert_equal(taken[-1], {"push": [[2.5, 3]], "turn": 6})


def test_without_flatten_the_spaces_are_pettingzoos():
    import pettingzoo

    original, env = (
        pettingzoo.make("aec", "classic/connect_four-v3"),
        rllib_env("connect-four", flatten=False),
    )
    assert env.observation_spaces["player_1"] == original.observation_space("player_1")
    assert env.observation_spaces["player_0"].contains(env.reset()[0]["player_0"])


def test_a_vector_environment_lends_its_first_copy():
    env = rllib_env(lambda: gymnasium.vector.SyncVectorEnv([lambda: Counter(2), Counter]))
    for _ in range(3):
        assert [env.reset()[0], env.step(0)[0], *env.step(0)[:4]] == [0, 1, 2, 1, False, True]
