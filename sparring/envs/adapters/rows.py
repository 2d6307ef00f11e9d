"""Gymnasium's spaces as plain data, and quick ways between their values and rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.protocol import Group
from sparring.envs.spaces import ActionLayout, ObservationLayout, Space
from sparring.errors import InputError


def describe_space(space: Any, what: str) -> Space:
    """With a Dict's keys in its own order."""
    match space:
        case spaces.Box():
            return Space.box(space.low, space.high, space.shape, space.dtype)
        case spaces.Discrete():
            return Space.discrete(int(space.n), int(space.start))
        case spaces.MultiDiscrete():
            return Space.leaf(
                "MultiDiscrete", space.start, space.start + (space.nvec - 1), space.shape, space.dtype
            )
        case spaces.MultiBinary():
            return Space.leaf("MultiBinary", 0, 1, space.shape, space.dtype)
        case spaces.Dict() | dict():
            parts = tuple(describe_space(part, what) for part in space.values())
            return Space("Dict", keys=tuple(space.keys()), parts=parts)
        case spaces.Tuple():
            return Space.tuple_of([describe_space(part, what) for part in space])
        case None:
            raise InputError(f"The {what} is not set.")
    kind = type(space)
    name = kind.__name__ if isinstance(space, spaces.Space) else f"{kind.__module__}.{kind.__name__}"
    raise InputError(
        f"The {what} holds a {name}, which Sparring cannot use. With a wrapper, turn it into "
        "Gymnasium's Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of them."
    )


class GroupCodec:
    """Translates for the seats of one group. A value that does not fit is a ValueError or TypeError."""

    def __init__(self, group: Group) -> None:
        self.observations, self.actions = ObservationLayout(group.observation), ActionLayout(group.action)

    def write(self, observation: Any, row: np.ndarray) -> None:
        if observation is None:
            raise ValueError("it must act, but has no observation")
        self.observations.write(observation, row)

    def unpack(self, rows: np.ndarray) -> np.ndarray:
        """Rows [..., width] as a new array of actions [..., *shape], for a space that is not nested."""
        layout, space = self.actions, self.actions.space
        if space.kind == "Box":
            values = space.cast(rows.clip(layout.low, layout.high))
        else:
            values = (rows + layout.low).astype(space.dtype)
        return values.reshape(*rows.shape[:-1], *space.shape)

    def table(self, rows: np.ndarray) -> Any:
        """Rows [copy, seat, width] as something that gives an action at [copy][seat]."""
        space = self.actions.space
        if space.kind == "Discrete":
            return self.unpack(rows).tolist()
        if space.nested or not space.shape:
            return [_LazyActions(self.actions, seats) for seats in rows]
        return self.unpack(rows)


class _LazyActions:
    def __init__(self, layout: ActionLayout, rows: np.ndarray) -> None:
        self._layout, self._rows = layout, rows

    def __getitem__(self, seat: int) -> Any:
        return self._layout.unpack(self._rows[seat])
