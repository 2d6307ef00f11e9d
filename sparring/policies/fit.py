"""Which algorithms can learn which actions."""

import math
from collections.abc import Callable
from typing import Any

from sparring.envs.spaces import ActionLayout, Space
from sparring.errors import InputError
from sparring.policies.settings import (
    PRESETS,
    BanditSettings,
    QSettings,
    Settings,
    SoftSettings,
    TableSettings,
    by_family,
)

MOST_JOINT_ACTIONS = 2**16


def _few_discrete_actions(settings: Settings, layout: ActionLayout) -> str | None:
    if not layout.discrete:
        return "discrete actions"
    if math.prod(layout.choices) > MOST_JOINT_ACTIONS:
        return f"at most {MOST_JOINT_ACTIONS:,} distinct actions"
    return None


def _actions_of_one_kind(settings: SoftSettings, layout: ActionLayout) -> str | None:
    if not layout.choices:
        return None
    if settings.sampler == "gaussian":
        return "continuous actions"
    return (
        _few_discrete_actions(settings, layout)
        if layout.discrete
        else "actions that are all discrete or all continuous"
    )


NEEDS: dict[type[Settings], Callable[[Any, ActionLayout], str | None]] = {
    Settings: lambda settings, layout: None,
    QSettings: _few_discrete_actions,
    TableSettings: _few_discrete_actions,
    BanditSettings: _few_discrete_actions,
    SoftSettings: _actions_of_one_kind,
}
"""By family: what it needs and these actions lack, if anything."""


def _unmet_need(settings: Settings, action: Space) -> str | None:
    return by_family(NEEDS, settings)(settings, ActionLayout(action))


def fitting(action: Space) -> list[str]:
    return [name for name, preset in PRESETS.items() if not _unmet_need(preset, action)]


def require_fit(settings: Settings, agent: str, action: Space) -> None:
    if need := _unmet_need(settings, action):
        raise InputError(
            f'{settings.name} needs {need}, but agent "{agent}" has {action}. '
            f"These fit: {', '.join(fitting(action))}."
        )
