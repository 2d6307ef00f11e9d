"""Classes that are defined in a script, a notebook or a function."""

import sys

import pytest
from ray import cloudpickle
from torch import nn

import sparring
from sparring import InputError, imports
from sparring.platform.config import load_config
from sparring.policies.algorithms.q_learning import QLearning

TINY = {"env": "bandit", "stop": {"steps": 64}, "tracking": False, "evaluation": {"episodes": 0}}
CELL = """
from torch import nn

class Wide(nn.Linear):
    version = {version}

    def __init__(self):
        super().__init__(1, {width})
"""


def logging_algorithm(number):
    class Logging(QLearning):
        def loss(self, network, batch, outputs):
            batch.log(number=batch.weights.new_tensor(number))
            return super().loss(network, batch, outputs)

    return Logging


@pytest.mark.cluster
def test_a_functions_classes_train_on_a_remote_runner_and_learner():
    class Encoder(nn.Linear):
        def __init__(self):
            super().__init__(1, 3)

    records = []
    run = sparring.train(
        **TINY,
        algorithm=logging_algorithm(7.0),
        model={"network": Encoder},
        resources={"runners": 1, "learners": 1, "cpus_per_runner": 0},
        on_iteration=records.append,
    )
    assert records[-1]["learning"]["agent"]["number"] == 7
    assert isinstance(sparring.load(run.path, trust=True).networks["agent"].torso.encoder.module, Encoder)


def test_a_class_that_a_notebook_defines_again_is_the_new_one(monkeypatch):
    notebook = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec(CELL.format(version=1, width=3), vars(notebook))
    run = sparring.train(**TINY, model={"network": notebook.Wide})
    exec(CELL.format(version=2, width=3), vars(notebook))
    sparring.resume(run.path, stop={"steps": 128})
    assert sparring.load(run.path, trust=True).networks["agent"].torso.encoder.module.version == 2

    exec(CELL.format(version=3, width=5), vars(notebook))
    with pytest.raises(InputError, match=r"weights do not fit what __main__:Wide now builds"):
        sparring.resume(run.path, stop={"steps": 256})


def test_a_lost_class_is_asked_for_and_can_be_given_from_anywhere(monkeypatch):
    first = logging_algorithm(1.0)
    run = sparring.train(**TINY, algorithm=first)
    first.__qualname__ = "Gone"
    monkeypatch.setattr(imports, "_given", {})
    monkeypatch.setattr(imports, "_classes_named", lambda _: [])
    with pytest.raises(InputError, match=r"Logging was defined in a script, a notebook or a function"):
        sparring.load(run.path, trust=True)

    records, moved = [], logging_algorithm(2.0)
    moved.__qualname__ = "elsewhere.<locals>.Logging"
    sparring.resume(run.path, algorithm=moved, stop={"steps": 256}, on_iteration=records.append)
    assert records[-1]["learning"]["agent"]["number"] == 2


def test_a_pickled_config_brings_its_classes():
    class Rule:
        share = 3

    config = load_config({"env": "tic-tac-toe", "self_play": {"opponents": Rule}})
    assert cloudpickle.loads(cloudpickle.dumps(config)).self_play.opponents.code.share == 3


def test_two_classes_of_one_name_are_refused():
    policies = {name: {"agents": name, "algorithm": logging_algorithm(1.0)} for name in "ab"}
    with pytest.raises(InputError, match="two classes that are called"):
        load_config({"env": "spread", "policies": policies})
