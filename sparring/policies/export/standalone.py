"""What an exported model takes and gives: the environment's own arrays, with a batch axis first."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import Space
from sparring.policies.export.operations import exportable
from sparring.policies.networks import Network
from sparring.policies.networks.base import Inputs
from sparring.policies.networks.exact import InFloat64


class Port(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    """After the batch axis."""


class Standalone(nn.Module):
    def __init__(self, network: Network, float32: bool = False) -> None:
        super().__init__()
        self.network, self.is_float64 = network, network.needs_float64 and not float32
        spec, options = network.spec, (network.layout.mask_width,)
        self.inputs, self.outputs = (
            _ports("observation", spec.observation),
            _ports("action", spec.action),
        )
        if spec.masked:
            self.inputs["mask"] = Port("int8", options)
        places, seats = np.arange(network.layout.mask_width), range(len(spec.agents))
        orders = np.array([spec.actions_of(seat).to_own_order(places) for seat in seats])
        self.orders = (
            (torch.tensor(orders.argsort()), torch.tensor(orders)) if (orders != places).any() else None
        )
        """[seat, option]: from the environment's order of a Dict's keys, and back to it."""
        knows_seat = any(isinstance(part, Network) and part.knows_seat for part in network.modules())
        if knows_seat or (orders != orders[0]).any():
            self.inputs["seat"] = Port("int64", ())
        if network.layout.choices:
            self.outputs["probabilities"] = Port("float32", options)
        if network.memory_size:
            self.inputs["memory"] = self.outputs["next_memory"] = Port("float32", (network.memory_size,))

    def example(self, batch: int) -> list[Tensor]:
        return [torch.from_numpy(np.zeros((batch, *shape), dtype)) for dtype, shape in self.inputs.values()]

    def forward(self, arrays: list[Tensor]) -> list[Tensor]:
        network = self.network
        given, count = dict(zip(self.inputs, arrays, strict=True)), arrays[0].shape[0]
        inputs = Inputs(
            self._rows(arrays),
            given.get("mask", torch.zeros(count, 0)).bool(),
            given.get("seat", torch.zeros(count, dtype=torch.int64)),
            given.get("memory", torch.zeros(count, 0)),
        )
        if self.orders and "mask" in given:
            inputs = inputs._replace(mask=inputs.mask.gather(1, self.orders[0][inputs.seat]))
        with exportable(), InFloat64() if self.is_float64 else nullcontext():
            best, memory = network.algorithm.greedy(network, inputs)
            action = network.for_environment(best, torch.tensor)
            probabilities = network.probabilities(inputs) if network.layout.choices else best
        results = [*self._leaves(action)]
        if self.orders:
            probabilities = probabilities.gather(1, self.orders[1][inputs.seat])
        results += [probabilities] * ("probabilities" in self.outputs)
        results += [memory] * ("next_memory" in self.outputs)
        return [
            result.reshape(count, *shape).to(getattr(torch, dtype))
            for result, (dtype, shape) in zip(results, self.outputs.values(), strict=True)
        ]

    def _rows(self, leaves: list[Tensor]) -> Tensor:
        """As `ObservationLayout.pack` makes them, but all floats, since ONNX cannot read bytes as floats."""
        parts: dict[bool, list[Tensor]] = {False: [], True: []}
        layout = self.network.preprocessor.layout
        for slot, leaf in zip(layout.slots, leaves, strict=False):
            entries = leaf[..., None].flatten(1)
            if slot.leaf.kind != "Box" and any(slot.leaf.low):
                entries = entries - torch.tensor(slot.leaf.low).long()
            parts[slot.is_bytes].append(entries.to(getattr(torch, layout.float_dtype.name)))
        return torch.cat([*parts[False], *parts[True]], 1)

    def _leaves(self, rows: Tensor) -> list[Tensor]:
        """As `ActionLayout.unpack` gives them."""
        leaves = [leaf for _, leaf in self.network.spec.action.leaves]
        return [
            _in_space(entries, leaf)
            for entries, leaf in zip(
                rows.double().split([leaf.size for leaf in leaves], 1), leaves, strict=True
            )
        ]


def _in_space(entries: Tensor, leaf: Space) -> Tensor:
    low, high = (torch.tensor(bound, dtype=torch.float64) for bound in (leaf.low, leaf.high))
    if leaf.kind != "Box":
        return entries + low
    entries = entries.clamp(low, high)
    return entries if np.dtype(leaf.dtype).kind == "f" else entries.round()


def _ports(name: str, space: Space) -> dict[str, Port]:
    """With several leaves, each is named by its path, as in observation.camera."""
    return {
        ".".join([name, *map(str, path)]) if len(space.leaves) > 1 else name: Port(leaf.dtype, leaf.shape)
        for path, leaf in space.leaves
    }
