"""The bit flipping of Andrychowicz et al. 2017: a goal that random exploration almost never reaches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.envs.builtin.arguments import check_no_openings, whole_number
from sparring.envs.canvas import BLUE, FAINT, GREEN, PAPER, RED, Canvas
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space

PARTS = ("achieved_goal", "desired_goal", "observation")
"""In the order in which a row holds them."""


class BitFlip(BatchedEnv):
    """Each action flips one bit. A step pays -1, or 0 and ends the episode if it reaches the goal."""

    render_fps = 3

    def __init__(self, request: Request, bits: int = 10, max_steps: int | None = None) -> None:
        check_no_openings(request.openings)
        bits = whole_number("bits", bits, 1, 1000)
        self._limit = whole_number("max_steps", bits if max_steps is None else max_steps, 1, 10**9)
        seen = Space.dict_of(dict.fromkeys(PARTS, Space.leaf("MultiBinary", 0, 1, (bits,), "int8")))
        group = Group((0,), seen, Space.discrete(bits))
        super().__init__(
            EnvSpec(("agent",), (group,), vectorised=True, metrics=(("is_success", "last"),)), request
        )
        self._bits, self._goal, self._shown = np.split(self.observation[0][:, 0], len(PARTS), 1)
        self._age = np.zeros(request.copies, np.int64)
        self._rng = np.random.default_rng(request.seed)

    def compute_terminated(
        self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any
    ) -> np.ndarray:
        return (achieved_goal == desired_goal).all(-1)

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0

    def reset(self) -> None:
        self.acting[:] = True
        self._start(np.arange(len(self._age)))

    def step(self, actions: Sequence[np.ndarray]) -> None:
        self._bits[np.arange(len(self._age)), actions[0][:, 0, 0]] ^= 1
        self._shown[:] = self._bits
        self._age += 1
        reached = self.compute_terminated(self._bits, self._goal, None)
        self.done[:] = reached | (self._age == self._limit)
        self.reward[:, 0], self.terminated[:, 0], self.truncated[:, 0] = (
            reached - 1.0,
            reached,
            self.done ^ reached,
        )
        self.report("is_success", reached)
        if self.done.any():
            self.final_observation[0][:] = self.observation[0]
            self.keep_final_frame()
            self._start(np.flatnonzero(self.done))

    def render(self) -> np.ndarray:
        """The goal, above the bits, above whether they match."""
        bits, goal = self._bits[0], self._goal[0]
        gap = np.full(len(bits), 4)
        rows = np.stack([goal, gap, bits, 2 + (bits == goal)]).repeat(1 + len(bits) // 20, 0)
        return Canvas.of_cells(rows, [FAINT, BLUE, RED, GREEN, PAPER]).pixels()

    def _start(self, copies: np.ndarray) -> None:
        while len(copies):
            bits, goal = self._rng.integers(2, size=(2, len(copies), self._bits.shape[1]))
            self._bits[copies], self._shown[copies], self._goal[copies], self._age[copies] = (
                bits,
                bits,
                goal,
                0,
            )
            copies = copies[(bits == goal).all(1)]
