"""Tests a declared symmetry by playing random games beside their mirror images."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing, suppress

import numpy as np

from sparring.envs.protocol import BatchedEnv, Symmetry
from sparring.envs.random_play import RandomPlayer

MOST_MOVES = 1000
Make = Callable[[int], BatchedEnv]
"""One copy, from a seed."""


class UntestableError(Exception):
    """No game can be mirrored: the image of the start is another position, or chance does not mirror."""


def fault_of(symmetry: Symmetry, make: Make, seconds: float) -> str | None:
    """The first way in which a game differs from its image."""
    if (fault := _difference(make(0), make(0), symmetry, seconds)) is None:
        return None
    same = Symmetry(tuple(range(len(symmetry.observation))), tuple(range(len(symmetry.action))))
    with suppress(UntestableError):
        if not _difference(make(0), make(1), same, seconds):
            return fault
    raise UntestableError("the game has chance in it")


def _difference(game: BatchedEnv, image: BatchedEnv, symmetry: Symmetry, seconds: float) -> str | None:
    cells, options = np.array(symmetry.observation), np.array(symmetry.action)
    renamed, deadline = np.argsort(options), time.monotonic() + seconds
    with closing(game), closing(image):
        player, moves = RandomPlayer(game), list[int]()
        game.reset()
        image.reset()
        for _ in range(MOST_MOVES):
            acting, mask = game.acting, game.mask[0]
            if not np.array_equal(acting, image.acting):
                return _after(moves, "another agent is to move")
            if not np.array_equal(game.observation[0][acting][:, cells], image.observation[0][acting]):
                if not moves:
                    raise UntestableError("it changes the position in which a game starts")
                return _after(moves, "the observation is not the mirrored one")
            if mask.size and not np.array_equal(mask[acting][:, options], image.mask[0][acting]):
                return _after(moves, "other actions are legal")
            if time.monotonic() > deadline:
                break
            (actions,) = player.actions()
            moves += actions[acting].ravel().tolist()
            game.step([actions])
            image.step([renamed[actions]])
            if not (np.allclose(game.reward, image.reward) and np.array_equal(game.done, image.done)):
                return _after(moves, "the rewards or the ending differ")
            moves = [] if game.done.all() else moves
    return None


def _after(moves: list[int], fault: str) -> str:
    shown = ", ".join(map(str, moves)) if len(moves) <= 12 else f"{len(moves)} in all, the last {moves[-1]}"
    return f"after the images of these actions ({shown}), {fault}" if moves else f"at the start, {fault}"
