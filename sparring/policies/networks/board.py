"""The network of a board game: residual convolutions, and outputs for the moves at each cell."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.envs.spaces import Space
from sparring.errors import InputError
from sparring.policies.networks.convolution import convolve
from sparring.policies.networks.preprocessor import SMALLEST_IMAGE, Image, board_of, image_of, width_of
from sparring.policies.settings import Convolution, ModelSettings

MOST_MOVES_OFF_THE_BOARD = 4
"""Such as passing. They come after those of the cells."""


def board_in(observation: Space) -> list[int] | None:
    """[planes, height, width] of the first leaf that looks like a board."""
    for _, leaf in observation.leaves:
        if image := image_of(leaf):
            return [image.channels, image.height, image.width]
        if len(leaf.shape) == 2 and min(leaf.shape) >= SMALLEST_IMAGE:
            board = [width_of(leaf) // leaf.size, *leaf.shape]
            if board_of(leaf, ModelSettings(board=board)):
                return board
    return None


def require_fitting_board(observation: Space, model: ModelSettings) -> None:
    if model.has_board and not any(board_of(leaf, model) for _, leaf in observation.leaves):
        raise InputError(
            f"model.board is {model.board}, but it must be the [planes, height, width] of an array "
            f"in the observation, which is {observation}."
        )


def are_moves_by_cell(actions: int, cells: int) -> bool:
    """Whether there can be equally many for each cell, row by row."""
    return actions >= cells and actions % cells <= MOST_MOVES_OFF_THE_BOARD


def _keeps_size(layer: Convolution) -> bool:
    return layer.stride == 1 and 2 * layer.padding + 1 == layer.kernel


class BoardEncoder(nn.Module):
    """Convolves the board, and joins it with the other leaves. A layer that keeps the shape is residual."""

    is_trained = True

    def __init__(self, space: Space, model: ModelSettings, seats: int) -> None:
        super().__init__()
        assert model.conv != "auto"
        leaves = [leaf for _, leaf in space.leaves]
        boards = [(index, board) for index, leaf in enumerate(leaves) if (board := board_of(leaf, model))]
        # A flat leaf, such as a list of legal moves, may happen to be of the board's size.
        self.leaf, self.image = max(boards, key=lambda each: len(leaves[each[0]].shape) > 1)
        self.layers, self.is_residual, self.positions = nn.ModuleList(), [], []
        self.cell_layer, self.cell_channels = -1, 0
        """The widest layer that still has a feature for each cell."""
        channels, sides = self.image.channels, list(self.image[:2])
        for index, layer in enumerate(model.conv):
            self.layers.append(nn.Conv2d(channels, layer.channels, layer.kernel, layer.stride, layer.padding))
            self.is_residual.append(index > 0 and _keeps_size(layer) and layer.channels == channels)
            channels, sides = layer.channels, [layer.side_after(side) for side in sides]
            self.positions.append(math.prod(sides))
            if all(map(_keeps_size, model.conv[: index + 1])) and channels >= self.cell_channels:
                self.cell_layer, self.cell_channels = index, channels
        others = sum(width_of(leaf) for index, leaf in enumerate(leaves) if index != self.leaf)
        self.width = channels * math.prod(sides) + others
        # Many games show the board in fixed colours, so a pattern means one thing to each seat.
        self.by_seat = nn.Parameter(torch.zeros(seats, model.conv[0].channels)) if seats > 1 else None
        if self.by_seat is not None:
            nn.init.normal_(self.by_seat, std=0.2)

    def forward(self, leaves: list[Tensor], seat: Tensor) -> tuple[Tensor, Tensor | None]:
        """One vector for each decision, and the cells' features: [decision, height, width, channel]."""
        x, cells = self.image.planes(leaves[self.leaf]), None
        layer: Any
        for index, (layer, is_residual) in enumerate(zip(self.layers, self.is_residual, strict=True)):
            by_seat = None if index else self.by_seat
            y = convolve(layer, x, None if by_seat is None else by_seat.index_select(0, seat.clamp(min=0)))
            x = x + y if is_residual else y
            if index == self.cell_layer:
                cells = x.permute(0, 2, 3, 1)
        joined = [x.permute(0, 2, 3, 1).flatten(1), *leaves[: self.leaf], *leaves[self.leaf + 1 :]]
        return (torch.cat(joined, 1) if len(joined) > 1 else joined[0]), cells


class SpatialHead(nn.Module):
    """Outputs for each action from the features of its cell, by weights that all cells share.

    What one move teaches then carries over to the same move elsewhere. They are added to a dense head's,
    which can still learn whatever they miss.
    """

    def __init__(self, image: Image, channels: int, actions: int, outputs: int) -> None:
        super().__init__()
        self.outputs, (per_cell, self.off_board) = outputs, divmod(actions, image.cells)
        self.layer = nn.Linear(channels, per_cell * outputs)
        nn.init.normal_(self.layer.weight, std=0.05 / math.sqrt(channels))
        nn.init.zeros_(self.layer.bias)

    @staticmethod
    def fitting(encoder: nn.Module, actions: int, outputs: int = 1) -> "SpatialHead | None":
        if not (isinstance(encoder, BoardEncoder) and encoder.cell_channels):
            return None
        fits = are_moves_by_cell(actions, encoder.image.cells)
        return SpatialHead(encoder.image, encoder.cell_channels, actions, outputs) if fits else None

    def forward(self, cells: Tensor) -> Tensor:
        """[decision, action, output]"""
        outputs = self.layer(cells).float().flatten(1).unflatten(1, (-1, self.outputs))
        return functional.pad(outputs, (0, 0, 0, self.off_board)) if self.off_board else outputs
