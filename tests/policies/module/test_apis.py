"""RLlib's APIs on our networks, against values worked out by hand."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from ray.rllib.algorithms.dqn import dqn_learner
from ray.rllib.core.rl_module import RLModule, RLModuleSpec
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

import sparring
from sparring.errors import InputError
from sparring.policies.module import ActorCriticModule, DistributionalQModule, NetworkModule, SoftQModule

NUMBERS, TWO = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)
SEEN = torch.zeros(4, 3)


def build(kind, observation=NUMBERS, action=TWO, **config):
    return RLModuleSpec(kind, observation, action, model_config={"fcnet_hiddens": [8]} | config).build()


@torch.no_grad()
def always(layer, outputs):
    layer.weight.zero_()
    layer.bias.copy_(torch.tensor(outputs).flatten())


def q_module(kind, online, target, **keys):
    module = build(kind, dueling=False, **keys)
    always(module.network.head.layer, target)
    module.make_target_networks()
    always(module.network.head.layer, online)
    return module


def backed_up(module, seen=SEEN):
    """The next value, as RLlib's learner picks it."""
    outputs = module.forward_train({"obs": seen, "new_obs": seen})
    target = outputs[dqn_learner.QF_TARGET_NEXT_PREDS]
    return target[0, outputs.get(dqn_learner.QF_NEXT_PREDS, target)[0].argmax()].item()


@pytest.mark.parametrize(
    ("temperature", "double", "expected"),
    [
        (0.0, False, 2),
        (0.0, True, 1),
        (0.5, False, 0.5 * np.log(np.exp(2) + np.exp(4))),
        (1.0, True, 0.75 * (1 - np.log(0.75)) + 0.25 * (2 - np.log(0.25))),
    ],
)
def test_the_learner_backs_up_the_soft_value(temperature, double, expected):
    module = q_module(SoftQModule, [np.log(3), 0], [1.0, 2.0], temperature=temperature, double_q=double)
    assert backed_up(module) == pytest.approx(expected)


def test_illegal_actions_are_neither_backed_up_nor_explored():
    space = spaces.Dict(numbers=NUMBERS, action_mask=spaces.MultiBinary(3))
    keys = {"observation": space, "action": spaces.Discrete(3), "temperature": 1.0, "double_q": False}
    module = q_module(SoftQModule, [0.0, 9, 0], [1.0, 9, 1], epsilon=1.0, **keys)
    seen = {"numbers": torch.zeros(64, 3), "action_mask": torch.tensor([[1, 0, 1]] * 64)}
    assert backed_up(module, seen) == pytest.approx(1 + np.log(2))
    assert set(module.forward_exploration({"obs": seen}, t=0)["actions"].tolist()) == {0, 2}
    assert module.compute_q_values({"obs": seen})["qf_preds"][0].tolist() == [0, -np.inf, 0]


def test_distributions_lie_on_the_given_support():
    online, target = [[0.5, 0.5, 1e-9], [0.1, 0.2, 0.7]], [[0.2, 0.3, 0.5]] * 2
    module = q_module(DistributionalQModule, np.log(online), np.log(target), num_atoms=3, v_min=2, v_max=6)
    outputs = module.forward_train({"obs": SEEN, "new_obs": SEEN})
    assert outputs[dqn_learner.ATOMS].tolist() == [2, 4, 6]
    assert outputs[dqn_learner.QF_PREDS][0].tolist() == pytest.approx([3, 5.2])
    np.testing.assert_allclose(outputs[dqn_learner.QF_LOGITS][0].softmax(1).detach(), online, atol=1e-6)
    np.testing.assert_allclose(outputs[dqn_learner.QF_TARGET_NEXT_PROBS][0], target, atol=1e-6)


def test_a_soft_distribution_is_shifted_by_the_entropy_bonus():
    middle, keys = [[-30.0, 0, -30]] * 2, {"num_atoms": 3, "v_min": -1, "v_max": 1, "temperature": 1.0}
    outputs = q_module(SoftQModule, middle, middle, **keys).forward_train({"obs": SEEN, "new_obs": SEEN})
    np.testing.assert_allclose(
        outputs["qf_target_next_probs"][0], [[0, 1 - np.log(2), np.log(2)]] * 2, atol=1e-6
    )


def test_epsilon_follows_the_schedule():
    torch.manual_seed(0)
    module = q_module(DistributionalQModule, [0.0, 1], [0.0, 1], num_atoms=1, epsilon=[(0, 1.0), (100, 0.0)])
    batch = {"obs": torch.zeros(4000, 3)}
    shares = [module.forward_exploration(batch, t=t)["actions"].float().mean() for t in (0, 50, 100)]
    assert shares == pytest.approx([0.5, 0.75, 1], abs=0.03)


