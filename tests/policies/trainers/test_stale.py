"""The corrections for stale rollouts, on numbers worked out by hand.

The networks here are linear and copy their input, so an observation spells out the logits, values or Q.
"""

import numpy as np
import pytest
import torch

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.algorithms import GradientAlgorithm
from sparring.policies.experience.transitions import ABSENT, END, OPEN
from sparring.policies.networks import ActorCritic
from sparring.policies.trainers import build_trainer

LINEAR = {"hidden": [], "scale_observations": False, "precision": "float32", "seat": False}
ONE_STILL_UPDATE = {"lr": 0.0, "epochs": 1, "minibatch": 64, "compile": False}


def plan_of(algorithm, env="CartPole-v1", **keys):
    return make_plan(load_config({"env": env, "algorithm": algorithm, "stop": {"steps": 2000}} | keys))


def linear_trainer(algorithm, env="CartPole-v1"):
    (network,) = plan_of(algorithm | ONE_STILL_UPDATE, env, model=LINEAR).networks().values()
    return build_trainer(network, 0)


@torch.no_grad()
def copy_inputs(layer, first=0):
    layer.weight.copy_(torch.eye(*layer.weight.shape).roll(first, 1))
    layer.bias.zero_()


def chain(trainer, seen, behaviour, reward, last=END, **columns):
    """Linked rows, in which everyone took action 0 with the probability `behaviour`."""
    count = len(reward)
    rows = trainer.no_transitions().subset(np.arange(0), room=count)
    seen = np.reshape(seen, (*rows.seat.shape, -1))
    rows.observation[:, :, : seen.shape[2]] = seen
    rows.log_prob[:] = np.log(behaviour).reshape(rows.seat.shape)
    rows.reward[:], rows.sign[:], rows.next[:] = reward, 1, [*range(1, count), last]
    rows.ready[:] = rows.next >= END
    for name, column in columns.items():
        getattr(rows, name)[:] = column
    return rows


def batch_of(trainer, rows, stale=True):
    """The one minibatch that is learned from, in the order of the rows."""
    rows.added["row"], batches = np.arange(len(rows)), []
    trainer.objective.register_forward_pre_hook(
        lambda _, given: batches.append(
            {name: t.numpy() for name, t in zip(given[0], given[1:], strict=True)}
        )
    )
    trainer.observe(rows, len(rows), stale)
    trainer.update(1.0)
    (batch,) = batches
    order = batch["row"].argsort()
    return {
        name: array.reshape(len(order), -1)[order].squeeze() for name, array in batch.items() if array.size
    }


def actor_critic(algorithm):
    trainer = linear_trainer(algorithm)
    copy_inputs(trainer.network.actor.layer)
    if trainer.network.critic:
        copy_inputs(trainer.network.critic.layer, first=2)
    return trainer


def three_decisions(trainer, **columns):
    """The ratios pi / mu are 0.8 / 0.2 = 4, 0.25 / 0.5 = 0.5 and 0.6 / 0.4 = 1.5. The values are 2, 4, 8."""
    seen = [[np.log(p), np.log(1 - p), value] for p, value in ((0.8, 2), (0.25, 4), (0.6, 8))]
    return chain(trainer, seen, [0.2, 0.5, 0.4], [1, 2, 13], **columns)


