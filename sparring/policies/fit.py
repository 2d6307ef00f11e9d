"""Which algorithms can learn which actions."""

import math

from sparring.envs.spaces import ActionLayout, Space
from sparring.errors import InputError
from sparring.policies.settings import PRESETS, QSettings, Settings

MOST_JOINT_ACTIONS = 2**16


def _unmet_need(settings: Settings, action: Space) -> str | None:
    if isinstance(settings, QSettings):
        layout = ActionLayout(action)
        if not layout.discrete:
            return "discrete actions"
        if math.prod(layout.choices) > MOST_JOINT_ACTIONS:
            return f"at most {MOST_JOINT_ACTIONS:,} distinct actions"
    return None


def fitting(action: Space) -> list[str]:
    return [name for name, preset in PRESETS.items() if not _unmet_need(preset, action)]


def require_fit(settings: Settings, agent: str, action: Space) -> None:
    if need := _unmet_need(settings, action):
        raise InputError(
            f'{settings.name} needs {need}, but agent "{agent}" has {action}. '
            f"These fit: {', '.join(fitting(action))}."
        )
