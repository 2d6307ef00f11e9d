"""Defaults for self-play in a game, which hold for every family of algorithms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.policies.settings import Convolution, ModelSettings, fill

if TYPE_CHECKING:
    from sparring.policies.algorithms.workload import Workload

MOVES_OF_A_ROLLOUT = 8
DISCOUNT_OF_A_GAME = 0.1
LONG_RUN = 30_000_000
"""Steps that repay a larger network."""


def game_gamma(work: Workload) -> float:
    """Just enough that a quick win beats going round in circles."""
    return round(max(1 - DISCOUNT_OF_A_GAME / work.episode_length, 0.99), 4)


def game_temperature(work: Workload) -> float:
    """In a long game each move matters less, and there are more in which to go astray."""
    return work.stakes * min(max(1.5 / work.episode_length, 0.02), 0.05)


def _likely_steps(work: Workload) -> int:
    """Those that are expected of a Python game within a time limit leave out the cost of its network."""
    return max(work.steps // 4, 1) if work.stop.keys() == {"seconds"} and not work.vectorised else work.steps


def game_batch(work: Workload) -> int:
    """It grows with the root of the run's length: 2,048 for a million steps."""
    return 2 ** min(max(round(math.log2(2 * math.sqrt(_likely_steps(work)))), 6), 14)


def _layers_for_board(cells: int, work: Workload) -> dict[str, Any]:
    from sparring.envs.spaces import ActionLayout
    from sparring.policies.networks.board import are_moves_by_cell

    is_long = _likely_steps(work) >= LONG_RUN
    if work.action.kind == "Discrete" and are_moves_by_cell(ActionLayout(work.action).mask_width, cells):
        channels, depth = (48, 4) if is_long else (32, 2)
        return {"conv": [*[Convolution(channels, 3, 1, 1)] * depth, Convolution(8, 1)], "hidden": [128]}
    # With no spatial head to feed, one wide layer learns more than a tower, and sooner.
    return {"conv": [Convolution(128 if is_long else 64, 4)], "hidden": [256, 256] if is_long else [256]}


def game_model(model: ModelSettings, work: Workload) -> ModelSettings:
    from sparring.policies.networks.board import board_in

    # Standardising would give a rare stone the weight of many.
    if work.game and np.isin(work.seen, (-1, 0, 1)).all():
        model = fill(model, scale_observations=False)
    # Layers of the user's own on an image keep their usual meaning.
    has_own_layers = model.own_classes or (model.conv != "auto" and (work.side or not model.conv))
    if work.game == "perfect" and not has_own_layers:
        model = fill(model, board=work.board or board_in(work.observation))
    if isinstance(model.board, list):
        model = fill(model, **_layers_for_board(math.prod(model.board[1:]), work))
    if work.game != "perfect":
        return model
    width = 256 if work.observation.size > 32 or work.steps >= 500_000 else 128
    return fill(model, hidden=[width, width], activation="relu", layer_norm=False)
