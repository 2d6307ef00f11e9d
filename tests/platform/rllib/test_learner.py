"""A `learner_class` of the user's."""

import numpy as np
import pytest
import ray
from ray import tune
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner

import sparring
from sparring import InputError
from sparring.envs.registered import creator_of
from sparring.platform.rllib import SparringLearner
from tests.support.toys import Cue, small


class Idle(SparringLearner):
    calls = 0

    def build(self):
        super().build()

    def compute_loss_for_module(self, **arguments):
        self.calls += 1
        self.metrics.log_value((arguments["module_id"], "calls"), self.calls, window=1)
        return 0 * super().compute_loss_for_module(**arguments)


class Recorded(Idle):
    recordable = True


class Inheriting(Recorded):
    pass


def trained(learner_class, **keys):
    config = sparring.rllib_config(**small(**keys)).training(num_epochs=50)
    algorithm = config.learners(learner_class=learner_class).build_algo()
    before, results = algorithm.get_weights(), algorithm.train()
    trainable = [name for name, _ in algorithm.get_module().network.named_parameters() if "torso" in name]
    for name in trainable:
        np.testing.assert_array_equal(algorithm.get_weights()["agent"][name], before["agent"][name])
    assert trainable
    assert results["sparring"]["updates"] == 100
    return algorithm, results


@pytest.mark.parametrize(("kind", "is_replayed"), [(Idle, False), (Recorded, True), (Inheriting, False)])
def test_its_loss_is_used_and_is_replayed_only_if_the_class_opts_in(kind, is_replayed):
    algorithm, results = trained(kind)
    assert (results["learners"]["agent"]["calls"] < 100) == is_replayed
    restored = type(algorithm).from_checkpoint(algorithm.save_to_path("saved"))
    assert restored.config.learner_class is kind


@pytest.mark.cluster
def test_it_reaches_the_actors_as_does_a_registered_name_which_outlives_their_ray():
    tune.register_env("remote-cue", lambda config: Cue(base=10))
    algorithm, results = trained(Idle, env="remote-cue", resources={"learners": 1, "runners": 1})
    algorithm.stop()
    assert not ray.is_initialized()
    assert creator_of("remote-cue")
    assert results["learners"]["agent"]["calls"] == 100
    assert results["env_runners"]["episode_return_mean"] >= 40


def test_a_checkpoint_does_not_go_on_with_another_loss():
    class Local(Idle):
        pass

    algorithm, _ = trained(Local)
    with pytest.raises(InputError, match=r"learner_class.*restore"):
        type(algorithm).from_checkpoint(algorithm.save_to_path("saved"))


def test_what_would_not_be_called_is_refused():
    class Optimising(SparringLearner):
        def configure_optimizers_for_module(self, *arguments):
            pass

    for kind, keys, message in [
        (PPOTorchLearner, {}, "must be a subclass"),
        (Optimising, {}, "configure_optimizers_for_module would never be called"),
        (Idle, {"env": "gridworld", "algorithm": "q-learning", "model": {}}, "keeps a table"),
    ]:
        with pytest.raises(InputError, match=message):
            sparring.rllib_config(**small() | keys).learners(learner_class=kind).build_algo()
