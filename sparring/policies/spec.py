"""Plain data that says what a learning policy is: enough to rebuild its network anywhere."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from sparring.envs.protocol import Symmetry
from sparring.envs.spaces import ActionLayout, Space
from sparring.policies.settings import PRESETS, Algorithm, Convolution, ModelSettings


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
        own = [name for name in (self.model.network, getattr(self.algorithm, "head", None)) if name]
        inner = [name for skill in self.skills for name in skill.own_classes]
        return [name for name in own if ":" in name] + inner

    def to_json(self) -> dict[str, Any]:
        return {
            "agents": self.agents,
            "observation": self.observation.to_json(),
            "action": self.action.to_json(),
            "masked": self.masked,
            "settings": asdict(self.algorithm),
            "model": asdict(self.model),
            "members": self.members,
            "state": self.state and self.state.to_json(),
            "symmetries": [asdict(symmetry) for symmetry in self.symmetries],
            "frames": self.frames,
            "skills": [skill.to_json() for skill in self.skills],
            "own_actions": [space.to_json() for space in self.own_actions],
        }

    @staticmethod
    def from_json(data: dict[str, Any]) -> PolicySpec:
        family = type(PRESETS[data["settings"]["name"]])
        conv = [Convolution(**layer) for layer in data["model"]["conv"]]
        return PolicySpec(
            agents=tuple(data["agents"]),
            observation=Space.from_json(data["observation"]),
            action=Space.from_json(data["action"]),
            masked=data["masked"],
            algorithm=family(**data["settings"]),
            model=ModelSettings(**{**data["model"], "conv": conv}),
            members=data["members"],
            state=data["state"] and Space.from_json(data["state"]),
            symmetries=tuple(
                Symmetry(tuple(s["observation"]), tuple(s["action"])) for s in data["symmetries"]
            ),
            frames=data["frames"],
            skills=tuple(map(PolicySpec.from_json, data["skills"])),
            own_actions=tuple(map(Space.from_json, data.get("own_actions", ()))),
        )
