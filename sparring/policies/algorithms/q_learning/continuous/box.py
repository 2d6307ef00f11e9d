"""Between the environment's actions and the cube [-1, 1], in which the networks work."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import UNBOUNDED, ActionLayout
from sparring.envs.spaces.open_sides import open_sides
from sparring.errors import InputError

REACH, FURTHEST = 10.0, 1e12
"""exp(Q / T) needs a finite volume, so an open side starts this far from 0, or from a bound beyond 0."""


def _radius(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.where(high > low, (high - low) / 2, 1)


def _log_stretch(low: np.ndarray, high: np.ndarray) -> float:
    return float(np.log(_radius(low, high)).sum())


class Box(nn.Module):
    """The actions that the cube stands for. Where the space is open, `widen` moves its sides out."""

    ends: Tensor
    log_stretch: Tensor | float
    """What an entropy gains from the cube to the environment's units."""

    def __init__(self, layout: ActionLayout) -> None:
        super().__init__()
        self.layout, self.open_sides = layout, open_sides(layout.low, layout.high)
        self.is_open = bool(self.open_sides.any())
        self.register_buffer("ends", torch.tensor(self._closed(self.open_sides)), persistent=self.is_open)
        self.register_load_state_dict_post_hook(Box._follow_ends)
        self._follow_ends()
        if self.is_open:  # a tape would freeze a number
            self.register_buffer("log_stretch", torch.tensor(_log_stretch(self.low, self.high)))
        else:
            self.log_stretch = _log_stretch(self.low, self.high)

    def _closed(self, is_open: np.ndarray) -> np.ndarray:
        bounds = np.stack([self.layout.low, self.layout.high])
        return np.where(is_open, np.clip(0, *bounds) + np.array([[-REACH], [REACH]]), bounds)

    def _follow_ends(self, *_: Any) -> None:
        self.low, self.high = self.ends.numpy(force=True).copy()
        self.centre, self.radius = (self.low + self.high) / 2, _radius(self.low, self.high)

    def upgrade(self, state: dict[str, Any], prefix: str) -> None:
        """Complete the weights of format 1, which trusted every finite bound."""
        if self.is_open and prefix + "ends" not in state:
            ends = self._closed(np.abs([self.layout.low, self.layout.high]) >= UNBOUNDED)
            state[prefix + "ends"] = torch.tensor(ends)
            state[prefix + "log_stretch"] = torch.tensor(_log_stretch(*ends))

    def move_to(self, low: np.ndarray, high: np.ndarray) -> None:
        self.ends.copy_(torch.tensor(np.stack([low, high])))
        self.get_buffer("log_stretch").fill_(_log_stretch(low, high))
        self._follow_ends()

    @property
    def can_widen(self) -> np.ndarray:
        """[2, dimension]: below, and above."""
        has_room = np.stack([self.low > self.layout.low, self.high < self.layout.high])
        return has_room & (self.radius < FURTHEST)

    def widen(self, sides: np.ndarray) -> None:
        """Move these sides [2, dimension] out by the present width."""
        below, above = 2 * self.radius * sides
        self.move_to(
            (self.low - below).clip(min=self.layout.low), (self.high + above).clip(max=self.layout.high)
        )

    def in_cube_of(self, other: "Box", cube: Tensor) -> Tensor:
        """The same actions, as another policy on this space holds them."""
        if not self.is_open:
            return cube
        (low, high), (other_low, other_high) = self.ends, other.ends
        width = (other_high - other_low).where(other_high > other_low, 1)
        return cube * ((high - low) / width).float() + ((low + high - other_low - other_high) / width).float()

    def from_cube(self, rows: Any, constant: Callable[[np.ndarray], Any] = np.asarray) -> Any:
        centre, radius, low, high = map(constant, (self.centre, self.radius, self.low, self.high))
        return (centre + radius * rows).clip(low, high)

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
