"""The deep sea of Osband et al. 2020, where random exploration needs about 2^size episodes."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.builtin.arguments import flag, whole_number
from sparring.envs.canvas import BLUE, FAINT, RED, YELLOW, Canvas
from sparring.envs.finite.env import FiniteEnv
from sparring.envs.finite.mdp import FiniteMDP
from sparring.envs.protocol import Request

TREASURE, COST_OF_THE_WAY = 1.0, 0.01


class DeepSea(FiniteEnv):
    """A diver starts top left and sinks a row with each step, to the left or, at a small cost, to the
    right. Only going right every time finds the treasure. Which action goes right is drawn for each
    cell, and is the same in every copy. The state is row * size + column.
    """

    metrics = (("treasure", "sum"),)
    render_fps = 5

    def __init__(
        self, request: Request, size: int = 10, random_mapping: bool = True, mapping_seed: int = 0
    ) -> None:
        size = self._size = whole_number("size", size, 1, 1000)
        rng = np.random.default_rng(whole_number("mapping_seed", mapping_seed, 0, 2**32))
        mapping = rng.integers(2, size=(size**2, 1)) if flag("random_mapping", random_mapping) else 1
        row, column = np.divmod(np.arange(size**2)[:, None], size)
        right = np.broadcast_to(np.arange(2) == mapping, (size**2, 2))
        last = np.broadcast_to(row == size - 1, right.shape)
        below = (row + 1) * size + np.clip(column + np.where(right, 1, -1), 0, size - 1)
        mdp = FiniteMDP(
            actions=2,
            starts=np.arange(right.size + 1),
            successor=np.where(last, 0, below).astype(np.int32).ravel(),
            probability=np.ones(right.size),
            reward=(right * (TREASURE * (last & (column == size - 1)) - COST_OF_THE_WAY / size)).ravel(),
            terminal=last.ravel().copy(),
            initial=np.eye(1, size**2)[0],
        )
        super().__init__(request, mdp)

    def step(self, actions: Sequence[np.ndarray]) -> None:
        last_place = self.render() if self.request.render else None  # an ending leads to no cell
        super().step(actions)
        self.final_frame = last_place
        self.report("treasure", self.reward[:, 0] > 0)

    def draw(self, state: int) -> np.ndarray:
        kinds = np.tri(self._size, dtype=np.int8)
        kinds[-1, -1] = 2
        canvas, (row, column) = Canvas.of_cells(kinds, [FAINT, BLUE, YELLOW]), divmod(state, self._size)
        canvas.disc(column + 0.5, row + 0.5, 0.35, RED)
        return canvas.pixels()