@pytest.mark.parametrize(
    ("stale", "columns", "targets"),
    [
        # G2 = 13;  G1 = 2 + 0.5 (8 + 0.8 * 1.5 * (13 - 8)) = 9;  G0 = 1 + 0.5 (4 + 0.8 * 0.5 * (9 - 4)) = 4
        (True, {}, [4, 9, 13]),
        # Not stale:  G1 = 2 + 0.5 (8 + 0.8 * 5) = 8;  G0 = 1 + 0.5 (4 + 0.8 * 4) = 4.6
        (False, {}, [4.6, 8, 13]),
        # The last ratio is 6, and counts as 2:  G1 = 2 + 0.5 (8 + 0.8 * 2 * 5) = 10
        (True, {"log_prob": np.log([[0.2], [0.5], [0.1]])}, [4.2, 10, 13]),
        # Negamax:  G1 = 2 - 0.5 (8 + 0.8 * 1.5 * 5) = -5;  G0 = 1 - 0.5 (4 + 0.8 * 0.5 * (-5 - 4)) = 0.8
        (True, {"sign": -1}, [0.8, -5, 13]),
        # The rollout ends first:  G1 = 2 + 0.5 * 8 = 6;  G0 = 1 + 0.5 (4 + 0.8 * 0.5 * 2) = 3.4
        (True, {"last": OPEN}, [3.4, 6]),
    ],
)
def test_v_trace_scales_the_traces_of_the_critic_s_targets(stale, columns, targets):
    trainer = actor_critic({"name": "ppo", "gamma": 0.5, "lambda": 0.8})
    rows = three_decisions(trainer, **columns)
    assert batch_of(trainer, rows, stale)["value_targets"] == pytest.approx(targets, abs=1e-5)


def test_ppo_weighs_rows_by_their_truncated_ratios_and_clips_around_the_current_policy():
    trainer = actor_critic({"name": "ppo", "gamma": 0.5, "lambda": 0.8})
    batch = batch_of(trainer, three_decisions(trainer))
    assert batch["weights"] == pytest.approx(np.array([2, 0.5, 1.5]) / 4)
    assert np.exp(batch["old_log_prob"]) == pytest.approx([0.8, 0.25, 0.6])
    # The advantages 2, 5 and 5 have the weighted mean (4 + 2.5 + 7.5) / 4 = 3.5.
    assert batch["advantages"] / batch["advantages"][1] == pytest.approx([-1, 1, 1], abs=1e-5)
    assert trainer.statistics()["kl"] == pytest.approx(0, abs=1e-10)


def test_fresh_rows_weigh_alike_and_keep_the_runner_s_probabilities():
    trainer = actor_critic({"name": "ppo"})
    batch = batch_of(trainer, three_decisions(trainer), stale=False)
    assert batch["weights"] == pytest.approx([1 / 3] * 3)
    assert np.exp(batch["old_log_prob"]) == pytest.approx([0.2, 0.5, 0.4])


def test_without_a_critic_later_rewards_are_importance_sampled():
    """G1 = 2 + 0.5 * 1.5 * 13 = 11.75;  G0 = 1 + 0.5 * 0.5 * 11.75"""
    trainer = actor_critic({"name": "reinforce", "baseline": False, "gamma": 0.5})
    assert batch_of(trainer, three_decisions(trainer))["value_targets"] == pytest.approx([3.9375, 11.75, 13])


def test_a_team_s_ratio_is_the_product_over_the_members_who_act():
    """Each has pi = 0.2. The ratios are 2 * 0.5 * 1.5 = 1.5, and without the last member 0.4 * 1.25 = 0.5."""
    trainer = linear_trainer({"name": "mappo", "gamma": 0.5}, "spread")
    copy_inputs(trainer.network.actor.layer)
    behaviour = [[0.1, 0.4, 0.2 / 1.5], [0.5, 0.16, 0.001]]
    rows = chain(trainer, np.zeros(6), behaviour, [1, 10], seat=[[0, 1, 2], [0, 1, ABSENT]])
    # G0 = 1 + 0.5 (2 + 0.5 * (10 - 2))
    assert trainer.lambda_returns(trainer.corrected(rows), np.float32([0, 2]), 1.0) == pytest.approx([4, 10])
    batch = batch_of(trainer, rows)
    assert batch["weights"] == pytest.approx([0.75, 0.25])
    assert batch["member_weights"] == pytest.approx(np.array([[0.3, 0.3, 0.3], [0.1, 0.1, 0]]))


class Own(GradientAlgorithm):
    """It knows nothing of staleness."""

    def build_network(self, spec):
        return ActorCritic(spec)

    def add_columns(self, trainer, transitions):
        values = trainer.predict(trainer.network.state_values, transitions)
        return {"returns": trainer.lambda_returns(transitions, values, 0.8)}

    def loss(self, network, batch, outputs):
        return -(batch.returns * outputs["log_prob"]) @ batch.weights


