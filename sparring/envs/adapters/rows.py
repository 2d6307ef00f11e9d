"""Gymnasium's spaces as plain data, and quick ways between their values and rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from sparring.envs.protocol import MASK_KEY, Group
from sparring.envs.spaces import ActionLayout, ObservationLayout, Space
from sparring.errors import InputError

MaskSource = Literal["observation", "info"]

UNEXPECTED_MASK = (
    f'its info holds an "{MASK_KEY}", which it did not in the first steps. '
    f'Report the mask from reset on, or put "{MASK_KEY}": "info" in the environment\'s metadata'
)


def describe_space(space: Any, what: str) -> Space:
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
            return Space.dict_of({key: describe_space(part, what) for key, part in space.items()})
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


def find_mask(observation: Any, info: Any) -> tuple[MaskSource, Any] | None:
    sources: dict[MaskSource, Any] = {"observation": observation, "info": info}
    for source, holder in sources.items():
        if isinstance(holder, Mapping) and holder.get(MASK_KEY) is not None:
            return source, holder[MASK_KEY]
    return None


class GroupCodec:
    """Translates for the seats of one group. A value that does not fit is a ValueError or TypeError."""

    def __init__(self, group: Group) -> None:
        self.observations, self.actions = ObservationLayout(group.observation), ActionLayout(group.action)
        self._mask_source = group.mask
        self._could_be_masked = self.actions.mask_width > 0

    def write(self, observation: Any, info: Any, row: np.ndarray, mask: np.ndarray) -> None:
        if observation is None:
            raise ValueError("it must act, but has no observation")
        self.observations.write(observation, row)
        if self._mask_source:
            given = (observation if self._mask_source == "observation" else info or {}).get(MASK_KEY)
            if type(given) is np.ndarray and given.shape == mask.shape and given.dtype != object:
                mask[:] = given
            else:
                found = find_mask(observation, info)
                mask[:] = self.actions.pack_mask(found[1]) if found else True
        elif info and self._could_be_masked and info.get(MASK_KEY) is not None:
            raise ValueError(UNEXPECTED_MASK)

    def unpack(self, rows: np.ndarray) -> np.ndarray:
        """Rows [..., width] as a new array of actions [..., *shape], for a space that is not nested."""
        layout, space = self.actions, self.actions.space
        values = rows.clip(layout.low, layout.high) if space.kind == "Box" else rows + layout.low
        if space.kind == "Box" and np.dtype(space.dtype).kind != "f":
            values = values.round()
        return values.astype(space.dtype).reshape(*rows.shape[:-1], *space.shape)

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
