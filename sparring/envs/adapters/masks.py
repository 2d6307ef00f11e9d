"""Reading an agent's action mask from wherever its environment keeps it, and reporting one that is unused."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.envs.adapters.copy import Agent, ApiViolation, layers
from sparring.envs.adapters.declarations import declarations
from sparring.envs.masks import OTHER_KEYS, Found, find_mask, is_mask
from sparring.envs.protocol import MASK_KEY, MaskSource
from sparring.envs.spaces import ActionLayout
from sparring.introspection import signature

SB3_METHOD = "action_masks"
MaskGetter = Callable[[], Any]
"""Gives one agent's mask as the environment's own method or attribute has it now, or None."""

_NAME_OF_A_MASK = re.compile(
    r"(get|compute|current)?"
    r"((il)?legal|(in)?valid|avail(able)?|allowed|possible|masked)(agent)?(action|move)s(masks?)?"
    r"|.*(action|act|move|legal|valid)s?masks?|(get)?masks?"
)


@dataclass(frozen=True)
class MaskAttribute:
    """sb3-contrib's `action_masks()`, or an `action_mask` method or attribute, on one of the wrappers."""

    depth: int
    name: str
    takes_agent: bool = False
    certain: bool = True
    """What it gives must be a mask of the actions. Otherwise it is one only if it fits them."""

    @staticmethod
    def of(env: Any, several_agents: bool) -> MaskAttribute | None:
        """`env` must have been reset."""
        for name in (SB3_METHOD, MASK_KEY):
            for depth, layer in enumerate(layers(env)):
                if name not in dir(layer):
                    continue
                found = getattr(layer, name, None)
                parameters = signature(found).parameters.values() if callable(found) else ()
                named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
                takes_agent = several_agents and bool(named) and _is_for_an_agent(named[0])
                if all(p.default is not p.empty for p in named[takes_agent:]):
                    # A wrapper further out may have changed the actions.
                    same = several_agents or _action_space(layer) == _action_space(env)
                    return MaskAttribute(depth, name, takes_agent, certain=same and name == SB3_METHOD)
        return None

    def getter(
        self, env: Any, agent: Agent = None, agents: Sequence[Agent] = (), width: int = 0
    ) -> MaskGetter:
        """With `agents`, the answer may hold a mask for each of them. `width` is that of one mask."""
        layer, arguments = layers(env)[self.depth], (agent,) * self.takes_agent

        def get_mask() -> Any:
            found = getattr(layer, self.name, None)
            return found(*arguments) if callable(found) else found

        if not agents or self.takes_agent:
            return get_mask
        seat, everyone = agents.index(agent), set(agents)

        def get_own_mask() -> Any:
            given = get_mask()
            if isinstance(given, Mapping):
                return given if given and everyone.isdisjoint(given) else given.get(agent)
            by_seat = isinstance(given, Sequence | np.ndarray) and len(given) == len(agents)
            return given[seat] if by_seat and np.shape(given[seat]) == (width,) else given

        return get_own_mask


def looks_for_masks(env: Any) -> bool:
    """Whether anything but an `action_mask` in the observation or the info may be a mask."""
    return declarations(env).get(MASK_KEY) is not False


def _action_space(env: Any) -> Any:
    return getattr(env, "action_space", None)


