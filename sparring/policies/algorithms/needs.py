"""What several algorithms need of the actions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sparring.envs.spaces import ActionLayout

MOST_JOINT_ACTIONS = 2**16


def few_discrete_actions(actions: ActionLayout) -> str | None:
    """The need of an algorithm that values every combination of choices, if it is not met."""
    if not actions.discrete:
        return "discrete actions"
    if math.prod(actions.choices) > MOST_JOINT_ACTIONS:
        return f"at most {MOST_JOINT_ACTIONS:,} distinct actions"
    return None
