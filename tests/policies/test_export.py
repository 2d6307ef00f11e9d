"""Exported models, run by onnxruntime, against the policies that `sparring.load` gives."""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from tree import flatten

import sparring
from sparring.envs.views import gymnasium_space
from sparring.platform.cli import main
from sparring.policies.export import Standalone, to_onnx
from tests.tasks import Cue, trained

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
CASES = {
    "ppo, nested": (task(NESTED_OBSERVATION, NESTED_ACTION), quick("ppo", epochs=1), SMALL),
    "mappo, mask, seat and memory": ("tic-tac-toe", quick("mappo"), GRU),
    "cold soft categorical, risk-averse, image": (
        task(NESTED_OBSERVATION, spaces.Discrete(3, start=4)),
        replayed("soft-q", head="categorical", risk=0.5, temperature=0.003),
        {"model": {"hidden": [8], "conv": [{"channels": 2, "kernel": 5, "stride": 3, "padding": 1}]}},
    ),
    "implicit, several choices": (task(SMALL_OBSERVATION, CHOICES), replayed("iqn", temperature=0.5), GRU),
    "qmix": ("spread", replayed("qmix"), SMALL),
    "sac, memory": ("Pendulum-v1", replayed("sac"), GRU),
    "binned table": (task(SMALL_OBSERVATION, CHOICES), "q-learning", {}),
    "table by seat": ("rock-paper-scissors", {"name": "q-learning", "temperature": 0.2}, {}),
    "random prediction": ("Taxi-v3", {"name": "td", "policy": "random"}, {}),
    "arms": (task(spaces.Discrete(3), CHOICES), "thompson", {}),
    "linear arms": ("bandit", "ucb", {"env_args": {"contexts": 3}}),
}


def agree(model, policy, agents):
    """Over three moves, so that memory counts, and for batches on both sides of the traced size."""
    session, network = onnxruntime.InferenceSession(model), policy.network_of(agents[0])
    inputs, outputs = ([port.name for port in side] for side in (session.get_inputs(), session.get_outputs()))
    space, rng = gymnasium_space(network.spec.observation), np.random.default_rng(0)
    space.seed(0)
    for count in (1, 40):
        tables, seats = [policy.fork() for _ in range(count)], rng.integers(len(agents), size=count)
        memory = np.zeros((count, network.memory_size), np.float32)
        for _ in range(3 if network.memory_size else 1):
            seen = [space.sample() for _ in range(count)]
            masks = rng.integers(2, size=(count, network.layout.mask_width), dtype=np.int8)
            masks[:, -1:] = 1
            leaves = flatten(concatenate(space, seen, create_empty_array(space, count)))
            feed = dict(zip(inputs, leaves, strict=False)) | {"mask": masks, "seat": seats, "memory": memory}
            got = dict(zip(outputs, session.run(None, {name: feed[name] for name in inputs}), strict=True))
            memory = got.get("next_memory")
            for row, table in enumerate(tables):
                asked = seen[row], agents[seats[row]], masks[row] if network.spec.masked else None
                if network.layout.choices:
                    assert got["probabilities"][row] == pytest.approx(table.probabilities(*asked), abs=1e-5)
                if getattr(network.spec.algorithm, "policy", None):  # it never plays greedily
                    assert got["probabilities"][row].max() == got["probabilities"][row, got["action"][row]]
                    continue
                for name, leaf in zip(outputs, flatten(table.act(*asked, greedy=True)), strict=False):
                    np.testing.assert_allclose(got[name][row], leaf, rtol=0, atol=1e-5, strict=True)
    return inputs, outputs


def exported_agrees(policy):
    (network,) = policy.networks.values()
    return agree(to_onnx(Standalone(network)), policy, network.spec.agents)


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    return ended.value.code


@pytest.mark.parametrize("case", CASES)
def test_every_family_agrees_with_the_loaded_policy(case):
    env, algorithm, keys = CASES[case]
    exported_agrees(trained(env, algorithm, 300, resources={"envs_per_runner": 4}, **keys))


@pytest.mark.parametrize(
    ("env", "names"), [("bandit", ["soft-q", "soft-q"]), ("multi-goal", ["soft-q", "sac"])]
)
def test_a_composition_agrees_and_with_it_a_stein_sampler(env, names):
    skills = [trained(env, replayed(name), 200, seed=seed, **SMALL) for seed, name in enumerate(names)]
    exported_agrees(sparring.compose(skills))


def test_a_solved_mdp_agrees_and_so_do_its_follower_and_its_imitator():
    solved = sparring.solve("gridworld", temperature=0.5, tracking=False, evaluation={"episodes": 0})
    assert exported_agrees(sparring.load(solved.path)) == (["observation"], ["action", "probabilities"])
    exported_agrees(trained("gridworld", {"name": "td", "policy": solved.path}, 100))
    assert run("record", solved.path, "--to", "walks.npz", "--episodes", "3") == 0
    exported_agrees(trained("gridworld", quick("bc"), 100, demonstrations="walks.npz", **SMALL))


def test_each_of_several_policies_gets_a_file_that_runs_without_sparring(capsys):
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


def test_a_network_that_cannot_be_traced_is_named(capsys):
    trained("bandit", quick("a2c"), 100, model={"network": f"{__name__}:Moody"}, output="run")
    assert run("export", "run", "--to", "moody.onnx") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert (":Moody" in line, os.listdir()) == (True, ["run"])


def test_a_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    monkeypatch.delitem(sys.modules, "sparring.policies.export")
    trained("bandit", "ucb", 10, output="run")
    assert run("export", "run", "--to", "arms.onnx") == 2
    assert "pip install onnx onnxruntime onnxscript" in capsys.readouterr().err
