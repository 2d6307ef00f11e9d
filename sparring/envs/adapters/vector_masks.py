"""Reading a vector environment's action masks."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from gymnasium.vector import AsyncVectorEnv, VectorEnv

from sparring.envs.adapters.masks import (
    SB3_METHOD,
    MaskAttribute,
    MaskGetter,
    ignoring_errors,
    looks_for_masks,
)
from sparring.envs.masks import OTHER_KEYS
from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces.space import of_copy


class VectorMasks:
    """`action_masks()` and its like: of the vector environment itself, or of each of its copies."""

    def __init__(self, env: VectorEnv) -> None:
        self._env, inner = env, env.unwrapped
        self._remote = inner if isinstance(inner, AsyncVectorEnv) and looks_for_masks(env) else None
        self._all_at_once: MaskGetter | None = None
        self._one_by_one: list[MaskGetter] = []
        self.attribute: MaskAttribute | None = None
        if not looks_for_masks(env):
            return
        copies = getattr(inner, "envs", ())
        if found := MaskAttribute.of(env, several_agents=False):
            self._all_at_once = found.getter(env)
        elif copies and (found := MaskAttribute.of(copies[0], several_agents=False)):
            self._one_by_one = [found.getter(copy) for copy in copies]
        elif self._remote and self._remote_has(SB3_METHOD):
            found, self._all_at_once = MaskAttribute(0, SB3_METHOD), partial(self._remote.call, SB3_METHOD)
        self.attribute = found

    def batch(self) -> Any:
        """The masks of all copies, if that takes one local call. Errors surface in `mask_getters`."""
        return ignoring_errors(self._all_at_once)() if self._all_at_once and not self._remote else None

    def mask_getters(self) -> list[MaskGetter]:
        """By copy, for this step; empty if the environment has no mask method."""
        if self._all_at_once is None:
            return self._one_by_one
        answer = cache(self._all_at_once)

        def get_mask(c: int) -> Any:
            given = answer()
            if isinstance(given, Mapping):
                return of_copy(given, c)
            if given is not None and len(given) != self._env.num_envs:
                raise ValueError(f"there are {len(given)} action masks for {self._env.num_envs} copies")
            return None if given is None else given[c]

        return [partial(get_mask, c) for c in range(self._env.num_envs)]

    def unused(self) -> list[str]:
        """Those of copies in other processes, which can only be asked for by name."""
        names = (MASK_KEY, f"get_{MASK_KEY}", *OTHER_KEYS) if self._remote else ()
        return [f"env.{name}" for name in names if self._remote_has(name)]

    def _remote_has(self, name: str) -> bool:
        return bool(self._remote and all(self._remote.call("has_wrapper_attr", name)))
