"""Any environment as one that stock RLlib trains on."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from ray import cloudpickle
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

from sparring.envs.catalog import Env, make_env
from sparring.envs.protocol import BatchedEnv
from sparring.envs.spaces import ActionLayout
from sparring.envs.views import GymnasiumView, OneCopy, SeatView


class LenientSeat(SeatView):
    """Stock RLlib knows nothing of masks, so an illegal choice becomes a random legal one."""

    def row(self, action: Any, batch: BatchedEnv, legal: np.ndarray) -> np.ndarray:
        row, mask = self._pack(action), self.mask(batch)
        if mask.size:
            columns = np.flatnonzero(self.actions.is_choice)
            illegal = columns[~mask[self.actions.first_options + row[columns].astype(int)]]
            row[illegal] = legal[illegal]
        return row

    def _pack(self, action: Any) -> np.ndarray:
        return self.actions.pack(action)


class FlatSeat(LenientSeat):
    """RLlib's default models take a float vector or a channels-last image, and count choices from 0."""

    def __init__(self, batch: BatchedEnv, seat: int) -> None:
        super().__init__(batch, seat)
        self._own_space, self._is_film = self.observation_space, batch.spec.frames > 1
        frames, *picture = self._own_space.shape if self._is_film else (1,)
        shape = (*picture, frames) if self._is_film else (spaces.flatdim(self._own_space),)
        self.observation_space = spaces.Box(-np.inf, np.inf, shape, np.float32)

        # Its choices are listed as a row has them, and so must its masks be.
        self.actions = ActionLayout(self.actions.space)
        layout, parts = self.actions, list[gymnasium.Space[Any]]()
        if choices := layout.choices:
            parts.append(
                spaces.MultiDiscrete(list(choices)) if len(choices) > 1 else spaces.Discrete(choices[0])
            )
        if not layout.discrete:
            low, high = (bound[~layout.is_choice].astype(np.float32) for bound in (layout.low, layout.high))
            parts.append(spaces.Box(low, high))
        self.action_space = parts[0] if len(parts) == 1 else spaces.Tuple(parts)

    def see(self, batch: BatchedEnv, final: bool = False) -> tuple[Any, dict[str, Any]]:
        observation, info = super().see(batch, final)
        if self._is_film:
            return np.moveaxis(observation, 0, -1) / np.float32(255), info
        return np.asarray(spaces.flatten(self._own_space, observation), np.float32), info

    def _pack(self, action: Any) -> np.ndarray:
        row, is_choice = self.actions.empty(), self.actions.is_choice
        if isinstance(self.action_space, spaces.Tuple):
            row[is_choice], row[~is_choice] = action
        else:
            row[:] = action
        return row


class MultiAgentView(MultiAgentEnv):
    def __init__(self, copy: OneCopy) -> None:
        self._copy = copy
        self._seats = dict(zip(copy.batch.spec.agents, copy.seats, strict=True))
        self.possible_agents, self.agents = list(self._seats), list(self._seats)
        self.observation_spaces = {agent: seat.observation_space for agent, seat in self._seats.items()}
        self.action_spaces = {agent: seat.action_space for agent, seat in self._seats.items()}
        super().__init__()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        super().reset(seed=seed, options=options)
        self._copy.reset(seed)
        self._unpaid = self._copy.batch.opening_reward[0].copy()
        self._playing: dict[Any, Any] = {}
        """What each agent last saw, from its first turn to its end."""
        self._ended: set[Any] = set()
        return _unzip(self._see_acting())

    def step(self, action_dict: Mapping[Any, Any]) -> tuple[Any, Any, Any, Any, Any]:
        self._copy.step({self._seats[agent]: action for agent, action in action_dict.items()})
        batch = self._copy.batch
        done, paid = bool(batch.done[0]), (batch.reward[0] + self._unpaid).tolist()
        self._unpaid[:] = 0
        seen = {} if done else self._see_acting()
        rewards, terminated, truncated = {}, {}, {}
        for agent, seat in self._seats.items():
            # RLlib refuses to hear of an agent after its end.
            if agent in self._ended or not (agent in self._playing or paid[seat.seat]):
                continue
            rewards[agent] = paid[seat.seat]
            terminated[agent] = bool(batch.terminated[0, seat.seat])
            truncated[agent] = bool(batch.truncated[0, seat.seat]) and not terminated[agent]
            if terminated[agent] or truncated[agent]:
                self._ended.add(agent)
                if last := self._playing.pop(agent, None):
                    seen[agent] = last if terminated[agent] else seat.see(batch, final=True)
        truncated["__all__"] = done and any(truncated.values())
        terminated["__all__"] = done and not truncated["__all__"]
        observations, infos = _unzip(seen)
        return observations, rewards, terminated, truncated, infos

    def close(self) -> None:
        self._copy.batch.close()

    def _see_acting(self) -> dict[str, tuple[Any, Any]]:
        batch = self._copy.batch
        seen = {agent: seat.see(batch) for agent, seat in self._seats.items() if batch.acting[0, seat.seat]}
        self._playing |= seen
        return seen


def _unzip(seen: Mapping[str, tuple[Any, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    return {agent: pair[0] for agent, pair in seen.items()}, {agent: pair[1] for agent, pair in seen.items()}


class _AlsoItsId(str):
    """`config.environment` takes an id or a class, and no instance. So the instance is also the id that it
    is registered under, and a copy of the config holds only that.
    """

    def __new__(cls, copy: OneCopy, registered_as: str) -> Self:
        return super().__new__(cls, registered_as)

    def __init__(self, copy: OneCopy, registered_as: str) -> None:
        super().__init__(copy)  # type: ignore[call-arg]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return str, (str(self),)


class RegisteredEnv(_AlsoItsId, GymnasiumView):
    pass


class RegisteredMultiAgentEnv(_AlsoItsId, MultiAgentView):
    pass


def build_for_rllib(env: Env, env_args: Mapping[str, Any], flatten: bool) -> gymnasium.Env[Any, Any]:
    def create(env_config: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
        return build_for_rllib(env, {**env_args, **env_config}, flatten)

    copy = OneCopy(partial(make_env, env, env_args), seat_view=FlatSeat if flatten else LenientSeat)
    name = f"sparring-{hashlib.sha256(cloudpickle.dumps(create)).hexdigest()[:16]}"
    register_env(name, create)
    return RegisteredEnv(copy, name) if len(copy.seats) == 1 else RegisteredMultiAgentEnv(copy, name)
