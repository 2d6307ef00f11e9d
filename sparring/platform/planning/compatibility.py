"""Which algorithms can learn in which spaces."""

from sparring.envs.spaces import ActionLayout, Space
from sparring.errors import InputError
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.presets import PRESETS


def fitting(observation: Space, action: Space, searchable: bool = False) -> list[str]:
    actions = ActionLayout(action)
    return [
        name
        for name, preset in PRESETS.items()
        if not preset.unmet_need(actions)
        and preset.can_observe(observation, actions)
        and (searchable or not preset.searches)
    ]


def require_fit(algorithm: Algorithm, agent: str, observation: Space, action: Space) -> None:
    if need := algorithm.unmet_need(ActionLayout(action)):
        raise InputError(
            f'{algorithm.name} needs {need}, but agent "{agent}" has {action}. '
            f"These fit: {', '.join(fitting(observation, action))}."
        )
