"""Quantile losses and risk measures. A distribution is values and their weights, each [..., points]."""

import torch
from torch import Tensor
from torch.nn import functional


def worst_share_mean(values: Tensor, weights: Tensor, share: float) -> Tensor:
    """The mean of the lowest `share` of a distribution whose points are in rising order: its CVaR."""
    room = share - (weights.cumsum(-1) - weights)
    return (values * room.clamp(min=0).minimum(weights)).sum(-1) / share


def equal_parts(values: Tensor, weights: Tensor, parts: int) -> Tensor:
    """Cut a distribution into equally likely parts, and give the mean of each, so that its mean is kept.

    values, weights: [batch, points] -> [batch, parts]
    """
    mean = (values * weights).sum(1, keepdim=True)
    offsets, order = (values - mean).sort(1)  # sums of offsets round far less than sums of values
    weights = weights.gather(1, order)
    mass, area = (functional.pad(each.cumsum(1), (1, 0)) for each in (weights, weights * offsets))
    cuts = torch.linspace(0, 1, parts + 1, device=values.device).repeat(len(values), 1)
    point = (torch.searchsorted(mass, cuts) - 1).clamp(0, values.shape[1] - 1)
    area_below = area.gather(1, point) + (cuts - mass.gather(1, point)) * offsets.gather(1, point)
    return mean + parts * area_below.diff(dim=1)


def quantile_loss(quantiles: Tensor, levels: Tensor, samples: Tensor, smoothing: float) -> Tensor:
    """The mean of u (level - [u < 0]) over pairs, for u = sample - quantile (Dabney et al. 2018).

    Its slope in u is u / `smoothing` where that lies between level - 1 and level. Holding the
    slope fixed gives the same gradient, and autograd then keeps no tensor of all pairs.
    quantiles: [batch, n], levels: [n], samples: [batch, m] -> [batch]
    """
    with torch.no_grad():
        slopes = (samples / smoothing)[:, :, None] - (quantiles / smoothing)[:, None]
        slopes = slopes.clamp_(levels - 1, levels)
        by_quantile = torch.stack([samples, torch.ones_like(samples)], 1) @ slopes
    return (by_quantile[:, 0] - quantiles * by_quantile[:, 1]).mean(1) / samples.shape[1]
