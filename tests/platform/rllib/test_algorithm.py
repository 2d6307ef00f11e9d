import json
from pathlib import Path

import numpy as np
import pytest
import torch
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module import RLModule

import sparring
from sparring import InputError
from tests.support.toys import small


def test_it_trains_evaluates_saves_and_restores_as_rllibs_own_do():
    config = sparring.rllib_config(**small(steps=3200, evaluation={"episodes": 20, "greedy": True}))
    algorithm = config.build_algo()
    assert isinstance(config, AlgorithmConfig)
    assert isinstance(algorithm, Algorithm)
    assert isinstance(algorithm.get_module(), RLModule)
    while not (results := algorithm.train())["done"]:
        pass
    assert (results["num_env_steps_sampled_lifetime"], results["training_iteration"]) == (3200, 50)
    assert results["env_runners"]["episode_return_mean"] > 3.5
    assert results["env_runners"]["episode_len_mean"] == 4
    assert algorithm.evaluate()["env_runners"]["episode_return_mean"] == 4

    saved, restored = algorithm.save("saved"), config.build_algo()
    restored.restore(saved)
    for other in (restored, type(algorithm).from_checkpoint(saved.checkpoint)):
        np.testing.assert_equal(other.get_weights(), algorithm.get_weights())
        more = other.train()
        assert (more["num_env_steps_sampled_lifetime"], more["training_iteration"]) == (3264, 51)
        other.stop()
    assert sparring.load("saved").act(np.array([0, 1], np.float32), greedy=True) == 1
    algorithm.stop()


def test_rllibs_own_setters_and_callbacks_take_effect():
    seen = []

    class Watcher(RLlibCallback):
        def on_train_result(self, *, result, **kwargs):
            seen.append(result)

    config = sparring.rllib_config(**small()).training(lr=0.25).sparring({"algorithm.batch": 32})
    config = config.evaluation(evaluation_interval=1, evaluation_duration=7).callbacks(Watcher)
    config.environment(env_config={"pay": 0, "base": 5}).build_algo().train()
    [results] = seen
    assert results["num_env_steps_sampled_lifetime"] == 32
    assert [learning["lr"] for learning in results["learners"].values()] == [0.25]
    assert results["evaluation"]["env_runners"]["num_episodes"] == 7
    assert results["env_runners"]["episode_return_mean"] == 20
    assert not torch.are_deterministic_algorithms_enabled()


def test_spoiled_weights_are_never_saved():
    algorithm = sparring.rllib_config(**small()).build_algo()
    with torch.no_grad():
        next(algorithm.get_module().parameters()).fill_(torch.nan)
    with pytest.raises(FloatingPointError, match="NaN"):
        algorithm.save("saved")
    assert not list(Path("saved").iterdir())


def test_a_checkpoint_of_a_later_format_is_refused():
    algorithm = sparring.rllib_config(**small()).build_algo()
    state = Path(algorithm.save_to_path("saved"), "state.json")
    state.write_text(json.dumps(json.loads(state.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="has format 99"):
        algorithm.restore("saved")
