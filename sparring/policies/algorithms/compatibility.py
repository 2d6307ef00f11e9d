"""Which algorithms can learn in which spaces."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparring.envs.spaces import ActionLayout, Space
from sparring.errors import InputError
from sparring.policies.settings import (
    PRESETS,
    Algorithm,
    Bandit,
    QLearning,
    SoftQ,
    ValueTable,
    by_family,
)

MOST_JOINT_ACTIONS = 2**16
MOST_ENTRIES = 50_000_000
"""Of one table. With the counts that go with it, that is under a GiB."""
MOST_FEATURES = 1024
FEWEST_BINS = 3
MOST_ONE_HOTS = 2**15
"""Options of all the choices that a network observes. Each costs a row of weights in every update."""


def _few_discrete_actions(settings: Algorithm, layout: ActionLayout) -> str | None:
    if not layout.discrete:
        return "discrete actions"
    if math.prod(layout.choices) > MOST_JOINT_ACTIONS:
        return f"at most {MOST_JOINT_ACTIONS:,} distinct actions"
    return None


def _actions_of_one_kind(settings: SoftQ, layout: ActionLayout) -> str | None:
    if not layout.choices:
        return None
    if settings.sampler == "gaussian":
        return "continuous actions"
    return (
        _few_discrete_actions(settings, layout)
        if layout.discrete
        else "actions that are all discrete or all continuous"
    )


NEEDS: dict[type[Algorithm], Callable[[Any, ActionLayout], str | None]] = {
    Algorithm: lambda settings, layout: None,
    QLearning: _few_discrete_actions,
    ValueTable: _few_discrete_actions,
    Bandit: _few_discrete_actions,
    SoftQ: _actions_of_one_kind,
}
"""By family: what it needs and these actions lack, if anything."""


def _unmet_need(settings: Algorithm, action: Space) -> str | None:
    return by_family(NEEDS, settings)(settings, ActionLayout(action))


def _sees_too_much(settings: Algorithm, observation: Space, action: Space) -> bool:
    """Whether even a coarse table, linear estimates or a network's first layer would pass their limits."""
    leaves = [leaf for _, leaf in observation.leaves]
    if isinstance(settings, Bandit) and observation.kind != "Discrete":
        return observation.size > MOST_FEATURES
    if not isinstance(settings, ValueTable | Bandit):
        return one_hots_in(observation) > MOST_ONE_HOTS
    return sum(map(_bits, leaves)) + np.log2(ActionLayout(action).choices).sum() > math.log2(MOST_ENTRIES)


def one_hots_in(observation: Space) -> int:
    choices = (leaf for _, leaf in observation.leaves if leaf.kind in ("Discrete", "MultiDiscrete"))
    return sum(int((leaf.bounds[1] - leaf.bounds[0] + 1).sum()) for leaf in choices)


def _bits(leaf: Space) -> float:
    """What it takes to number the fewest states that a table gives a leaf."""
    if np.dtype(leaf.dtype).kind == "f":
        return leaf.size * math.log2(FEWEST_BINS)
    low, high = leaf.bounds
    return float(np.log2(high - low + 1).sum())


def fitting(observation: Space, action: Space) -> list[str]:
    return [
        name
        for name, preset in PRESETS.items()
        if not (_unmet_need(preset, action) or _sees_too_much(preset, observation, action))
    ]


def require_fit(settings: Algorithm, agent: str, observation: Space, action: Space) -> None:
    if need := _unmet_need(settings, action):
        raise InputError(
            f'{settings.name} needs {need}, but agent "{agent}" has {action}. '
            f"These fit: {', '.join(fitting(observation, action))}."
        )
