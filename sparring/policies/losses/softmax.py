"""Softmax over the last axis, with illegal entries left out."""

from collections.abc import Callable

import torch
from torch import Tensor

IMPOSSIBLE = -1e30
"""The logit of an illegal action. It is finite, so that a zero probability times it is zero."""


def only_legal(scores: Tensor, legal: Tensor | None) -> Tensor:
    return scores if legal is None else torch.where(legal, scores, IMPOSSIBLE)


def softmax(logits: Tensor) -> Tensor:
    return _over_last_axis(torch.softmax, logits)


def log_softmax(logits: Tensor) -> Tensor:
    return _over_last_axis(torch.log_softmax, logits)


def _over_last_axis(function: Callable[[Tensor, int], Tensor], logits: Tensor) -> Tensor:
    # torch vectorises along the last axis: when that is short, it is up to ten times as fast first.
    if logits.shape[-1] < 16 and logits.numel() > 512:
        return function(logits.movedim(-1, 0), 0).movedim(0, -1)
    return function(logits, -1)