def _is_for_an_agent(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty or bool(re.search("agent|player", parameter.name))


def ignoring_errors(get_mask: MaskGetter) -> MaskGetter:
    """For the end of an episode: sb3-contrib never calls a mask method then, so one may raise."""

    def guarded() -> Any:
        try:
            return get_mask()
        except Exception:
            return None

    return guarded


class MaskReader:
    """Reads the masks of one seat. One that does not fit, or was not expected, is a ValueError."""

    def __init__(self, layout: ActionLayout, attribute: MaskAttribute | None, other_keys: bool) -> None:
        self.layout, self.attribute, self.other_keys = layout, attribute, other_keys
        self.source: MaskSource | None = None
        """Where masks are expected, if they are."""
        self._watched = {*OTHER_KEYS, MASK_KEY, "mask"} if other_keys else {MASK_KEY}
        """Keys that are looked out for in every step."""

    def find(self, observation: Any, info: Any, get_mask: MaskGetter | None) -> Found | None:
        if not self.layout.mask_width:
            return None
        if found := find_mask(self.layout, observation, info, self.other_keys):
            return found
        if not (self.attribute and get_mask) or (given := get_mask()) is None:
            return None
        if self.attribute.certain or self.source == "method" or is_mask(self.layout, MASK_KEY, given):
            return "method", given
        return None

    def may_hold_one(self, observation: Any, info: Any) -> bool:
        """A quick test of the keys alone."""
        return (isinstance(info, dict) and not self._watched.isdisjoint(info)) or (
            isinstance(observation, dict) and not self._watched.isdisjoint(observation)
        )

    def write(self, observation: Any, info: Any, get_mask: MaskGetter | None, mask: np.ndarray) -> None:
        if self.source:
            holder = observation if self.source == "observation" else info
            if holder and self.copied(holder.get(MASK_KEY), mask):
                return
        elif not (get_mask or self.may_hold_one(observation, info)):
            return
        found = self.find(observation, info, get_mask)
        if found is None:
            mask[:] = True
            if self.may_hold_one(observation, info):
                self._report(observation, info)
        elif not self.source:
            where = self.attribute.name if self.attribute and found[0] == "method" else found[0]
            raise ValueError(
                f"its {where} holds an action mask, which it did not in the first steps. Report the mask "
                f'from reset on, or put "{MASK_KEY}": "{found[0]}" in the environment\'s metadata'
            )
        elif not self.copied(found[1], mask):
            mask[:] = self.layout.pack_mask(found[1])

    def copied(self, given: Any, masks: np.ndarray) -> bool:
        """Fill `masks` [..., options] if `given` is an array of flags that is laid out as they are."""
        if type(given) is not np.ndarray or given.shape != masks.shape or given.dtype.kind not in "biuf":
            return False
        if self.layout.own_options is not None:
            return False
        masks[:] = given
        # The quickest test that it held only 0 and 1.
        return masks.astype(given.dtype).tobytes() == given.tobytes()

    def unused(self, holders: Mapping[str, Any]) -> Iterator[str]:
        """Whatever looks like a mask in these, at any depth. Call it where none was found."""
        for path, holder in holders.items() if self.other_keys else ():
            parts = dict(enumerate(holder)) if isinstance(holder, tuple) else holder
            for key, part in parts.items() if isinstance(parts, Mapping) else ():
                if self._resembles_a_mask(key, part):
                    yield f"{path}[{key!r}]"
                elif not str(key).startswith("_"):
                    yield from self.unused({f"{path}[{key!r}]": part})

    def unused_attributes(self, env: Any) -> Iterator[str]:
        if self.attribute and self.attribute.certain and self.layout.mask_width:
            return
        for layer in (*layers(env), getattr(env, "unwrapped", env)) if self.other_keys else ():
            for name in filter(is_named_like_a_mask, dir(layer)):
                found = None
                with suppress(Exception):  # a property that has no value just now
                    found = getattr(layer, name)
                if (callable(found) and name not in ("mask", "masks")) or self._resembles_a_mask(name, found):
                    yield f"env.{name}"

    def _resembles_a_mask(self, key: Any, value: Any) -> bool:
        is_one_value = isinstance(value, str) or not getattr(value, "ndim", 1)
        if is_one_value or not (isinstance(value, Sized) and is_named_like_a_mask(key)):
            return False
        if key.lower() in ("mask", "masks"):
            return is_mask(self.layout, "mask", value)
        # A list of all the actions forbids nothing.
        return (
            "mask" in key.lower()
            or len(value) != self.layout.mask_width
            or is_mask(self.layout, "mask", value)
        )

    def _report(self, observation: Any, info: Any) -> None:
        """Then stops watching what has been reported, or is plainly no mask."""
        places = list(self.unused({"observation": observation, "info": info}))
        self.warn_of(places)
        holders = [holder for holder in (observation, info) if isinstance(holder, dict)]
        for key, value in (item for holder in holders for item in holder.items()):
            is_settled = places or key == "mask" or np.isscalar(value)
            if not self.layout.mask_width or (is_settled and key != MASK_KEY):
                self._watched.discard(key)

    def warn_of(self, places: Iterable[str]) -> None:
        for place in places:
            if self.layout.mask_width:
                why = "looks like an action mask, but is not used: illegal actions may be played"
                fix = (
                    f'Give {self.layout.mask_width} flags, 1 for each legal action, as info["{MASK_KEY}"] '
                    f"or from a method {SB3_METHOD}()."
                )
            else:
                why = "is not used, since the actions are a Box and only choices can be masked"
                fix = "Use Discrete or MultiDiscrete actions, or apply the mask in step."
            silence = f'If it is no mask, put "{MASK_KEY}": False in the metadata.'
            ApiViolation(f"{place} {why}.", f"{fix} {silence}").warn()


def is_named_like_a_mask(name: Any) -> bool:
    is_public = isinstance(name, str) and not name.startswith("_")
    return is_public and bool(_NAME_OF_A_MASK.fullmatch(re.sub("[^a-z]", "", name.lower())))