def test_the_user_s_algorithm_gets_the_corrected_returns_and_weights():
    trainer = actor_critic({"name": f"{__name__}:Own", "gamma": 0.5})
    batch = batch_of(trainer, three_decisions(trainer))
    assert batch["returns"] == pytest.approx([4, 9, 13])
    assert batch["weights"] == pytest.approx([0.5, 0.125, 0.375])


def q_lambda(env="CartPole-v1", **settings):
    fixed = {"name": "dqn", "lambda": 0.8, "gamma": 0.5, "dueling": False, "support": [-100, 100]}
    trainer = linear_trainer(fixed | settings, env)
    head = trainer.network.head
    copy_inputs(head.layer)
    head.layer.weight.detach().div_(head.radius)
    return trainer


@pytest.mark.parametrize(
    ("q", "sign", "kept", "targets"),
    [
        # G1 = 2 + 0.5 (8 + 0.8 (13 - 8)) = 8;  G0 = 1 + 0.5 (4 + 0.8 (8 - 4)) = 4.6
        ([[2, 0], [4, 1], [8, 3]], 1, 0, [4.6, 8, 13]),
        # The runner explored, and the second action is not the best, so the trace ends:  G0 = 1 + 0.5 * 6
        ([[2, 0], [4, 6], [8, 3]], 1, 0, [4, 8, 13]),
        # It was the runner's best, so the trace goes on as Peng's:  G0 = 1 + 0.5 (6 + 0.8 (8 - 6))
        ([[2, 0], [4, 6], [8, 3]], 1, 1, [4.8, 8, 13]),
        # Negamax:  G1 = 2 - 0.5 (8 + 0.8 (13 - 8)) = -4;  G0 = 1 - 0.5 (4 + 0.8 (-4 - 4)) = 2.2
        ([[2, 0], [4, 1], [8, 3]], -1, 0, [2.2, -4, 13]),
    ],
)
def test_retrace_takes_values_and_the_greedy_action_from_the_current_network(q, sign, kept, targets):
    trainer = q_lambda()
    rows = chain(trainer, q, [0.9, 0.1, 0.9], [1, 2, 13], sign=sign, extras=[77, 77, kept, 77, 77])
    batch = batch_of(trainer, rows)
    assert batch["lambda_targets"] == pytest.approx(targets, abs=1e-4)
    assert batch["weights"] == pytest.approx([1 / 3] * 3)


def test_retrace_of_a_soft_policy():
    """Q = log(1, 3) at T = 1 gives V = log 4 and pi = 1/4. With mu = 1/2, the trace is 0.8 * 0.5."""
    trainer = q_lambda(temperature=1.0)
    rows = chain(trainer, np.log([[1, 1], [1, 3]]), [0.5, 0.5], [1, 10])
    expected = 1 + 0.5 * (np.log(4) + 0.4 * (10 - np.log(1)))
    assert batch_of(trainer, rows)["lambda_targets"] == pytest.approx([expected, 10], abs=1e-4)


def test_the_rest_of_a_soft_policy_s_trace_goes_on_with_the_runner_s_entropy_bonus():
    """As above, but the runner did not explore. Half has the bonus -log 1/4, and half -log 1/2."""
    trainer = q_lambda(temperature=1.0)
    rows = chain(trainer, np.log([[1, 1], [1, 3]]), [0.5, 0.5], [1, 10], extras=[7 + np.log(2), 7, 1, 7, 1])
    expected = 1 + 0.5 * (0.2 * np.log(4) + 0.8 * (10 + (np.log(4) + np.log(2)) / 2))
    assert batch_of(trainer, rows)["lambda_targets"] == pytest.approx([expected, 10], abs=1e-4)


