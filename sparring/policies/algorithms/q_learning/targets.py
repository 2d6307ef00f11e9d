"""The targets of Q-learning from replay."""

from typing import NamedTuple

import torch
from torch import Tensor

from sparring.policies.experience import Batch


class Bootstrap(NamedTuple):
    """What a decision is worth under a policy, its entropy bonus included."""

    value: Tensor  # [decision]
    values: Tensor  # [decision, points]
    weights: Tensor  # [decision, points]


class NStepTrace(NamedTuple):
    """Of the actions taken in later rows, for a return that goes on through them."""

    q: Tensor
    is_likely: Tensor


def n_step_returns(bootstrap: Bootstrap, trace: NStepTrace | None, batch: Batch) -> tuple[Tensor, Tensor]:
    """The distribution of each n-step return.

    A return stops short of an action that the policy would now seldom take (Watkins 1989), and
    each action on the way adds its entropy bonus V - Q(a). So n changes how soon the values
    are learned, and not what they are.
    """
    value, values, weights = bootstrap
    linked, rewards, reached, discounts = batch.linked, batch.rewards, batch.reached, batch.discounts
    if trace is None:
        total, last, discount = rewards[0], reached[0], discounts[0]
    else:
        passed = reached[:-1]
        goes_on = (linked[1:] & trace.is_likely[passed]).cumprod(0)
        total = rewards[0] + (goes_on * (rewards[1:] + discounts[:-1] * (value - trace.q)[passed])).sum(0)
        last, discount = (each.gather(0, goes_on.sum(0, keepdim=True))[0] for each in (reached, discounts))
    if len(values) > len(total):
        values, weights = values[last], weights[last]
    return torch.addcmul(total[:, None], discount[:, None], values), weights


def reach(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """For each distribution [row, points], two deviations to either side of its mean, or its ends."""
    mean = (values * weights).sum(1)
    if values.shape[1] == 1:
        return mean, mean
    spread = 2 * ((values - mean[:, None]).square() * weights).sum(1).sqrt()
    return (mean - spread).maximum(values.amin(1)), (mean + spread).minimum(values.amax(1))


def note_reach(batch: Batch, values: Tensor, weights: Tensor, is_padded: bool) -> None:
    """Log the targets' mean, and tell the trainer how far they reach."""
    low, high = reach(values, weights)
    batch.log(value=(low + high) / 2 @ batch.weights)
    if is_padded:
        low, high = low.where(batch.weights > 0, torch.inf), high.where(batch.weights > 0, -torch.inf)
    batch.feedback["reach"] = torch.stack([low.min(), high.max()])
