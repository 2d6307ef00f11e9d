"""Uniformly random legal actions, as rows."""

import numpy as np

from sparring.envs.protocol import BatchedEnv
from sparring.envs.spaces import ActionLayout
from sparring.envs.spaces.open_sides import open_sides


def random_rows(layout: ActionLayout, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """mask: [..., options], or [..., 0] if all are legal -> [..., action width]"""
    lead = mask.shape[:-1]
    rows = layout.empty(*lead)
    if not layout.discrete:
        # An open side of a Box is closed two units from the other, or at -1 and 1.
        below, above = open_sides(layout.low, layout.high)
        low = np.where(below, np.minimum(layout.high, 1) - 2, layout.low)
        high = np.where(above, np.maximum(low, -1) + 2, layout.high)
        rows[...] = rng.uniform(low, high, rows.shape)
    scores = rng.random((*lead, layout.mask_width))
    if mask.shape[-1]:
        scores += mask
    start = 0
    for column, options in zip(np.flatnonzero(layout.is_choice), layout.choices, strict=True):
        rows[..., column] = scores[..., start : start + options].argmax(-1)
        start += options
    return rows


class RandomPlayer:
    """Plays every seat of a batch."""

    def __init__(self, env: BatchedEnv, seed: int = 0) -> None:
        self._env, self._rng = env, np.random.default_rng(seed)
        self._layouts = [ActionLayout(group.action) for group in env.spec.groups]

    def actions(self) -> list[np.ndarray]:
        pairs = zip(self._layouts, self._env.mask, strict=True)
        return [random_rows(layout, mask, self._rng) for layout, mask in pairs]
