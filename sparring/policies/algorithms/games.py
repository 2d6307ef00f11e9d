"""Defaults for self-play in a game, which hold for every family of algorithms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from sparring.envs.spaces import ActionLayout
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


def game_batch(work: Workload) -> int:
    """It grows with the root of the run's length: 2,048 for a million steps."""
    return 2 ** min(max(round(math.log2(2 * math.sqrt(work.steps))), 6), 14)


def _layers_for_board(cells: int, work: Workload) -> dict[str, Any]:
    from sparring.policies.networks.board import are_moves_by_cell

    is_long = work.steps >= LONG_RUN
    if work.action.kind == "Discrete" and are_moves_by_cell(ActionLayout(work.action).mask_width, cells):
        channels, depth = (48, 4) if is_long else (32, 2)
        return {"conv": [*[Convolution(channels, 3, 1, 1)] * depth, Convolution(8, 1)], "hidden": [128]}
    # With no spatial head to feed, one wide layer learns more than a tower, and sooner.
    return {"conv": [Convolution(128 if is_long else 64, 4)], "hidden": [256, 256] if is_long else [256]}


def game_model(model: ModelSettings, work: Workload) -> ModelSettings:
    if work.game is None or work.is_visual:
        return model
    from sparring.policies.networks.board import board_in

    # Standardising would give a rare stone the weight of many.
    if set(map(float, {*work.seen.flat})) <= {-1, 0, 1}:
        model = fill(model, scale_observations=False)
    if work.game != "perfect":
        return model
    # Layers of the user's own on an image keep their usual meaning.
    if not model.own_classes and (model.conv == "auto" or (model.conv and not work.side)):
        model = fill(model, board=work.board or board_in(work.observation))
    if isinstance(model.board, list):
        model = fill(model, **_layers_for_board(math.prod(model.board[1:]), work))
    width = 256 if work.observation.size > 32 else 128
    return fill(model, hidden=[width, width], activation="relu", layer_norm=False)
