"""A Gymnasium VectorEnv as a batch, in any of its autoreset modes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numba
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from sparring.envs.adapters.copy import ONLY_AGENT, Agent, is_from_a_library, wrapped_attribute
from sparring.envs.adapters.infos import holder_of, info_of_copy, names_in
from sparring.envs.adapters.masks import ignoring_errors
from sparring.envs.adapters.probe import FEWEST_MOVES
from sparring.envs.adapters.rows import GroupCodec
from sparring.envs.adapters.seeding import Lockstep, seeds_from
from sparring.envs.adapters.spec_builder import SpecBuilder
from sparring.envs.adapters.vector_masks import VectorMasks
from sparring.envs.protocol import MASK_KEY, BatchedEnv, EnvSpec, Frame, Group, Request
from sparring.envs.random_play import random_rows
from sparring.envs.rendering import frame_of
from sparring.envs.spaces.space import of_copy
from sparring.errors import EnvError, InputError

MOST_COPIES_PROBED = 8


class VectorBatch(BatchedEnv):
    """In next-step mode a copy whose episode has ended spends the next step on its reset. It has no
    acting seat for that step, which is therefore no transition.
    """

    def __init__(self, env: VectorEnv, request: Request) -> None:
        if request.openings[1]:
            raise InputError("Random openings need copies that step separately, and a VectorEnv's do not.")
        self._env, self._seeds = env, seeds_from(request.seed)
        # Gymnasium writes the mode into a metadata dict that all instances of a class share.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        super().__init__(self._probe(), replace(request, copies=env.num_envs))
        self._codec = GroupCodec(self.spec.groups[0])
        self._steps = 0
        self._latest_info: Mapping[str, Any] = {}
        is_native = is_from_a_library(type(env.unwrapped)) and not hasattr(env.unwrapped, "env_fns")
        self.lockstep = Lockstep(env.num_envs > 1 and not is_native)

    def reset(self) -> None:
        for array in (self.reward, self.terminated, self.truncated, self.done):
            array.fill(0)
        self._write_acting(*self._seeded_reset())
        self._under_way = [False, False]
        if self.lockstep.watching:
            self._compare_starts()

    def step(self, actions: Sequence[np.ndarray]) -> None:
        self._steps += 1
        self._step(actions)
        if self.lockstep.watching:
            self._compare_starts()

    def _compare_starts(self) -> None:
        for c in range(2):
            if self.done[c] or not self._under_way[c]:
                self._under_way[c] = bool(self.acting[c, 0])
                if self._under_way[c]:
                    self.lockstep.observe(c, [self.observation[0][c]])

    def _step(self, actions: Sequence[np.ndarray]) -> None:
        playing = self.acting[:, 0]
        batched = self._batched(actions[0][:, 0] * self.acting)
        observation, reward, terminated, truncated, info = self._env.step(batched)
        # The arrays' own kinds vary, so they are copied into those of the batch first.
        self.reward[:, 0] = self._by_copy(reward, "rewards")
        self.terminated[:, 0] = self._by_copy(terminated, "terminations")
        self.truncated[:, 0] = self._by_copy(truncated, "truncations")
        ended, cut = _settle(self.acting, self.reward, self.terminated, self.truncated, self.done)
        if self.request.metrics:
            self._write_metrics(info, playing)
        self._write_acting(observation, info, ended=bool(ended) and self._mode != AutoresetMode.SAME_STEP)
        if not ended:
            return
        self.keep_final_frame()
        if cut:
            self._write_final(info)
        if self._mode == AutoresetMode.DISABLED:
            observation, info = self._env.reset(options={"reset_mask": self.done.copy()})
            self._write_acting(observation, info, self.done)
        elif self._mode == AutoresetMode.NEXT_STEP and ended == len(self.done):
            observation, *_, info = self._env.step(batched)
            self._write_acting(observation, info)
        elif self._mode == AutoresetMode.NEXT_STEP:
            self.acting[:, 0] = ~self.done

    def render(self) -> Frame | None:
        frames = frame_of(self._env)
        return None if frames is None else frames[0]

    def info_keys(self) -> set[str]:
        return {name.removeprefix("final_info.") for name in names_in(self._latest_info)}

    def attribute(self, name: str) -> Any:
        return wrapped_attribute(self._first_copy(), name)

    def close(self) -> None:
        self._env.close()

    def _first_copy(self) -> Any:
        """Itself, if its copies are not objects in this process."""
        return getattr(self._env.unwrapped, "envs", [self._env])[0]

    def _probe(self) -> EnvSpec:
        env = self._env
        observation, info = self._seeded_reset()
        self._masks_of = VectorMasks(env)
        spaces: dict[Agent, Any] = {ONLY_AGENT: (env.single_observation_space, env.single_action_space)}
        spec_builder = SpecBuilder(env, spaces, self._masks_of.attribute)
        (group_probe,), (self._masks,) = spec_builder.by_seat, spec_builder.readers
        self._codec = GroupCodec(Group((0,), group_probe.observation, group_probe.actions.space))
        rng, copies = np.random.default_rng(0), range(min(env.num_envs, MOST_COPIES_PROBED))
        for move in range(FEWEST_MOVES + 1):
            mask_getters = self._masks_of.mask_getters()
            for c in copies:
                get_mask = mask_getters and (ignoring_errors(mask_getters[c]) if move else mask_getters[c])
                group_probe.observe(0, of_copy(observation, c), info_of_copy(info, c), get_mask or None)
            group_probe.look_for_unused_attributes(self._first_copy())
            if group_probe.settled or move == FEWEST_MOVES:
                break
            rows = random_rows(group_probe.actions, np.zeros((env.num_envs, 0), bool), rng)
            observation, _, terminated, truncated, info = env.step(self._batched(rows))
            if self._mode == AutoresetMode.DISABLED and np.any(np.logical_or(terminated, truncated)):
                observation, info = env.reset()
        if not group_probe.mask:
            self._masks.warn_of(self._masks_of.unused())
        return spec_builder.spec()

    def _seeded_reset(self) -> tuple[Any, dict[str, Any]]:
        # Copy i gets the first seed plus i.
        seeds = [next(self._seeds) for _ in range(self._env.num_envs)]
        return self._env.reset(seed=seeds[0])

    def _batched(self, rows: np.ndarray) -> Any:
        if not self._codec.actions.space.nested:
            return self._codec.unpack(rows)
        space = self._env.single_action_space
        actions = [self._codec.actions.unpack(row) for row in rows]
        return concatenate(space, actions, create_empty_array(space, len(rows)))

    def _by_copy(self, values: Any, what: str) -> np.ndarray:
        array = np.asarray(values).ravel()
        if array.size != self.request.copies:
            raise self._error(f"the {what} have {array.size} entries for {self.request.copies} copies")
        return array

    def _reported(self, info: Mapping[str, Any], key: str) -> np.ndarray:
        """The copies whose info holds this key."""
        return np.broadcast_to(info.get(f"_{key}", key in info), self.request.copies)

    def _write_acting(
        self, observation: Any, info: Mapping[str, Any], fresh: np.ndarray | bool = True, ended: bool = False
    ) -> None:
        """`fresh` marks the copies that `info` is for. With `ended`, those `done` await their reset."""
        self.acting.fill(True)
        reader = self._masks
        try:
            self._codec.observations.pack(observation, self.observation[0][:, 0])
            if reader.source or reader.attribute or reader.may_hold_one(observation, info):
                self._write_masks(observation, info, fresh, ended)
        except (TypeError, ValueError) as error:
            raise self._error(str(error)) from None

    def _write_masks(
        self, observation: Any, info: Mapping[str, Any], fresh: np.ndarray | bool, ended: bool
    ) -> None:
        reader, masks = self._masks, self.mask[0][:, 0]
        holder = observation if reader.source == "observation" else info
        if (
            fresh is True
            and self._reported(holder, MASK_KEY).all()
            and reader.copied(holder[MASK_KEY], masks)
        ):
            return
        if fresh is True and reader.source == "method" and reader.copied(self._masks_of.batch(), masks):
            return
        mask_getters = self._masks_of.mask_getters()
        for c in np.flatnonzero(np.broadcast_to(fresh, len(masks))).tolist():
            get_mask = (
                (ignoring_errors(mask_getters[c]) if ended and self.done[c] else mask_getters[c])
                if mask_getters
                else None
            )
            seen = of_copy(observation, c) if isinstance(observation, Mapping) else None
            reader.write(seen, info_of_copy(info, c), get_mask, masks[c])

    def _write_final(self, info: Mapping[str, Any]) -> None:
        rows, masks = self.final_observation[0][:, 0], self.final_mask[0][:, 0]
        cut = np.flatnonzero(self.truncated)
        if self._mode != AutoresetMode.SAME_STEP:
            rows[cut], masks[cut] = self.observation[0][cut, 0], self.mask[0][cut, 0]
        elif "final_obs" not in info:
            raise self._error('a VectorEnv that resets in the same step must report info["final_obs"]')
        else:
            last = info.get("final_info", {})
            for c in cut:
                seen = of_copy(info["final_obs"], c)
                try:
                    self._codec.write(seen, rows[c])
                    self._masks.write(seen, info_of_copy(last, c), None, masks[c])
                except (TypeError, ValueError) as error:
                    raise self._error(str(error)) from None
        masks[~masks.any(-1)] = True

    def _write_metrics(self, info: Mapping[str, Any], playing: np.ndarray) -> None:
        self.info.fill(np.nan)
        self._latest_info = info
        sources = [(info, playing)]
        if self._mode == AutoresetMode.SAME_STEP and "final_info" in info:
            sources = [(info, ~self.done), (info["final_info"], self.done)]
        for source, copies in sources:
            for column, key in enumerate(self.request.metrics):
                if (found := holder_of(source, key)) and (chosen := copies & self._reported(*found)).any():
                    try:
                        values = self._by_copy(found[0][found[1]], f'values of info["{key}"]')
                        self.info[chosen, column] = values[chosen]
                    except (TypeError, ValueError):
                        raise self._error(f'info["{key}"] must be one number for each copy') from None

    def _error(self, problem: str) -> EnvError:
        return EnvError(f'Agent "{ONLY_AGENT}", at step {self._steps} of the vector environment: {problem}.')


@numba.njit(cache=True)
def _settle(
    acting: np.ndarray, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray, done: np.ndarray
) -> tuple[int, int]:
    """Void the step of each copy that was only resetting. Returns how many ended, and were truncated."""
    for c in range(len(done)):
        if not acting[c, 0]:
            reward[c, 0], terminated[c, 0], truncated[c, 0] = 0, False, False
        truncated[c, 0] &= not terminated[c, 0]
        done[c] = terminated[c, 0] or truncated[c, 0]
    return done.sum(), truncated.sum()
