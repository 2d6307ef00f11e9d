"""`model.module`: the policy gradients train the user's own RLModule."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from ray.rllib.core.distribution.torch.torch_distribution import TorchDiagGaussian

import sparring
from sparring.errors import InputError
from sparring.policies.experience import Batch
from tests.support.modules import Shared
from tests.support.tasks import Cue, Graph
from tests.support.toys import small

OURS = "tests.support.modules:"
DEFAULT = "ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module:DefaultPPOTorchRLModule"
MASKING = "ray.rllib.examples.rl_modules.classes.action_masking_rlm:ActionMaskingTorchRLModule"
SMALL = {"fcnet_hiddens": [16]}
QUICK = {"name": "ppo", "batch": 128, "minibatch": 64, "lr": [0.02, 0.0]}
CUES = np.eye(2, dtype=np.float32)


def cue(**keys):
    return partial(Cue, spaces.Box(0, 1, (2,)), lambda cue, _: CUES[cue], **keys)


def module_of(policy):
    return policy.network_of(None).rl_module


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_its_own_weights_give_the_values_in_reward_units(trained, unit):
    env = cue(pay=lambda cue, action: unit * ((cue == action) + 2 * cue))
    policy = trained(env, QUICK, 3000, model={"module": OURS + "Shared", "network_args": {"width": 9}})
    alone = Shared(
        observation_space=spaces.Box(0, 1, (2,)), action_space=spaces.Discrete(2), model_config={"width": 9}
    )
    alone.load_state_dict(module_of(policy).state_dict())
    batch = {"obs": torch.tensor(CUES)}
    assert alone.forward_inference(batch)["action_dist_inputs"].argmax(1).tolist() == [0, 1]
    np.testing.assert_allclose(alone.compute_values(batch).detach() / unit, [1, 3], atol=0.1)


def test_a_box_follows_rllibs_conventions(trained, exported_agrees):
    env = cue(
        action_space=spaces.Box(10, 20, (2,)), pay=lambda cue, x: -np.square(x - [12 + 6 * cue, 14]).sum()
    )
    policy = trained(env, QUICK, 4000, model={"module": OURS + "Recordable"})
    np.testing.assert_allclose(policy.act_batch(CUES, greedy=True), [[12, 14], [18, 14]], atol=0.7)
    seen, action = torch.tensor(CUES), torch.tensor([[0.3, -2.0], [0.1, 0.5]])
    theirs = TorchDiagGaussian.from_logits(
        module_of(policy).forward_train({"obs": seen})["action_dist_inputs"]
    )
    np.testing.assert_allclose(policy.act_batch(CUES, greedy=True), 15 + 5 * theirs.loc.detach(), rtol=1e-5)
    nothing = torch.zeros(2, 0)
    batch = Batch(observation=seen, mask=nothing, seat=torch.zeros(2), memory=nothing, action=action)
    ours = policy.network_of(None).forward_train(batch)
    torch.testing.assert_close(ours["log_prob"], theirs.logp(action))
    torch.testing.assert_close(ours["entropy"], theirs.entropy())
    exported_agrees(policy)


def test_rllibs_masking_example_learns_the_best_legal_action(trained):
    masks = np.float32([[1, 1, 0], [1, 0, 1]])
    space = spaces.Dict(observations=spaces.Box(0, 1, (2,)), action_mask=spaces.Box(0, 1, (3,)))

    def show(cue, _):
        return {"observations": CUES[cue], "action_mask": masks[cue]}

    env = partial(Cue, space, show, spaces.Discrete(3), lambda cue, x: x if masks[cue, x] else np.nan)
    policy = trained(env, QUICK, 1500, model={"module": MASKING, "network_args": SMALL})
    assert [policy.act(show(cue, None), greedy=True) for cue in (0, 1)] == [1, 2]
    assert [policy.value(show(cue, None)) for cue in (0, 1)] == pytest.approx([1, 2], abs=0.1)


def test_a_module_for_vectors_gets_one_hots_and_obeys_masks_in_the_info(trained):
    env = partial(Graph, [{0: (0, 1), 1: (1, None)}, {1: (0, None), 2: (2, None)}])
    policy = trained(env, QUICK, 3000, model={"module": DEFAULT, "network_args": SMALL})
    assert policy.probabilities(0, mask=[1, 1, 0]) == pytest.approx([1, 0, 0], abs=0.05)
    assert policy.value(1, mask=[0, 1, 1]) == pytest.approx(2, abs=0.1)


def test_it_plays_a_pool_of_its_past_selves(trained):
    model, self_play = (
        {"module": DEFAULT, "network_args": SMALL},
        {"opponents": "pool", "snapshot_every": 256},
    )
    policy = trained("tic-tac-toe", QUICK, 1024, model=model, self_play=self_play)
    legal = np.arange(9) % 2
    chances = policy.probabilities({"observation": np.zeros((3, 3, 2), np.int8), "action_mask": legal})
    assert (chances > 0).tolist() == legal.tolist()


def test_it_resumes_and_loads_only_with_trust():
    run = sparring.train(**small(steps=128, model={"module": OURS + "Shared"}))
    with pytest.raises(InputError, match="trust=True"):
        sparring.load(run.path)
    sparring.resume(run.path, stop={"steps": 1280})
    assert sparring.load(run.path, trust=True).act_batch(CUES, greedy=True).tolist() == [0, 1]


@pytest.mark.parametrize(("name", "is_recorded"), [("Shared", False), ("Recordable", True)])
def test_its_code_is_taped_only_if_it_opts_in(name, is_recorded):
    algorithm = sparring.rllib_config(**small(model={"module": OURS + name})).build_algo()
    assert algorithm.learner_group.module["agent"].network.is_recorded == is_recorded
    assert type(algorithm.get_module()).__name__ == name
    algorithm.stop()


@pytest.mark.parametrize(
    ("algorithm", "model", "reason"),
    [
        ("ppo", {"module": OURS + "Stateful"}, "is stateful"),
        ("ppo", {"module": OURS + "OwnDistribution"}, "own action distribution, Cold"),
        ("ppo", {"module": OURS + "Actor"}, "needs ValueFunctionAPI"),
        ("ppo", {"module": OURS + "TooWide"}, r"shape \[batch, 2\]"),
        ("ppo", {"module": OURS + "Cold"}, "must be a subclass"),
        ("ppo", {"module": OURS + "Shared", "memory": "gru"}, "no model.network or model.memory"),
        ("ppo", {"module": OURS + "Shared", "network_args": {"width": "wide"}}, "fails on .*TypeError"),
        ("dqn", {"module": OURS + "Shared"}, "needs a policy gradient"),
    ],
)
def test_what_cannot_work_is_refused(algorithm, model, reason):
    with pytest.raises(InputError, match=reason):
        sparring.train(**small(algorithm, model=model))
