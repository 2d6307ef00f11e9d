"""One copy of a batch as an ordinary environment."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring.envs.protocol import MASK_KEY, BatchedEnv, Frame, Request
from sparring.envs.random_play import RandomPlayer
from sparring.envs.spaces import ObservationLayout, Space


def gymnasium_space(space: Space) -> gymnasium.Space[Any]:
    if space.nested:
        parts = [gymnasium_space(part) for part in space.parts]
        named: list[Any] = list(zip(space.keys, parts, strict=True))  # Gymnasium would sort a dict
        return spaces.Dict(named) if space.kind == "Dict" else spaces.Tuple(parts)
    if space.kind == "MultiBinary":
        return spaces.MultiBinary(space.shape[0] if len(space.shape) == 1 else space.shape)
    dtype = np.dtype(space.dtype).type
    low, high = (space.cast(bound).reshape(space.shape) for bound in space.bounds)
    if space.kind == "Box":
        return spaces.Box(low, high, dtype=dtype)
    if space.kind == "Discrete":
        return spaces.Discrete(int(high - low + 1), start=int(low))
    return spaces.MultiDiscrete(high - low + 1, dtype=dtype, start=low)


class SeatView:
    """One seat of the first copy, in the environment's own terms."""

    def __init__(self, batch: BatchedEnv, seat: int) -> None:
        self.seat = seat
        self.group, self.member = batch.spec.place_of(seat)
        group = batch.spec.group_of(seat)
        self._mask = group.mask
        self._observations, self.actions = ObservationLayout(group.observation), batch.spec.actions_of(seat)
        seen: Any = gymnasium_space(group.observation)
        self.action_space = gymnasium_space(self.actions.own)
        if group.mask == "observation":
            mask_space = spaces.Box(0, 1, (self.actions.mask_width,), np.int8)
            seen = spaces.Dict({**seen.spaces, MASK_KEY: mask_space})
        self.observation_space = seen

    def mask(self, batch: BatchedEnv, final: bool = False) -> np.ndarray:
        return (batch.final_mask if final else batch.mask)[self.group][0, self.member]

    def see(self, batch: BatchedEnv, final: bool = False) -> tuple[Any, dict[str, Any]]:
        """Its observation and info."""
        rows = batch.final_observation if final else batch.observation
        observation = self._observations.unpack(rows[self.group][0, self.member])
        info: dict[str, Any] = {}
        if self._mask:
            flags = self.actions.to_own_order(self.mask(batch, final)).astype(np.int8)
            (observation if self._mask == "observation" else info)[MASK_KEY] = flags
        return observation, info

    def row(self, action: Any, batch: BatchedEnv, legal: np.ndarray) -> np.ndarray:
        """The row to play for this action. `legal` is a random one that the mask allows."""
        return self.actions.pack(action)


class OneCopy:
    """The first copy of a batch, which is built again for a new seed. Any other copies play at random."""

    def __init__(
        self,
        make: Callable[[Request], BatchedEnv],
        metrics: tuple[str, ...] = (),
        seat_view: type[SeatView] = SeatView,
    ) -> None:
        self._make, self._metrics = make, metrics
        self._just_started: bool
        # Copies that are never seeded must differ, as they do in Gymnasium.
        self._build(int(np.random.default_rng().integers(2**31)))
        self.seats = [seat_view(self.batch, seat) for seat in range(len(self.batch.spec.agents))]

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self.batch.close()
            self._build(seed)
        if not self._just_started:
            self.batch.reset()
        self._just_started = False

    def render(self) -> Frame | None:
        return self.batch.final_frame if self._just_started else self.batch.render()

    def step(self, actions: Mapping[SeatView, Any]) -> dict[str, float]:
        """Returns the metrics that this step reported."""
        batch, rows = self.batch, self._random.actions()
        for seat, action in actions.items():
            played = rows[seat.group][0]
            played[seat.member] = seat.row(action, batch, played[seat.member])
        batch.step(rows)
        self._just_started = bool(batch.done[0] and batch.acting[0].any())
        return {
            key: x for key, x in zip(self._metrics, batch.info[0].tolist(), strict=True) if not np.isnan(x)
        }

    def _build(self, seed: int) -> None:
        self.batch = self._make(Request(seed=seed, metrics=self._metrics))
        self._random = RandomPlayer(self.batch, seed)
        self._just_started = False


class GymnasiumView(gymnasium.Env[Any, Any]):
    """The protocol keeps no observation of a terminal state, so the one before stands in for it."""

    def __init__(self, copy: OneCopy) -> None:
        self._copy, self._seat = copy, copy.seats[0]
        self.observation_space, self.action_space = self._seat.observation_space, self._seat.action_space
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": copy.batch.render_fps}

    def render(self) -> Any:
        return self._copy.render()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._copy.reset(seed)
        self._seen = self._seat.see(self._copy.batch)
        return self._seen

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        metrics, batch = self._copy.step({self._seat: action}), self._copy.batch
        terminated = bool(batch.terminated[0, 0])
        truncated = bool(batch.truncated[0, 0]) and not terminated
        if not terminated:
            self._seen = self._seat.see(batch, final=truncated)
        observation, info = self._seen
        return observation, float(batch.reward[0, 0]), terminated, truncated, {**info, **metrics}

    def close(self) -> None:
        self._copy.batch.close()
