"""The names under which an observation or an info holds an action mask."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs.protocol import MASK_KEY, MaskSource
from sparring.envs.spaces import ActionLayout

_LEGAL = ("legal", "valid", "avail", "available", "allowed")
OTHER_KEYS = (
    "action_masks",
    "actions_mask",
    *(f"{legal}_{what}" for legal in _LEGAL for what in ("actions", "moves")),
    *(f"{legal}_{what}_mask" for legal in _LEGAL for what in ("action", "actions", "move", "moves")),
)
"""What these hold is a mask only if it fits the actions, since they also serve for lists and counts."""

Found = tuple[MaskSource, Any]


def find_mask(layout: ActionLayout, observation: Any, info: Any, other_keys: bool = True) -> Found | None:
    sources: tuple[Found, ...] = (("observation", observation), ("info", info))
    holders = [(source, holder) for source, holder in sources if isinstance(holder, Mapping)]
    for source, holder in holders:
        if holder.get(MASK_KEY) is not None:
            return source, holder[MASK_KEY]
    for source, holder in holders if other_keys else ():
        for key in holder:
            if key in OTHER_KEYS and is_mask(layout, key, holder[key]):
                return source, holder[key]
    return None


def is_mask(layout: ActionLayout, name: str, value: Any) -> bool:
    """Whether it can be read as a mask, and as nothing else."""
    if value is None or np.isscalar(value):
        return False
    try:
        layout.pack_mask(value)
    except (TypeError, ValueError):
        return False
    # With two actions, [0, 1] could also be a list of both.
    return "mask" in name or layout.mask_width > 2 or np.asarray(value).dtype == bool
