"""The rules of the soft policies on a Box, against hand-worked numbers and SciPy."""

import math

import numpy as np
import pytest
import torch
from scipy import stats
from torch import tensor

from sparring.policies.losses.energy import (
    Kernels,
    log_density,
    refined,
    rescue_direction,
    sampled_soft_policy,
    stein_direction,
)


def column(*numbers):
    return tensor(numbers)[None, :, None]


@pytest.mark.parametrize(("centres", "scales"), [([0.3], [0.5]), ([-1.0, 3.0], [0.7, 1e-3])])
def test_the_density_of_a_squashed_mixture(centres, scales):
    points = np.array([-1.0, 0.2, 3.0], np.float32)
    expected = stats.norm.pdf(points[:, None], centres, scales).mean(1) / (
        1 - np.tanh(points.astype(float)) ** 2
    )
    found = log_density(column(*points), Kernels(column(*centres), column(*scales)))
    assert found[0].tolist() == pytest.approx(np.log(expected), abs=1e-4)


def test_the_sampled_soft_value_is_the_log_of_a_mean_of_importance_weights():
    q, proposal = tensor([[1.0, 0.0]]), tensor([[0.5, 0.25]])
    weights, bonus = sampled_soft_policy(q, proposal.log(), tensor(0.5))
    assert weights[0].tolist() == pytest.approx([0.787, 0.213], abs=1e-3)
    assert ((weights * q).sum() + bonus).item() == pytest.approx(0.5 * math.log((math.e**2 / 0.5 + 4) / 2))


def test_one_draw_gives_the_bonus_of_sac():
    _, bonus = sampled_soft_policy(tensor([[1e6]]), tensor([[-3.0]]), tensor(1e-3))
    assert bonus.item() == pytest.approx(3e-3)


def test_stein_steps_carry_points_to_a_gaussian():
    points = torch.linspace(-0.1, 0.1, 50)[None, :, None]
    for _ in range(500):
        points = points + 0.1 * stein_direction(points, -(points - 2) / 0.5**2)
    assert (points.mean().item(), points.std().item()) == pytest.approx((2, 0.5), abs=0.03)


def test_only_a_likely_scout_pulls_and_only_the_nearest_point():
    points, scouts = column(-1.0, 0.0), column(math.atanh(0.5), -3.0)
    direction = rescue_direction(points, tensor([[0.0, 0.0]]), scouts, tensor([[1.0, -100.0]]))
    assert direction.flatten().tolist() == pytest.approx([0, 0.25])


def test_refined_kernels_lie_around_the_heavy_points():
    points = column(1.0, 2.0, 3.0, 4.0)
    centre, scale = refined(points, Kernels(points, torch.ones_like(points)), tensor([[0.1, 0, 0.9, 0]]))
    assert centre.flatten().tolist() == [1, 3, 3, 3]
    assert scale.flatten().tolist() == [2, 1, 0.5, 0.25]
