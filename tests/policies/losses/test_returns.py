import numpy as np
import pytest
from torch import tensor

from sparring.policies.experience.transitions import CUT, END, OPEN
from sparring.policies.losses.returns import lambda_distributions, lambda_returns
from sparring.policies.networks.heads import CategoricalHead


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
