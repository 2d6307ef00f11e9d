"""Actions whose bounds are infinite, or so wide that they say nothing of the scale."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

import sparring
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.policies.policy import Policy
from sparring.policies.trainers import build_trainer
from tests.support.tasks import Cue

LARGEST = float(np.finfo(np.float32).max)
SAC = {"name": "sac", "steps_per_update": 2, "minibatch": 64}
SMALL = {"model": {"hidden": [32, 32]}}


def aiming(low, high, best):
    box = spaces.Box(low, high, (1,))
    return partial(Cue, spaces.Discrete(2), lambda cue, rng: cue, box, lambda cue, a: -((a[0] - best) ** 2))


@pytest.mark.parametrize(
    ("algorithm", "steps", "low", "high", "best"),
    [
        (SAC, 3000, -np.inf, np.inf, 25),
        (SAC, 2000, -1e6, 1e6, 0.01),
        (SAC, 6000, -LARGEST, 0, -300),
        ("ppo", 10_000, -1e6, 1e6, 25),
        ("ppo", 20_000, -LARGEST, 0, -300),
    ],
)
def test_the_best_action_is_reached(trained, algorithm, steps, low, high, best):
    policy = trained(aiming(low, high, best), algorithm, steps, **SMALL)
    assert policy.act(0, greedy=True) == pytest.approx([best], rel=0.03, abs=0.1)


def test_skills_whose_boxes_grew_apart_compose_and_export(exported_agrees, trained):
    algorithm = SAC | {"temperature": 20}
    skills = [trained(aiming(-np.inf, np.inf, best), algorithm, 2000, **SMALL) for best in (20, 40)]
    actions = [[10.0], [25.0]]
    mean = np.mean([skill.q_values(0, actions=actions) for skill in skills], 0)
    both = sparring.compose(skills)
    assert both.q_values(0, actions=actions) == pytest.approx(mean, rel=1e-3)
    assert both.act(0, greedy=True) == pytest.approx([30], abs=4)
    exported_agrees(skills[0])


def of_format_1(algorithm, low, high):
    """A network whose last layer puts out 0.5, loaded from weights that lack the later buffers."""
    plan = make_plan(load_config({"env": aiming(low, high, 0), "algorithm": algorithm, **SMALL}))
    (network,) = plan.networks().values()
    last = "actor.layer" if algorithm == "ppo" else "sampler.layer"
    later = ("box.", "actor.gain", "actor.pace")
    weights = {name: each for name, each in network.state_dict().items() if not name.startswith(later)}
    weights[f"{last}.weight"].zero_()
    weights[f"{last}.bias"].fill_(0.5)
    network.load_state_dict(weights)
    return network


@pytest.mark.parametrize(
    ("algorithm", "low", "high", "action"),
    [
        ("ppo", -np.inf, np.inf, 0.5),
        ("ppo", -1e6, 1e6, 5e5),
        ("sac", 5, np.inf, 10 + 5 * np.tanh(0.5)),
        ("sac", -1e6, 1e6, 1e6 * np.tanh(0.5)),
    ],
)
def test_weights_of_format_1_act_as_they_did(algorithm, low, high, action):
    policy = Policy({"main": of_format_1(algorithm, low, high)})
    assert policy.act(0, greedy=True) == pytest.approx([action], rel=1e-6)


def test_a_replay_of_format_1_keeps_its_actions():
    trainer = build_trainer(of_format_1("sac", -np.inf, np.inf), 0)
    trainer.load_state({name: each for name, each in trainer.state().items() if ".box." not in name})
    ends = {"next": np.array([-1]), "previous": np.array([-1]), "added": np.array([1])}
    trainer.load_replay({"observation": np.zeros((1, 1, 1)), "action": np.float32([[[0.5]]]), **ends})
    stored = {"action": trainer.replay.take("action", np.array([0]))[0]}
    assert trainer.prepared(stored)["action"].tolist() == [[0.5]]
    trainer.network.box.widen(np.array([[True], [True]]))
    assert trainer.prepared(stored)["action"] == pytest.approx(np.array([[5 / 30]]))
