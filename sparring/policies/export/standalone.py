"""What an exported model takes and gives: the environment's own arrays, with a batch axis first."""

from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import Space
from sparring.errors import InputError
from sparring.policies.export.operations import exportable
from sparring.policies.networks import Network
from sparring.policies.networks.base import Inputs
from sparring.policies.networks.exact import InFloat64


class Port(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    """After the batch axis."""


class Standalone(nn.Module):
    def __init__(self, network: Network, float32: bool = False, values: bool = False) -> None:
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
        if values:
            self._add_values()

    @torch.no_grad()
    def _add_values(self) -> None:
        network, inputs = self.network, self._inputs(self.example(1))
        try:
            with self._precision():
                network.value(inputs)
        except InputError as error:
            raise InputError(f"{error} Export it without --values.") from None
        self.outputs["value"] = Port("float32", ())
        with suppress(InputError), self._precision():
            count = network.q_values(inputs).shape[1]
            layouts = [network.spec.actions_of(seat) for seat in range(len(network.spec.agents))]
            places = np.arange(count).reshape(network.layout.choices)
            orders = [places.transpose(layout.own_choices) for layout in layouts]
            self.q_orders = torch.tensor(np.array([order.ravel() for order in orders]))
            is_alike = len({order.shape for order in orders}) == 1
            self.outputs["q_values"] = Port("float32", orders[0].shape if is_alike else (count,))

    def example(self, batch: int) -> list[Tensor]:
        return [torch.from_numpy(np.zeros((batch, *shape), dtype)) for dtype, shape in self.inputs.values()]

    def forward(self, arrays: list[Tensor]) -> list[Tensor]:
        network, inputs, found = self.network, self._inputs(arrays), {}
        with exportable(), self._precision():
            best, found["next_memory"] = network.algorithm.greedy(network, inputs)
            action = network.for_environment(best, torch.tensor)
            for name in ("probabilities", "value", "q_values"):
                if name in self.outputs:
                    found[name] = getattr(network, name)(inputs)
        found.update(zip(self.outputs, self._leaves(action), strict=False))
        if self.orders:
            found["probabilities"] = found["probabilities"].gather(1, self.orders[1][inputs.seat])
            if "q_values" in found:
                found["q_values"] = found["q_values"].gather(1, self.q_orders[inputs.seat])
        return [
            found[name].reshape(arrays[0].shape[0], *shape).to(getattr(torch, dtype))
            for name, (dtype, shape) in self.outputs.items()
        ]

    def _precision(self) -> AbstractContextManager[Any]:
        return InFloat64() if self.is_float64 else nullcontext()

    def _inputs(self, arrays: list[Tensor]) -> Inputs:
        given, count = dict(zip(self.inputs, arrays, strict=True)), arrays[0].shape[0]
        inputs = Inputs(
            self._rows(arrays),
            given.get("mask", torch.zeros(count, 0)).bool(),
            given.get("seat", torch.zeros(count, dtype=torch.int64)),
            given.get("memory", torch.zeros(count, 0)),
        )
        if self.orders and "mask" in given:
            return inputs._replace(mask=inputs.mask.gather(1, self.orders[0][inputs.seat]))
        return inputs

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
