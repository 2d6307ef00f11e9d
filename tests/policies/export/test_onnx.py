"""Exported models, run by onnxruntime, against the policies that `sparring.load` gives."""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from tree import flatten

import sparring
from sparring.platform.cli import main
from tests.support.tasks import Cue

NESTED_OBSERVATION = spaces.Dict(
    camera=spaces.Box(0, 255, (131, 80, 1), np.uint8),
    far=spaces.Box(-5000, 5000, (2,), np.float64),
    parts=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3])]),
)
NESTED_ACTION = spaces.Dict(
    aim=spaces.Box(np.float32([[-1], [3]]), np.float32([[4], [3.5]])),
    keys=spaces.MultiDiscrete([2, 3], start=[1, 5]),
    steps=spaces.Box(0, 9, (1,), np.int32),
)
SMALL_OBSERVATION = spaces.Tuple(
    [spaces.MultiBinary(2), spaces.Box(-1, 1, (2,)), spaces.Discrete(3, start=2)]
)
CHOICES = spaces.MultiDiscrete([2, 3])
UNSORTED = spaces.Dict([("walk", spaces.Discrete(2)), ("look", spaces.Discrete(3))])


def task(observation, action):
    """A reward that depends on both, so that no two actions are worth the same."""
    observation.seed(0)
    return partial(
        Cue,
        observation,
        lambda *_: observation.sample(),
        action,
        lambda cue, a: np.sin(cue + sum(map(np.sum, flatten(a)))),
    )


def quick(name, **settings):
    return {"name": name, "compile": False, "batch": 100, **settings}


def replayed(name, **settings):
    return quick(name, warmup=100, minibatch=16, steps_per_update=20, **settings)


GRU, SMALL = {"model": {"hidden": [8], "memory": "gru"}}, {"model": {"hidden": [8]}}
BOARD = {"model": {"hidden": [8], "conv": [{"channels": 2, "padding": 1}] * 2}}
CASES = {
    "ppo, nested": (task(NESTED_OBSERVATION, NESTED_ACTION), quick("ppo", epochs=1), SMALL),
    "mappo, mask, seat and memory": ("tic-tac-toe", quick("mappo"), GRU),
    "cold soft categorical, risk-averse, image": (
        task(NESTED_OBSERVATION, spaces.Discrete(3, start=4)),
        replayed("soft-q", head="categorical", risk=0.5, temperature=0.003),
        {"model": {"hidden": [8], "conv": [{"channels": 2, "kernel": 5, "stride": 3, "padding": 1}]}},
    ),
    "implicit, several choices": (task(SMALL_OBSERVATION, CHOICES), replayed("iqn", temperature=0.5), GRU),
    "soft Q on a board": ("openspiel/othello", quick("soft-q-lambda"), BOARD),
    "ppo on a board": ("openspiel/clobber", quick("ppo"), BOARD),
    "qmix": ("spread", replayed("qmix"), SMALL),
    "sac, memory": ("Pendulum-v1", replayed("sac"), GRU),
    "binned table": (task(SMALL_OBSERVATION, UNSORTED), "q-learning", {}),
    "table by seat": ("rock-paper-scissors", {"name": "q-learning", "temperature": 0.2}, {}),
    "random prediction": ("Taxi-v3", {"name": "td", "policy": "random"}, {}),
    "arms": (task(spaces.Discrete(3), CHOICES), "thompson", {}),
    "linear arms": ("bandit", "ucb", {"env_args": {"contexts": 3}}),
}
VALUES = {
    "ppo, nested": ["value"],
    "implicit, several choices": ["value", "q_values"],
    "binned table": ["value", "q_values"],
}


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    return ended.value.code


@pytest.mark.parametrize("case", CASES)
def test_every_family_agrees_with_the_loaded_policy(exported_agrees, trained, case):
    env, algorithm, keys = CASES[case]
    policy = trained(env, algorithm, 300, resources={"envs_per_runner": 4}, **keys)
    _, outputs = exported_agrees(policy, values=case in VALUES)
    assert [name for name in outputs if "value" in name] == VALUES.get(case, [])


def test_values_are_an_option_that_a_central_critic_cannot_take(trained, agree, capsys):
    policy = trained("tic-tac-toe", replayed("dqn"), 200, output="dqn", **SMALL)
    assert run("export", "dqn", "--to", "dqn.onnx", "--values") == 0
    assert agree("dqn.onnx", policy, policy.agents)[1] == ["action", "probabilities", "value", "q_values"]
    trained("tic-tac-toe", quick("mappo"), 100, output="mappo", **SMALL)
    assert run("export", "mappo", "--to", "mappo.onnx", "--values") == 2
    assert "critic is central" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("env", "names"), [("bandit", ["soft-q", "soft-q"]), ("multi-goal", ["soft-q", "sac"])]
)
def test_a_composition_agrees_and_with_it_a_stein_sampler(exported_agrees, trained, env, names):
    skills = [trained(env, replayed(name), 200, seed=seed, **SMALL) for seed, name in enumerate(names)]
    exported_agrees(sparring.compose(skills))


def test_a_solved_mdp_agrees_and_so_do_its_follower_and_its_imitator(exported_agrees, trained):
    solved = sparring.solve("gridworld", temperature=0.5, tracking=False, evaluation={"episodes": 0})
    assert exported_agrees(sparring.load(solved.path)) == (["observation"], ["action", "probabilities"])
    exported_agrees(trained("gridworld", {"name": "td", "policy": solved.path}, 100))
    assert run("record", solved.path, "--to", "walks.npz", "--episodes", "3") == 0
    exported_agrees(trained("gridworld", quick("bc"), 100, demonstrations="walks.npz", **SMALL))


def test_each_of_several_policies_gets_a_file_that_runs_without_sparring(agree, trained, capsys):
    policy = trained("tag", quick("ppo"), 100, env_args={"continuous_actions": True}, output="run", **SMALL)
    assert run("export", "run", "--to", "tag.onnx") == 0
    assert sorted(os.listdir()) == ["run", "tag-adversary.onnx", "tag-agent.onnx"]
    assert agree("tag-adversary.onnx", policy, policy.agents[:3]) == (["observation", "seat"], ["action"])
    assert agree("tag-agent.onnx", policy, ["agent_0"]) == (["observation"], ["action"])
    assert capsys.readouterr().err == ""
    script = (
        "import sys; sys.modules.update(sparring=None, torch=None); import onnxruntime\n"
        "print(onnxruntime.InferenceSession('tag-adversary.onnx').get_modelmeta().custom_metadata_map['agents'])"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) == policy.agents[:3]
    assert run("export", "run", "--to", "tag.onnx", "--agent", "agent0") == 2
    assert 'Did you mean "agent_0"' in capsys.readouterr().err


class Moody(torch.nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


def test_a_network_that_cannot_be_traced_is_named(trained, capsys):
    trained("bandit", quick("a2c"), 100, model={"network": f"{__name__}:Moody"}, output="run")
    assert run("export", "run", "--to", "moody.onnx") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert (":Moody" in line, os.listdir()) == (True, ["run"])


def test_a_missing_extra_is_named(trained, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    monkeypatch.delitem(sys.modules, "sparring.policies.export")
    trained("bandit", "ucb", 10, output="run")
    assert run("export", "run", "--to", "arms.onnx") == 2
    assert "pip install onnx onnxruntime onnxscript" in capsys.readouterr().err
