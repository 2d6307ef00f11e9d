"""Between the environment's actions and the cube [-1, 1], in which the networks work."""

from typing import Any

import numpy as np

from sparring.envs.spaces import UNBOUNDED, ActionLayout
from sparring.errors import InputError

REACH = 10.0
"""exp(Q / T) needs a finite volume, so an open side ends this far from 0, or from a bound beyond 0."""


class Box:
    def __init__(self, layout: ActionLayout) -> None:
        self.layout = layout
        self.low = np.where(layout.low > -UNBOUNDED, layout.low, np.minimum(layout.high, 0) - REACH)
        self.high = np.where(layout.high < UNBOUNDED, layout.high, np.maximum(layout.low, 0) + REACH)
        self.centre = (self.low + self.high) / 2
        self.radius = np.where(self.high > self.low, (self.high - self.low) / 2, 1)
        self.log_stretch = float(np.log(self.radius).sum())
        """What an entropy gains from the cube to the environment's units."""

    def from_cube(self, rows: np.ndarray) -> np.ndarray:
        return (self.centre + self.radius * rows).clip(self.low, self.high).astype(np.float32)

    def to_cube(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.centre) / self.radius).astype(np.float32)

    def read(self, actions: Any) -> tuple[tuple[int, ...], np.ndarray]:
        """A user's actions: their leading axes, and their rows in the cube."""
        space = self.layout.space
        if actions is None:
            raise InputError(f"On {space}, say which actions to value: actions=[...].")
        try:
            rows = np.array([self.layout.pack(each) for each in actions] if space.nested else actions, float)
        except (TypeError, ValueError, LookupError) as error:
            raise InputError(f"`actions` must be a list of actions of {space}: {error}") from None
        if not rows.size or not np.isfinite(rows).all():
            raise InputError("`actions` must hold at least one action, and only finite numbers.")
        one = (self.layout.width,) if space.nested else space.shape
        lead = rows.shape[: max(rows.ndim - len(one), 0)]
        if (*lead, *one) != rows.shape:
            if self.layout.width > 1:
                raise InputError(
                    f"`actions` has shape {rows.shape}, which is no stack of actions of {space}."
                )
            lead = rows.shape
        return lead or (1,), self.to_cube(rows.reshape(-1, self.layout.width))
