"""Plain data that says what a learning policy is: enough to rebuild its network anywhere."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, get_type_hints

from sparring.envs.protocol import Symmetry
from sparring.envs.spaces import ActionLayout, Space
from sparring.errors import InputError
from sparring.imports import portable
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.presets import PRESETS, algorithm_named
from sparring.policies.arguments import read_arguments, read_setting, saved_arguments, saved_setting
from sparring.policies.settings import Convolution, ModelSettings


@dataclass(frozen=True)
class PolicySpec:
    agents: tuple[str, ...]
    observation: Space
    action: Space
    masked: bool
    algorithm: Algorithm
    model: ModelSettings
    members: int = 1
    """Seats that learn as one: the size of the largest team for a central critic or a mixer."""
    state: Space | None = None
    """What a central critic or a mixer sees."""
    symmetries: tuple[Symmetry, ...] = ()
    frames: int = 1
    skills: tuple[PolicySpec, ...] = ()
    """The policies that it was composed of, or the one whose values it predicts."""
    own_actions: tuple[Space, ...] = ()
    """By agent: the action space with its keys in the environment's order, which flat masks follow.
    Without it they follow the sorted keys."""

    def actions_of(self, seat: int) -> ActionLayout:
        return ActionLayout(self.action, self.own_actions[seat] if self.own_actions else None)

    @property
    def own_classes(self) -> list[str]:
        """The user's classes that building it imports."""
        parts = self.with_skills()
        return [name for each in parts for name in (*each.model.own_classes, *each.algorithm.own_classes)]

    @property
    def known_seats(self) -> int:
        """The seats that its network tells apart."""
        return len(self.agents) if self.model.seat else 1

    def with_skills(self) -> list[PolicySpec]:
        return [self, *(each for skill in self.skills for each in skill.with_skills())]

    def to_json(self) -> dict[str, Any]:
        return {
            "agents": self.agents,
            "observation": self.observation.to_json(),
            "action": self.action.to_json(),
            "masked": self.masked,
            "settings": _saved_algorithm(self.algorithm),
            "model": asdict(replace(self.model, network_args=saved_arguments(self.model.network_args))),
            "members": self.members,
            "state": self.state and self.state.to_json(),
            "symmetries": [asdict(symmetry) for symmetry in self.symmetries],
            "frames": self.frames,
            "skills": [skill.to_json() for skill in self.skills],
            "own_actions": [space.to_json() for space in self.own_actions],
        }

    @staticmethod
    def from_json(data: dict[str, Any], trust: bool = True) -> PolicySpec:
        """Without `trust`, it refuses a policy that names any class of the user's."""
        if ":" in (name := data["settings"]["name"]) and not trust:
            raise _untrusted([name])
        if name not in PRESETS and ":" not in name:
            raise InputError(f'This policy was trained with "{name}", which needs a newer Sparring.')
        conv = [Convolution(**layer) for layer in data["model"]["conv"]]
        model: dict[str, Any] = {"board": None, **_portable(data["model"]), "conv": conv}
        model["network_args"] = read_arguments(model.get("network_args", {}))
        spec = PolicySpec(
            agents=tuple(data["agents"]),
            observation=Space.from_json(data["observation"]),
            action=Space.from_json(data["action"]),
            masked=data["masked"],
            algorithm=_read_algorithm(data["settings"]),
            model=ModelSettings(**model),
            members=data["members"],
            state=data["state"] and Space.from_json(data["state"]),
            symmetries=tuple(
                Symmetry(tuple(s["observation"]), tuple(s["action"])) for s in data["symmetries"]
            ),
            frames=data["frames"],
            skills=tuple(PolicySpec.from_json(skill, trust) for skill in data["skills"]),
            own_actions=tuple(map(Space.from_json, data.get("own_actions", ()))),
        )
        if spec.own_classes and not trust:
            raise _untrusted(spec.own_classes)
        return spec


def _saved_algorithm(algorithm: Algorithm) -> dict[str, Any]:
    if algorithm.name in PRESETS:
        return asdict(algorithm)
    return {each.name: saved_setting(getattr(algorithm, each.name)) for each in fields(algorithm)}


def _read_algorithm(settings: dict[str, Any]) -> Algorithm:
    kind = type(algorithm_named(settings["name"]))
    if settings["name"] not in PRESETS:
        types = {each.name: get_type_hints(kind)[each.name] for each in fields(kind)}
        # A setting that the class has lost since was of use only to code that is gone too.
        settings = {
            name: read_setting(saved, types[name]) for name, saved in settings.items() if name in types
        }
    return kind(**_portable(settings))


def _portable(settings: dict[str, Any]) -> dict[str, Any]:
    """A policy that plays as an opponent is sent to the runners with its classes."""
    return {key: portable(value) if isinstance(value, str) else value for key, value in settings.items()}


def _untrusted(classes: list[str]) -> InputError:
    return InputError(
        f"This policy is built from {', '.join(classes)}. To allow importing that, load it with trust=True."
    )
