"""The trained body of a network: encoder, seat, dense layers and memory."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.envs.spaces import Space
from sparring.policies.networks.board import BoardEncoder
from sparring.policies.networks.encoders import build_encoder
from sparring.policies.settings import ModelSettings


def dense(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / max(inputs, 1) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer


class Torso(nn.Module):
    seat_codes: Tensor

    def __init__(self, space: Space, model: ModelSettings, seats: int = 1) -> None:
        super().__init__()
        assert model.hidden != "auto"
        self.encoder = build_encoder(space, model, seats)
        self.knows_seat = model.seat and seats > 1
        if self.knows_seat:
            self.register_buffer("seat_codes", torch.eye(seats), persistent=False)
        sizes = [self.encoder.width + seats * self.knows_seat, *model.hidden]
        self.layers = nn.ModuleList(dense(a, b, 1.0) for a, b in pairwise(sizes))
        if not self.encoder.is_trained:
            # With centred inputs and no biases, tanh layers start as an odd function, and relu ones
            # as a cone. Both are slow to fit a value that peaks in the middle.
            for layer in self.layers:
                nn.init.normal_(layer.bias, std=0.5)  # type: ignore[arg-type]
        self.norm = nn.LayerNorm(sizes[1]) if model.layer_norm and model.hidden else None
        activation = torch.tanh if model.activation == "tanh" else torch.relu
        self.activations: list[Callable[[Tensor], Tensor]] = [activation] * len(self.layers)
        self.width = sizes[-1]
        self.cell = nn.GRUCell(self.width, self.width) if model.memory == "gru" else None

    def forward(self, leaves: list[Tensor], seat: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Features of each decision, and the memory after each sequence."""
        features, _, memory = self.with_cells(leaves, seat, memory)
        return features, memory

    def with_cells(
        self, leaves: list[Tensor], seat: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor | None, Tensor]:
        """Between the two, the features of each cell of `model.board`."""
        encoder = self.encoder
        x, cells = encoder(leaves, seat) if isinstance(encoder, BoardEncoder) else (encoder(leaves), None)
        if self.knows_seat and not self.layers:
            x = torch.cat([x, self.seat_codes[seat]], 1)
        norm, sits = self.norm, self.knows_seat
        layer: Any
        for layer, activation in zip(self.layers, self.activations, strict=True):
            if sits:
                # The product with a one-hot seat is a look-up, which costs the same for any number of them.
                weight, by_seat = layer.weight.split([x.shape[1], len(self.seat_codes)], 1)
                offset = (by_seat.T + layer.bias).index_select(0, seat.clamp(min=0))
                x, sits = torch.addmm(offset, x, weight.T), False
            else:
                x = functional.linear(x, layer.weight, layer.bias)
            if norm is not None:
                x, norm = norm(x), None
            x = activation(x)
        if self.cell is None:
            return x, cells, memory
        recalled = []
        for now, present in zip(x.split(len(memory)), (seat >= 0).split(len(memory)), strict=True):
            memory = torch.where(present[:, None], self.cell(now, memory).float(), memory)
            recalled.append(memory)
        # The sum leaves a direct path, so what needs no memory is learned as quickly as without.
        return x + torch.cat(recalled), cells, memory
