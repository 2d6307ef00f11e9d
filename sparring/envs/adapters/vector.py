"""A Gymnasium VectorEnv as a batch, in any of its autoreset modes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numba
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from sparring.envs.adapters.batch import seeds_from
from sparring.envs.adapters.copy import ONLY_AGENT, wrapped_attribute
from sparring.envs.adapters.declarations import apply_declarations, declarations
from sparring.envs.adapters.probe import Sighting, describe_spaces
from sparring.envs.adapters.rows import UNEXPECTED_MASK, GroupCodec
from sparring.envs.protocol import MASK_KEY, BatchedEnv, EnvSpec, Frame, Request
from sparring.envs.rendering import frame_of
from sparring.errors import EnvError, InputError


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

    def reset(self) -> None:
        for array in (self.reward, self.terminated, self.truncated, self.done):
            array.fill(0)
        self._write_acting(*self._seeded_reset())

    def step(self, actions: Sequence[np.ndarray]) -> None:
        self._steps += 1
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
        self._write_acting(observation, info)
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

    def attribute(self, name: str) -> Any:
        return wrapped_attribute(getattr(self._env.unwrapped, "envs", [self._env])[0], name)

    def close(self) -> None:
        self._env.close()

    def _probe(self) -> EnvSpec:
        env = self._env
        sighting = Sighting(
            *describe_spaces(env.single_observation_space, env.single_action_space, ONLY_AGENT)
        )
        sighting.seats.append(0)
        if not sighting.settled:
            sighting.see(*self._seeded_reset())
        if not sighting.settled:
            self._codec = GroupCodec(sighting.group({}))
            observation, *_, info = env.step(self._batched(sighting.actions.empty(env.num_envs)))
            sighting.see(observation, info)
        declared = declarations(env)
        return apply_declarations(EnvSpec((ONLY_AGENT,), (sighting.group(declared),)), declared)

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
        self, observation: Any, info: Mapping[str, Any], fresh: np.ndarray | bool = True
    ) -> None:
        """`fresh` marks the copies that `info` speaks of."""
        self.acting.fill(True)
        source = self.spec.groups[0].mask
        try:
            self._codec.observations.pack(observation, self.observation[0][:, 0])
            if source:
                holder = observation if source == "observation" else info
                self.mask[0][fresh] = True
                self._write_masks(
                    holder.get(MASK_KEY), np.flatnonzero(self._reported(holder, MASK_KEY) & fresh)
                )
            elif MASK_KEY in info and self._codec.actions.mask_width:
                raise ValueError(UNEXPECTED_MASK)
        except (TypeError, ValueError) as error:
            raise self._error(str(error)) from None

    def _write_masks(self, given: Any, copies: np.ndarray) -> None:
        masks = self.mask[0][:, 0]
        if isinstance(given, np.ndarray) and given.shape == masks.shape:
            masks[copies] = given[copies]
        else:
            for c in copies:
                masks[c] = self._codec.actions.pack_mask(_of_copy(given, c))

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
                own = {MASK_KEY: _of_copy(last[MASK_KEY], c)} if self._reported(last, MASK_KEY)[c] else {}
                try:
                    self._codec.write(_of_copy(info["final_obs"], c), own, rows[c], masks[c])
                except (TypeError, ValueError) as error:
                    raise self._error(str(error)) from None
        masks[~masks.any(-1)] = True

    def _write_metrics(self, info: Mapping[str, Any], playing: np.ndarray) -> None:
        self.info.fill(np.nan)
        sources = [(info, playing)]
        if self._mode == AutoresetMode.SAME_STEP and "final_info" in info:
            sources = [(info, ~self.done), (info["final_info"], self.done)]
        for source, copies in sources:
            for column, key in enumerate(self.request.metrics):
                if (chosen := copies & self._reported(source, key)).any():
                    try:
                        self.info[chosen, column] = self._by_copy(source[key], f'values of info["{key}"]')[
                            chosen
                        ]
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


def _of_copy(batched: Any, c: int | np.integer) -> Any:
    if isinstance(batched, Mapping):
        return {key: _of_copy(part, c) for key, part in batched.items()}
    return tuple(_of_copy(part, c) for part in batched) if isinstance(batched, tuple) else batched[c]
