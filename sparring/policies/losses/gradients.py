"""Policy-gradient objectives."""

import torch
from torch import Tensor


def surrogate(log_ratio: Tensor, advantage: Tensor, clip: float | None) -> Tensor:
    """min(r A, clip(r) A), for the ratio r of new to old probability (Schulman et al. 2017).

    Without a clip its gradient at r = 1 is the plain policy gradient, A grad log pi.
    """
    ratio = log_ratio.clamp(max=10).exp()
    if clip is None:
        return ratio * advantage
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
