"""Soft policies, dueling and the categorical projection. `legal` is None where every action is."""

import torch
from torch import Tensor

from sparring.policies.losses.softmax import log_softmax, only_legal


def soft_policy(q: Tensor, legal: Tensor | None, temperature: float) -> tuple[Tensor, Tensor]:
    """pi = softmax(Q / T) over legal actions, and the bonus T H(pi) (Haarnoja et al. 2017).

    The soft value T log sum exp(Q / T) is E_pi[Q] + bonus. At T = 0, pi is greedy.
    q, legal: [batch, actions] -> [batch, actions], [batch]
    """
    if temperature == 0:
        best = only_legal(q, legal).argmax(-1, keepdim=True)
        return torch.zeros_like(q).scatter(-1, best, 1.0), q.new_zeros(len(q))
    log_policy = log_softmax(only_legal(q / temperature, legal))
    policy = log_policy.exp()
    return policy, -temperature * (policy * log_policy).sum(-1)


def dueling(value: Tensor, advantages: Tensor, legal: Tensor | None) -> Tensor:
    """V + A - the mean of A over legal actions, for each atom apart (Wang et al. 2016).

    value: [batch, 1, atoms], advantages: [batch, actions, atoms] -> [batch, actions, atoms]
    """
    if legal is None:
        return value + advantages - advantages.mean(1, keepdim=True)
    share = legal / legal.sum(1, keepdim=True)
    return value + advantages - (advantages * share[..., None]).sum(1, keepdim=True)


def project(values: Tensor, weights: Tensor, atoms: Tensor) -> Tensor:
    """Split each weight between the two evenly spaced atoms around its value (Bellemare et al. 2017).

    values, weights: [batch, points], atoms: [atoms] -> [batch, atoms]
    """
    last = len(atoms) - 1
    position = ((values - atoms[0]) * (last / (atoms[-1] - atoms[0]))).clamp(0, last)
    below = position.long().clamp(0, last - 1)
    upper_share = weights * (position - below)
    empty = weights.new_zeros(len(weights), len(atoms))
    return empty.scatter_add(1, below, weights - upper_share).scatter_add(1, below + 1, upper_share)