@pytest.mark.parametrize(
    ("third", "seat", "target"),
    [
        ([3, 0], 2, 1 + 0.5 * (6 + 0.8 * (10 - 6))),
        ([3, 5], 2, 1 + 0.5 * 8),
        ([3, 5], ABSENT, 1 + 0.5 * (3 + 0.8 * (10 - 3))),
    ],
)
def test_a_team_s_trace_ends_where_any_member_explored_and_would_now_act_otherwise(third, seat, target):
    trainer = q_lambda("spread", name="vdn")
    q = [[[1, 0]] * 3, [[1, 0], [2, 0], third]]
    rows = chain(trainer, q, np.full(6, 0.9), [1, 10], seat=[[0, 1, 2], [0, 1, seat]])
    assert batch_of(trainer, rows)["lambda_targets"] == pytest.approx([target, 10], abs=1e-4)


@pytest.mark.parametrize(
    ("n_step", "stale", "target"),
    [
        # The second action has pi = 0.05 and mu = 0.2, so c = 0.25. There V = 0.05 * (4 + 16) + 0.8 * 16.
        (2, True, 1 + 0.5 * (0.75 * 13.8 + 0.25 * 10)),
        (None, True, 1 + 0.5 * (0.75 * 13.8 + 0.25 * 10)),
        (2, False, 1 + 0.5 * 10),
    ],
)
def test_a_table_s_return_goes_on_through_a_stale_action_by_its_ratio(n_step, stale, target):
    algorithm = {"name": "sarsa", "n_step": n_step, "gamma": 0.5, "lr": 1.0, "epsilon": 0.2}
    (network,) = plan_of(algorithm, "gridworld").networks().values()
    trainer = build_trainer(network, 0)
    network.q[1] = torch.tensor([4, 16, 0, 0])
    trainer.observe(chain(trainer, [0, 1], [0.5, 0.2], [1, 10]), 2, stale)
    assert network.q[:2, 0].tolist() == pytest.approx([target, 10])


@pytest.mark.parametrize(
    ("softmax", "expected"), [(0.0, [0.05, 0.45, 0.45, 0.05]), (1.0, [0.15, 0.35, 0.35, 0.15])]
)
def test_a_table_records_the_probability_with_which_it_explored(softmax, expected):
    plan = plan_of({"name": "monte-carlo", "epsilon": 0.2, "softmax": softmax, "batch": 64}, "gridworld")
    ((name, network),) = plan.networks().items()
    network.q[:] = torch.tensor([1, 3, 3, 1]).log()
    rows = TrainingSampler(plan, {name: network}, 0).sample().transitions[name]
    acted = rows.next >= END
    assert np.exp(rows.log_prob[acted, 0]) == pytest.approx(np.take(expected, rows.action[acted, 0, 0]))


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ({"name": "ppo", "sequence": 4}, {"model": {"hidden": [8], "memory": "gru"}}),
        ({"name": "ppo"}, {"env": "Pendulum-v1"}),
        (
            {"name": "c51", "lambda": 0.5, "epsilon": 0.5},
            {"env": "tic-tac-toe", "self_play": {"negamax": True}},
        ),
        ({"name": "soft-q", "lambda": 0.5, "temperature": 0.1, "epsilon": 0.5}, {}),
        ({"name": "qmix", "lambda": 0.5, "epsilon": 0.2}, {"env": "spread"}),
    ],
)
def test_a_rollout_of_the_current_weights_is_left_as_it_is(algorithm, keys):
    sizes = {"batch": 64, "compile": False}
    plan = plan_of(algorithm | sizes, **{"model": {"hidden": [8], "precision": "float32"}} | keys)
    ((name, network),) = plan.networks().items()
    rows = TrainingSampler(plan, {name: network}, 0).sample().transitions[name]
    corrected, acted = build_trainer(network, 0).corrected(rows), rows.next >= END
    for column in ("log_prob", "extras"):
        np.testing.assert_allclose(getattr(corrected, column)[acted], getattr(rows, column)[acted], atol=1e-4)
    for column in corrected.added.values():
        np.testing.assert_allclose(column, 1, atol=1e-4)
