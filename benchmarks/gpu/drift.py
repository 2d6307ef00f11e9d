"""Pictures of Atari's size from an environment that costs next to nothing."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space

FRAMES, SIDE, SQUARE, SPEED, MOVES = 4, 84, 12, 3, 16
DIRECTIONS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])


class Drift(BatchedEnv):
    """A square drifts, and naming its direction pays 1. It takes two frames to see which that is."""

    def __init__(self, request: Request) -> None:
        group = Group((0,), Space.box(0, 255, (FRAMES, SIDE, SIDE), "uint8"), Space.discrete(len(DIRECTIONS)))
        super().__init__(EnvSpec(("agent",), (group,), vectorised=True, frames=FRAMES), request)
        self._rng = np.random.default_rng(request.seed)
        self._stack = self.observation[0].reshape(request.copies, FRAMES, SIDE, SIDE)

    def reset(self) -> None:
        copies, self._moves = self.request.copies, 0
        self._corner = self._rng.integers(SIDE, size=(copies, 2))
        self._direction = self._rng.integers(len(DIRECTIONS), size=copies)
        self._draw()
        self._stack[:, :-1], self.acting[:] = self._stack[:, -1:], True

    def step(self, actions: Sequence[np.ndarray]) -> None:
        self._moves += 1
        self.reward[:, 0] = actions[0][:, 0, 0] == self._direction
        self.terminated[:] = self.done[:] = self._moves == MOVES
        if self._moves == MOVES:
            self.reset()
            return
        self._corner += SPEED * DIRECTIONS[self._direction]
        for frame in range(FRAMES - 1):
            self._stack[:, frame] = self._stack[:, frame + 1]
        self._draw()

    def _draw(self) -> None:
        rows, columns = (self._corner.T[..., None] + np.arange(SQUARE)) % SIDE
        self._stack[:, -1] = 0
        self._stack[np.arange(len(rows))[:, None, None], -1, rows[:, :, None], columns[:, None]] = 255
