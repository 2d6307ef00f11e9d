import pytest
import torch
from torch import tensor

from sparring.policies.losses.values import dueling, project, soft_policy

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