def test_checkpoints_hold_the_target_network_and_runners_do_not_get_it(tmp_path):
    module = q_module(SoftQModule, [3.0, 4], [1.0, 2])
    other = q_module(SoftQModule, [0.0, 0], [0.0, 0])
    other.set_state(module.get_state())
    assert other.forward_target({"obs": SEEN})["qf_preds"][0].tolist() == [1, 2]
    assert module.get_state(inference_only=True).keys() == module.network.state_dict().keys()
    loaded = RLModule.from_checkpoint(module.save_to_path(tmp_path / "saved"))
    assert loaded.compute_q_values({"obs": SEEN})["qf_preds"][0].tolist() == [3, 4]


def test_mixed_actions_are_laid_out_as_rllibs_distribution_reads_them():
    action = spaces.Dict([("z", spaces.Box(1, np.inf, (1,))), ("m", TWO), ("a", spaces.Box(0, 4, (2,)))])
    module = build(ActorCriticModule, action=action)
    always(module.network.actor.layer, [np.log(3), 0, 0.5, -0.5, 3])
    inputs = module.forward_train({"obs": SEEN})["action_dist_inputs"]
    # The open number is drawn around 2, and RLlib does not rescale it.
    assert inputs[0].tolist() == pytest.approx([0.5, -0.5, -0.5, -0.5, np.log(3), 0, 5, -0.5])
    likeliest = module.get_inference_action_dist_cls().from_logits(inputs).to_deterministic().sample()
    torch.testing.assert_close(module.forward_inference({"obs": SEEN})["actions"], likeliest)


def test_the_model_config_takes_effect():
    config = DefaultModelConfig(
        fcnet_hiddens=[5], fcnet_activation="linear", fcnet_kernel_initializer="ones_",
        fcnet_bias_initializer="zeros_", head_fcnet_hiddens=[2], head_fcnet_kernel_initializer="ones_",
        head_fcnet_bias_initializer="zeros_",
    )  # fmt: skip
    module = RLModuleSpec(ActorCriticModule, NUMBERS, TWO, model_config=config).build()
    assert module.compute_values({"obs": torch.tensor([[1.0] * 3, [-1.0] * 3])}).tolist() == [30, 0]
    assert module.network.critic_torso is None
    assert build(ActorCriticModule, vf_share_layers=False).network.critic_torso


@pytest.mark.parametrize(
    ("kind", "keys", "reason"),
    [
        (ActorCriticModule, {"use_lstm": True}, "use_lstm=True"),
        (ActorCriticModule, {"conv_filters": [[8, 3, 1]]}, "needs an image"),
        (ActorCriticModule, {"action": spaces.MultiBinary(2)}, "no distribution"),
        (SoftQModule, {"temprature": 1}, '"temperature"'),
        (SoftQModule, {"temperature": -1}, "0 or more"),
        (SoftQModule, {"action": NUMBERS}, "needs Discrete"),
    ],
)
def test_what_has_no_effect_is_refused(kind, keys, reason):
    with pytest.raises(InputError, match=reason):
        build(kind, **keys)


def own_module(algorithm, **model):
    built = sparring.rllib_config(env="CartPole-v1", algorithm=algorithm, model=model).build_algo()
    module, policy = built.get_module(), sparring.load(built.save_to_path("saved"))
    built.stop()
    return module, policy


@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [("c51", DistributionalQModule), ("qr-dqn", DistributionalQModule), ("soft-q", SoftQModule)],
)
def test_our_runs_have_q_modules(algorithm, kind):
    module, policy = own_module(algorithm)
    seen = np.float32([[0.1, -0.4, 0.05, 1]])
    assert type(module) is kind
    for values in (
        module.compute_q_values({"obs": seen}),
        module.forward_train({"obs": seen, "new_obs": seen}),
    ):
        np.testing.assert_allclose(values["qf_preds"][0].detach(), policy.q_values(seen[0]), atol=1e-6)


def test_a_table_has_a_plain_module():
    assert type(own_module("q-learning")[0]) is NetworkModule


def test_memory_runs_along_rllibs_time_axis():
    module, policy = own_module("ppo", memory="gru", hidden=[8])
    seen, expected = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32), []
    for sequence in seen:
        policy.reset()
        for observation in sequence:
            expected.append(policy.value(observation))
            policy.act(observation)
    batch = {"obs": seen, "state_in": {"memory": torch.zeros(2, 8)}}
    for embeddings in None, module.forward_train(batch)["embeddings"]:
        values = module.compute_values(batch, embeddings).detach()
        np.testing.assert_allclose(values, np.reshape(expected, (2, 3)), atol=1e-6)
