"""A walk on a grid that is drawn as text."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sparring.envs.builtin.arguments import LARGEST_PAYMENT, number, whole_number
from sparring.envs.canvas import BLUE, FAINT, GREEN, INK, PAPER, RED, Canvas
from sparring.envs.finite.env import FiniteEnv
from sparring.envs.finite.mdp import FiniteMDP
from sparring.envs.protocol import Request
from sparring.errors import InputError

FLOOR, WALL, START, GOAL, CLIFF = SIGNS = ".#SGC"
COLOURS = (PAPER, INK, FAINT, GREEN, RED)
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
"""Up, right, down and left, in rows and columns."""
LONGEST_SIDE, MOST_CELLS = 2000, 2000**2
DEFAULT_MAP = ("S..#....", ".#.#.##.", ".#...#..", ".####.#.", ".......G")


class Gridworld(FiniteEnv):
    """The state is row * width + column. A move slips to either side with probability `slip` / 2."""

    render_fps = 5

    def __init__(
        self,
        request: Request,
        map: str | Sequence[str] | None = None,
        size: int | None = None,
        slip: float = 0.0,
        step_reward: float = -1.0,
        goal_reward: float = 0.0,
        cliff_reward: float = -100.0,
        max_steps: int | None = None,
    ) -> None:
        if map is not None and size is not None:
            raise InputError("Give env_args.map or env_args.size, not both.")
        self.grid = _parse(_rows(DEFAULT_MAP if map is None else map)) if size is None else _open(size)
        rewards = {"step_reward": step_reward, "goal_reward": goal_reward, "cliff_reward": cliff_reward}
        step, goal, cliff = (number(k, x, -LARGEST_PAYMENT, LARGEST_PAYMENT) for k, x in rewards.items())
        slip = number("slip", slip, 0, 1)
        limit = max(100, 4 * self.grid.size) if max_steps is None else max_steps
        turns, chances = ([0, 1, 3], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])

        cells = self.grid.ravel()
        is_start, is_goal, is_cliff = (cells == sign for sign in (START, GOAL, CLIFF))
        heading = (np.arange(len(MOVES))[:, None] + turns) % len(MOVES)
        successor = _neighbours(self.grid)[:, heading]
        reward = np.where(is_cliff, cliff, step + goal * is_goal)[successor]
        terminal = is_goal[successor]
        successor[is_cliff[successor]] = is_start.argmax()
        # Nobody ever stands on a wall, a goal or a cliff, so these are worth nothing.
        idle = ~is_start & (cells != FLOOR)
        reward[idle], terminal[idle] = 0, True
        mdp = FiniteMDP(
            actions=len(MOVES),
            starts=np.arange(0, successor.size + 1, len(turns)),
            successor=successor.ravel(),
            probability=np.tile(chances, len(cells) * len(MOVES)),
            reward=reward.ravel(),
            terminal=terminal.ravel(),
            initial=is_start / is_start.sum(),
            max_steps=whole_number("max_steps", limit, 1, 10**12),
        )
        super().__init__(request, mdp)

    def draw(self, state: int) -> np.ndarray:
        kinds = (self.grid[..., None] == list(SIGNS)).argmax(2)
        canvas, (row, column) = Canvas.of_cells(kinds, COLOURS), divmod(state, self.grid.shape[1])
        canvas.disc(column + 0.5, row + 0.5, 0.35, BLUE)
        return canvas.pixels()


def _neighbours(grid: np.ndarray) -> np.ndarray:
    """[state, move]: where each move leads. A wall or the edge stops it."""
    here = np.arange(grid.size, dtype=np.int32).reshape(grid.shape)
    beyond = np.pad(np.where(grid == WALL, -1, here), 1, constant_values=-1)
    there = np.stack([np.roll(beyond, -move, (0, 1))[1:-1, 1:-1] for move in MOVES], -1)
    return np.where(there < 0, here[..., None], there).reshape(grid.size, len(MOVES))


def _open(size: object) -> np.ndarray:
    grid = np.full((whole_number("size", size, 2, LONGEST_SIDE),) * 2, FLOOR)
    grid[0, 0], grid[-1, -1] = START, GOAL
    return grid


def _rows(given: object) -> Sequence[str]:
    if isinstance(given, list | tuple) and all(isinstance(row, str) for row in given):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError("env_args.map must be text, a list of rows, or the path of a text file.")
    if os.path.isfile(given):
        return Path(given).read_text("utf-8-sig", "replace").split()
    if re.search(r"[a-z]", text := os.fspath(given)) and "\n" not in text:
        raise InputError(f"env_args.map: there is no file {text:.200}.")
    return text.replace("/", " ").split()


def _parse(rows: Sequence[str]) -> np.ndarray:
    for index, row in enumerate(rows):
        if unknown := set(row) - set(SIGNS):
            raise InputError(
                f"Row {index + 1} of env_args.map holds {min(unknown)!r}. "
                "A map has . (floor), # (wall), S (start), G (goal) and C (cliff)."
            )
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {index + 1} of env_args.map has {len(row)} cells, and row 1 has {len(rows[0])}."
            )
    if not any(START in row for row in rows):
        raise InputError("env_args.map needs a start, S.")
    if (cells := len(rows) * len(rows[0])) > MOST_CELLS:
        raise InputError(f"env_args.map has {cells:,} cells, and the limit is {MOST_CELLS:,}.")
    return np.array(rows).view("U1").reshape(len(rows), -1)
