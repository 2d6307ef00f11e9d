"""Masks from the environment to every place where a user meets them again."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

import sparring
from sparring.envs.protocol import EnvSpec
from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.evaluation import evaluate
from sparring.platform.planning.planner import make_plan
from sparring.platform.reports.recording import record
from sparring.policies.export import Standalone, to_onnx
from sparring.policies.networks import build_network
from sparring.policies.policy import Policy
from tests.support.counters import Counter, Pair

MASK, SEEN = np.int8([1, 0, 0, 0, 1]), np.float32([0])
LEGAL, BY_SORTED_KEYS = {"unit": 0, "target": 2}, {"unit": 1, "target": 0}
PARTS = {"unit": spaces.Discrete(2), "target": spaces.Discrete(3)}


class Orders(Counter):
    """Pays 1 for each legal move."""

    action_space = spaces.Dict(**PARTS)

    def __init__(self, form="flat"):
        super().__init__()
        self.form = form
        if form == "method":
            self.action_masks = lambda: MASK

    def info(self):
        masks = {"flat": MASK, "by key": {"unit": MASK[:2], "target": MASK[2:]}}
        return {"action_mask": masks.get(self.form)}

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float(action == LEGAL), *rest


class Rivals(Pair):
    """The same mask means another move to each."""

    def action_space(self, agent):
        return spaces.Dict(**PARTS) if agent == "left" else spaces.Dict(PARTS)

    def action_masks(self):
        return MASK

    def step(self, actions):
        assert actions == {"left": LEGAL, "right": BY_SORTED_KEYS}
        return super().step(actions)


pytestmark = pytest.mark.usefixtures("no_pictures")


def planned(env=Orders, **keys):
    plan = make_plan(load_config({"env": env, **keys}))
    return plan.config, plan.networks()


def score(config, networks, **options):
    return evaluate(config, networks, episodes=4, greedy=False, **options)["return"]


def train(form, steps=200, **keys):
    env = f"{__file__}:Orders"
    return sparring.train(env=env, env_args={"form": form}, stop={"steps": steps}, tracking=False, **keys)


def test_a_policy_takes_masks_and_gives_numbers_in_the_spaces_own_order():
    config, networks = planned(algorithm="dqn")
    policy = Policy(networks)
    assert policy.act(SEEN, mask=MASK) == LEGAL
    assert policy.act_batch([SEEN], mask={"unit": MASK[None, :2], "target": MASK[None, 2:]}) == [LEGAL]
    assert policy.probabilities(SEEN, mask=MASK).tolist() == MASK.tolist()
    assert np.isfinite(policy.q_values(SEEN, mask=MASK)).tolist() == [[0, 0, 1], [0, 0, 0]]
    np.testing.assert_allclose(
        policy.return_distribution(SEEN, mask=[1] * 5)[0][:, 0],
        policy.q_values(SEEN, mask=[1] * 5).ravel(),
        rtol=1e-5,
    )
    assert score(config, networks) == {"agent": 3}


def test_agents_whose_dicts_differ_in_order_share_a_policy_and_an_exported_model():
    config, networks = planned(Rivals, policies={"both": {"agents": "*"}}, model={"seat": False})
    policy = Policy(networks)
    assert [policy.act(SEEN, agent, MASK) for agent in ("left", "right")] == [LEGAL, BY_SORTED_KEYS]
    with pytest.raises(InputError, match="which agent"):
        policy.act(SEEN, mask=MASK)

    def first_legal(observation, agent, mask):
        assert mask.tolist() == MASK.tolist()
        return LEGAL if agent == "left" else BY_SORTED_KEYS

    assert score(config, networks, against=first_legal) == {"left": 3, "right": 3}

    model = onnxruntime.InferenceSession(to_onnx(Standalone(networks["both"])))
    given = {"observation": np.stack([SEEN] * 2), "mask": np.stack([MASK] * 2), "seat": np.arange(2)}
    unit, target, probabilities = model.run(["action.unit", "action.target", "probabilities"], given)
    assert (unit.tolist(), target.tolist(), probabilities.tolist()) == ([0, 1], [2, 0], [MASK.tolist()] * 2)


def test_a_policy_finds_the_mask_under_the_key_that_it_was_trained_with():
    class Seeing(Counter):
        observation_space = spaces.Dict(avail_actions=spaces.MultiBinary(3))

        def observe(self):
            return {"avail_actions": np.int8([0, 1, 0])}

    policy = Policy(planned(Seeing)[1])
    assert policy.probabilities(Seeing().observe()).tolist() == [0, 1, 0]
    assert policy.act_batch({"avail_actions": np.eye(3, dtype=np.int8)}).tolist() == [0, 1, 2]


def test_recorded_masks_have_the_spaces_order_and_files_in_either_order_are_learned_from():
    record(*planned(), Path("own.npz"), 1, False)
    arrays = dict(np.load("own.npz"))
    assert arrays["masks"][0].tolist() == MASK.tolist()
    np.savez("sorted.npz", **arrays | {"masks": np.roll(arrays["masks"], 3, 1)})
    for file in ("own.npz", "sorted.npz"):
        plan = make_plan(load_config({"env": Orders, "algorithm": "bc", "demonstrations": file}))
        assert plan.demonstrations["agent"].mask[0, 0].tolist() == [0, 0, 1, 1, 0]  # target, then unit


def test_a_policy_that_was_trained_on_sorted_keys_keeps_them_and_a_new_run_from_it_does_not(monkeypatch):
    with monkeypatch.context() as format_1:
        format_1.setattr(EnvSpec, "own_actions_of", lambda self, agents: ())
        with pytest.warns(UserWarning, match="init=RUN"):
            run = train("flat")
    with pytest.warns(UserWarning, match="init=RUN"):
        assert (
            sparring.resume(run.path, stop={"steps": 2 * run.summary["steps"]}).summary["return"]["agent"]
            == 0
        )
    assert sparring.load(run.path).act(SEEN, mask=MASK) == BY_SORTED_KEYS
    new = train("flat", init=str(run.path))
    assert (new.summary["return"]["agent"], sparring.load(new.path).act(SEEN, mask=MASK)) == (3, LEGAL)


def test_masks_by_key_reach_a_policy_that_was_trained_on_sorted_keys():
    config, networks = planned(env_args={"form": "by key"})
    earlier = build_network(replace(networks["agent"].spec, own_actions=()))
    assert score(config, {"agent": earlier}) == {"agent": 3}


def test_a_run_that_was_trained_without_masks_resumes_with_them():
    run = train("none", algorithm="dqn")
    sparring.resume(run.path, env_args={"form": "method"}, stop={"steps": 10 * run.summary["steps"]})
    assert sparring.load(run.path).act(SEEN, mask=MASK) == LEGAL
    with pytest.raises(InputError, match="mask is needed"):
        sparring.load(run.path).act(SEEN)
