"""Builds an EnvSpec from the agents' declared spaces and the observations seen while probing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sparring.envs.adapters.copy import Agent, ApiViolation
from sparring.envs.adapters.declarations import apply_declarations, declarations
from sparring.envs.adapters.masks import MaskAttribute, MaskGetter, MaskReader, looks_for_masks
from sparring.envs.adapters.rows import describe_space
from sparring.envs.masks import OTHER_KEYS, Found
from sparring.envs.protocol import MASK_KEY, EnvSpec, Group, MaskSource
from sparring.envs.spaces import UNBOUNDED, ActionLayout, Space
from sparring.envs.spaces.observations import exact_for
from sparring.errors import InputError


class GroupProbe:
    """What probing has shown about the agents that share an observation space and an action space."""

    def __init__(self, observation: Space, action: Space) -> None:
        self.observation, self.actions = observation, ActionLayout(action)
        self.readers: dict[int, MaskReader] = {}
        """By seat."""
        self.mask: MaskSource | None = None
        self.mask_by_key = False
        self.mask_in_space = MASK_KEY in observation.keys
        if self.mask_in_space and self.actions.mask_width:
            self.mask = "observation"
        self.mask_outside_space = False
        self._unused_masks: dict[str, None] = {}
        self._unused_keys: dict[str, None] = {}

    @property
    def settled(self) -> bool:
        return self.mask is not None or not self.actions.mask_width

    def observe(self, seat: int, observation: Any, info: Any, get_mask: MaskGetter | None) -> Found | None:
        reader = self.readers[seat]
        found = reader.find(observation, info, get_mask)
        if found:
            self.mask_by_key |= _holds_a_dict(found[1])
            if not self.mask:
                self._adopt(found, observation)
        elif not self.mask:
            self.look_for_unused_masks({"observation": observation, "info": info})
        # Many environments declare float32, and return float64 or Python's numbers.
        self.observation = exact_for(self.observation, observation)
        self._unused_keys |= dict.fromkeys(_keys_outside(self.observation, observation, "observation"))
        return found

    def look_for_unused_masks(self, holders: Mapping[str, Any]) -> None:
        self._unused_masks |= dict.fromkeys(next(iter(self.readers.values())).unused(holders))

    def look_for_unused_attributes(self, env: Any) -> None:
        if not self.mask:
            self._unused_masks |= dict.fromkeys(next(iter(self.readers.values())).unused_attributes(env))

    def _adopt(self, found: Found, observation: Any) -> None:
        self.mask = found[0]
        self.mask_outside_space = self.mask == "observation" and MASK_KEY in observation
        if self.mask_outside_space and self.observation.kind != "Dict" and len(observation) == 2:
            # As in PettingZoo's tutorial, the space describes only what lies beside the mask.
            self.observation = Space.dict_of(
                {key: self.observation for key in observation if key != MASK_KEY}
            )

    def build_group(self, declared: Mapping[str, Any]) -> Group:
        """Tells the mask readers where masks come from, and warns of what is not used."""
        space, mask = self.observation, self.mask
        if mask and self.mask_in_space and len(space.keys) > 1:
            space = Space.dict_of(
                {k: part for k, part in zip(space.keys, space.parts, strict=True) if k != MASK_KEY}
            )
        if not mask and self.actions.mask_width and (promised := declared.get(MASK_KEY)):
            mask = "observation" if promised == "observation" and space.kind == "Dict" else "info"
        for reader in self.readers.values():
            reader.source = mask
        if not self.mask:
            reader.warn_of(self._unused_masks)
        if unseen := [place for place in self._unused_keys if place not in self._unused_masks]:
            problem = f"The policy does not see {', '.join(unseen)}, which the observation space lacks."
            ApiViolation(problem, "Add it to the space, or move it to the info.").warn()
        return Group(tuple(self.readers), space, self.actions.space, mask, self.mask_by_key)


def _holds_a_dict(mask: Any) -> bool:
    return isinstance(mask, Mapping) or (isinstance(mask, tuple) and any(map(_holds_a_dict, mask)))


def _keys_outside(space: Space, value: Any, path: str) -> Iterator[str]:
    parts = dict(enumerate(value)) if isinstance(value, tuple | list) else value
    known = dict(zip(space.keys, space.parts, strict=True))
    for key, part in parts.items() if space.nested and isinstance(parts, Mapping) else ():
        if key in known:
            yield from _keys_outside(known[key], part, f"{path}[{key!r}]")
        elif key not in (MASK_KEY, *OTHER_KEYS):
            yield f"{path}[{key!r}]"


class SpecBuilder:
    """Holds a GroupProbe for each seat, shared by the seats that have equal spaces."""

    def __init__(
        self, env: Any, spaces: Mapping[Agent, tuple[Any, Any]], attribute: MaskAttribute | None
    ) -> None:
        self._declared, self._names = declarations(env), tuple(map(str, spaces))
        self.by_seat: list[GroupProbe] = []
        self.readers: list[MaskReader] = []
        by_spaces: dict[tuple[Space, Space], GroupProbe] = {}
        for seat, (agent, own) in enumerate(spaces.items()):
            observation, action = _describe_spaces(*own, agent)
            pair = observation.in_row_order(), action.in_row_order()
            if pair not in by_spaces:
                by_spaces[pair] = GroupProbe(*pair)
                _check_precision(action)
            reader = MaskReader(ActionLayout(pair[1], action), attribute, looks_for_masks(env))
            by_spaces[pair].readers[seat] = reader
            self.by_seat.append(by_spaces[pair])
            self.readers.append(reader)

    def spec(self, state: Space | None = None) -> EnvSpec:
        groups = tuple(group_probe.build_group(self._declared) for group_probe in dict.fromkeys(self.by_seat))
        own = tuple(reader.layout.own for reader in self.readers)
        has_parts = any(len(space.leaves) > 1 for space in own)
        spec = EnvSpec(self._names, groups, state, own_actions=own if has_parts else ())
        return apply_declarations(spec, self._declared)


def _describe_spaces(observation: Any, action: Any, agent: Agent) -> tuple[Space, Space]:
    spaces = (
        describe_space(observation, f'observation space of agent "{agent}"'),
        describe_space(action, f'action space of agent "{agent}"'),
    )
    if not all(space.size for space in spaces):
        raise InputError(
            f'Agent "{agent}" has an empty space. Where there is nothing to see, use Discrete(1).'
        )
    return spaces


def _check_precision(action: Space) -> None:
    """A policy chooses a Box's numbers as float32."""
    for _, leaf in action.leaves:
        if leaf.kind != "Box" or leaf.dtype in ("float16", "float32"):
            continue
        low, high = (bound[np.abs(leaf.bounds).max(0) < UNBOUNDED] for bound in leaf.bounds)
        gaps = np.spacing(np.maximum(-low, high).astype(np.float32)) / 2
        finest = (high - low) / 10_000 if np.dtype(leaf.dtype).kind == "f" else 1
        if ((gaps > finest) & (high > low)).any():
            problem = f"Actions in {leaf} are chosen as float32, in steps of up to {2 * gaps.max():g}."
            ApiViolation(problem, "Use a Box around 0 with smaller bounds, and scale it in step.").warn()
