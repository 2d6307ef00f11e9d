"""Mixers: a team's Q from its members', rising in each so that greedy members make a greedy team."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.imports import import_subclass
from sparring.policies.networks.torso import Torso, dense
from sparring.policies.settings import central_model
from sparring.policies.spec import PolicySpec

MIXING_UNITS, STATE_UNITS = 32, 64


class Mixer(nn.Module):
    """The sum, as in VDN (Sunehag et al. 2018). A seat that learns alone is a team of one."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()

    def forward(self, q: Tensor, state: list[Tensor]) -> Tensor:
        """q: [..., row, member], 0 for the absent; state: its leaves, each [row, width] -> [..., row]"""
        return q.sum(-1)

    def set_unit(self, unit: float) -> None:
        """Say how large rewards are, before the first update."""


class MonotonicMixer(Mixer):
    """QMIX (Rashid et al. 2018): two layers whose non-negative weights are made from the state.

    They only add to the plain sum, and faintly at first. Otherwise the mixer explains the returns by
    the state alone, and the members' networks are slow to learn anything.
    """

    unit: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        assert spec.state
        self.torso = Torso(spec.state, replace(central_model(spec.model), hidden=[STATE_UNITS]))
        self.sizes = [spec.members * MIXING_UNITS, MIXING_UNITS, MIXING_UNITS, 1]
        self.layer = dense(self.torso.width, sum(self.sizes), 0.1)
        self.register_buffer("unit", torch.ones(()))

    def forward(self, q: Tensor, state: list[Tensor]) -> Tensor:
        features, _ = self.torso(state, q, q)
        inner, inner_bias, outer, outer_bias = self.layer(features).float().split(self.sizes, -1)
        inner = inner.abs().view(len(inner), -1, MIXING_UNITS)
        hidden = functional.elu((q[..., None] / self.unit * inner).sum(-2) + inner_bias)
        mixed = (hidden * outer.abs()).sum(-1) + outer_bias[:, 0]
        return q.sum(-1) + self.unit / MIXING_UNITS * mixed

    def set_unit(self, unit: float) -> None:
        self.unit.fill_(unit)


MIXERS = {"none": Mixer, "sum": Mixer, "monotonic": MonotonicMixer}


def mixer_class(name: str) -> type[Mixer]:
    return MIXERS.get(name) or import_subclass(name, Mixer, "algorithm.mixer")
