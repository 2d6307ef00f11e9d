"""Rules for distributions of returns, with numbers small enough to work by hand."""

import pytest
from torch import tensor

from sparring.policies.losses.quantiles import equal_parts, quantile_loss, worst_share_mean


@pytest.mark.parametrize(("share", "mean"), [(0.1, -10), (0.25, -8), (1, 1)])
def test_the_mean_of_the_worst_share(share, mean):
    found = worst_share_mean(tensor([-10.0, 0.0, 10.0]), tensor([0.2, 0.5, 0.3]), share)
    assert found.item() == pytest.approx(mean)


def test_equal_parts_keep_the_mean_and_skip_impossible_points():
    parts = equal_parts(tensor([[10.0, -99.0, 0.0]]), tensor([[0.3, 0.0, 0.7]]), 4)
    assert parts[0].tolist() == pytest.approx([0, 0, 2, 10], abs=1e-4)


def test_the_quantile_loss_and_its_gradient():
    quantiles = tensor([[1.0, 1.0]], requires_grad=True)
    loss = quantile_loss(quantiles, tensor([0.25, 0.75]), tensor([[0.0, 4.0]]), smoothing=0.01)
    loss.backward()
    assert loss.item() == pytest.approx((0.75 + 0.75 + 0.25 + 2.25) / 4)
    assert quantiles.grad[0].tolist() == pytest.approx([0.125, -0.125])
