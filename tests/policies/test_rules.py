import numpy as np
import pytest
import torch
from torch import tensor

from sparring.policies.experience.transitions import CUT, END, OPEN
from sparring.policies.losses.gradients import surrogate
from sparring.policies.losses.returns import lambda_distributions, lambda_returns
from sparring.policies.losses.softmax import log_softmax, softmax
from sparring.policies.losses.values import dueling, project, soft_policy
from sparring.policies.networks.heads import CategoricalHead
from sparring.policies.settings import scheduled

Q, LEGAL = tensor([[1.0, 0.0, 9.0]]), tensor([[True, True, False]])
ATOMS = torch.linspace(-5, 5, 11)


def test_the_soft_policy_and_value_ignore_an_illegal_action():
    policy, bonus = soft_policy(Q, LEGAL, 0.5)
    assert policy[0].tolist() == pytest.approx([0.881, 0.119, 0], abs=1e-3)
    assert policy[0, 2] == 0
    assert ((policy * Q).sum() + bonus).item() == pytest.approx(1.063, abs=1e-3)


def test_temperature_zero_is_the_best_legal_action():
    policy, bonus = soft_policy(Q, LEGAL, 0)
    assert (policy.tolist(), bonus.tolist()) == ([[1, 0, 0]], [0])


def test_the_dueling_mean_is_over_legal_actions():
    assert dueling(tensor([[[2.0]]]), Q[..., None], LEGAL)[0, :2, 0].tolist() == [2.5, 1.5]


def test_dueling_keeps_each_atom_apart():
    advantages = tensor([[[1.0, 5.0], [3.0, 5.0]]])
    assert dueling(tensor([[[0.0, 7.0]]]), advantages, None).tolist() == [[[-1, 7], [1, 7]]]


@pytest.mark.parametrize(
    ("value", "mass"), [(2, {2: 1}), (2.25, {2: 0.75, 3: 0.25}), (5, {5: 1}), (-9, {-5: 1})]
)
def test_projection(value, mass):
    projected = project(tensor([[float(value)]]), tensor([[1.0]]), ATOMS)
    assert projected[0].tolist() == pytest.approx([mass.get(atom, 0) for atom in range(-5, 6)])


def test_softmax_of_many_short_rows_is_torchs():
    logits = torch.randn(200, 7, 11, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(softmax(logits), logits.softmax(-1))
    torch.testing.assert_close(log_softmax(logits), logits.log_softmax(-1))


def test_the_clip_takes_the_worse_of_the_two():
    log_ratio, advantage = tensor([2.0, 2.0, 0.5, 0.5]).log(), tensor([1.0, -1.0, 1.0, -1.0])
    assert surrogate(log_ratio, advantage, 0.2).tolist() == pytest.approx([1.2, -2, 0.5, -0.8])
    assert surrogate(log_ratio, advantage, None).tolist() == pytest.approx([2, -2, 0.5, -0.5])


def returns_of(next_row, trace, gap=0.0, discount=0.5):
    """Two rewards of 1 on the way from a value of 0 to one of 4, then 8."""
    reward, value = np.float32([1, 1, 0]), np.float32([0, 4, 8])
    each = [np.full(3, number, np.float32) for number in (discount, gap, trace)]
    return lambda_returns(np.array(next_row), reward, each[0], value, *each[1:])[:2].tolist()


@pytest.mark.parametrize("edge", [CUT, OPEN])
def test_lambda_returns_bootstrap_where_the_outcome_is_unknown(edge):
    assert returns_of([1, 2, edge], trace=1) == [3.5, 5]
    assert returns_of([1, 2, edge], trace=0) == [3, 5]
    assert returns_of([1, 2, edge], trace=0.5) == [3.25, 5]


def test_lambda_returns_stop_at_the_end_add_the_gap_and_change_sign():
    assert returns_of([1, END, OPEN], trace=1) == [1.5, 1]
    assert returns_of([1, END, OPEN], trace=1, gap=2) == [2.5, 1]
    assert returns_of([1, END, OPEN], trace=1, discount=-1) == [0, 1]


def test_a_lambda_distribution_is_the_whole_mixture():
    values, weights = tensor([[0.0, 0.0], [-2.0, 4.0]]), tensor([[0.5, 0.5], [0.5, 0.5]])
    reward, discount, gap = tensor([0.0, 1.0]), tensor([-1.0, -1.0]), tensor([0.0, 2.0])
    head = CategoricalHead(features=1, actions=1, atoms=11)
    head.move_range(0, 5, keep_predictions=False)
    values, weights = head.distribution(head.target(values, weights))
    mixed = lambda_distributions(
        np.array([1, END]), reward, discount, values, weights, gap, np.float32([1, 0.6]), head
    )
    mass = {2: 0.2, -4: 0.2, -3: 0.6}
    assert mixed[0].tolist() == pytest.approx([mass.get(atom, 0) for atom in range(-5, 6)], abs=1e-6)


def test_schedules():
    assert scheduled(0.1, 0.7) == 0.1
    assert scheduled([1.0, 0.0], 0.25) == 0.75
    assert scheduled([(0.0, 1.0), (0.1, 0.5)], 0.05) == 0.75
    assert scheduled([(0.0, 1.0), (0.1, 0.5)], 0.9) == 0.5
