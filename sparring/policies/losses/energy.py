"""Sampling a policy in proportion to exp(Q / T) over continuous actions (Haarnoja et al. 2017).

A point is unbounded, and its tanh is an action in [-1, 1]. Points are [batch, points, dimensions].
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

LOG_SQRT_2_PI = 0.5 * math.log(2 * math.pi)


class Kernels(NamedTuple):
    """An equal mixture of Gaussians over points, to draw one point from each."""

    centre: Tensor
    scale: Tensor

    def draw(self, noise: Tensor) -> Tensor:
        return torch.addcmul(self.centre, self.scale, noise)


def log_squash(points: Tensor) -> Tensor:
    """The log of the factor by which tanh shrinks volume: the sum of log(1 - tanh^2). -> [batch, points]"""
    return 2 * (math.log(2) - points - functional.softplus(-2 * points)).sum(-1)


def log_density(points: Tensor, kernels: Kernels) -> Tensor:
    """Of the action tanh(point), when the point comes from the mixture. -> [batch, points]"""
    centre, scale = kernels
    log_heights = -(scale.log() + LOG_SQRT_2_PI).sum(-1)
    if centre.shape[1] == 1:
        return log_heights - 0.5 * ((points - centre) / scale).square().sum(-1) - log_squash(points)
    # All squared distances as one product, which cancels too much for float32 where a kernel is narrow.
    x, centre, precision = points.double(), centre.double(), scale.double() ** -2
    coefficients = torch.cat([-0.5 * precision, centre * precision], -1)
    constants = log_heights - 0.5 * (centre.square() * precision).sum(-1)
    each = torch.baddbmm(constants[:, None], torch.cat([x.square(), x], -1), coefficients.mT).float()
    return each.logsumexp(-1) - math.log(centre.shape[1]) - log_squash(points)


def sampled_soft_policy(q: Tensor, log_proposal: Tensor, temperature: Tensor) -> tuple[Tensor, Tensor]:
    """Importance weights of actions drawn from a proposal, and the bonus T H that goes with them.

    The soft value T log mean(exp(Q / T) / proposal) is the weighted mean of Q, plus the bonus.
    With one action it is SAC's Q - T log proposal. q, log_proposal: [batch, n] -> [batch, n], [batch]
    """
    log_weights = ((q - q.amax(-1, keepdim=True)) / temperature - log_proposal).log_softmax(-1)
    weights = log_weights.exp()
    return weights, -temperature * ((weights * (log_weights + log_proposal)).sum(-1) + math.log(q.shape[-1]))


def stein_direction(points: Tensor, score: Tensor) -> Tensor:
    """The move of each point that most lowers their divergence from p, given score = grad log p.

    It is the mean over j of k(x_j, x) score_j + grad_j k(x_j, x), for a Gaussian kernel k whose
    squared width is the median squared distance over log n (Liu and Wang 2016).
    """
    count = points.shape[1]
    points = points - points.mean(1, keepdim=True)
    norms = points.square().sum(-1)
    distances = torch.baddbmm(norms[:, None] + norms[:, :, None], points, points.mT, alpha=-2).clamp(min=0)
    median = distances.flatten(1).kthvalue(count**2 // 2).values  # Inductor has no native `median`
    width = (median / math.log(count)).clamp(min=1e-8)[:, None, None]
    kernel = (-distances / width).exp()
    repulsion = 2 / width * (points * kernel.sum(-1, keepdim=True) - kernel @ points)
    return (kernel @ score + repulsion) / count


def rescue_direction(points: Tensor, log_p: Tensor, scouts: Tensor, scouts_log_p: Tensor) -> Tensor:
    """Each scout pulls its nearest point by their squared distance; less if it is less likely than they are.

    Stein's direction is local, and never brings a point back to a mode that has none.
    """
    strength = (0.5 * (scouts_log_p - log_p.mean(1, keepdim=True))).clamp(max=0).exp()
    nearest = torch.baddbmm(points.square().sum(-1)[:, None], scouts, points.mT, alpha=-2).argmin(-1)
    nearest = nearest[..., None].expand_as(scouts)
    offset = scouts.tanh() - points.gather(1, nearest).tanh()
    pull = (strength * offset.square().sum(-1).sqrt())[..., None] * offset
    return torch.zeros_like(points).scatter_add(1, nearest, pull)


def refined(points: Tensor, kernels: Kernels, weights: Tensor) -> Kernels:
    """Kernels around the points of high weight, from twice as wide as their parents to a quarter.

    Parents are chosen by the square root of their weight, so that a light mode is not lost.
    """
    count = points.shape[1]
    index = torch.arange(count, device=points.device)
    shares = weights.sqrt().cumsum(1)
    parent = torch.searchsorted(shares, (index + 0.5) / count * shares[:, -1:]).clamp(max=count - 1)
    parent = parent[..., None].expand_as(points)
    return Kernels(
        points.gather(1, parent), kernels.scale.gather(1, parent) * 2.0 ** (1 - index % 4)[:, None]
    )
