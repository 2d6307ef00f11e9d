"""Sizes that cannot fit in this machine's memory are refused before anything is allocated."""

import math
from collections.abc import Mapping
from pathlib import Path

import psutil

from sparring.envs.spaces import ActionLayout
from sparring.errors import InputError
from sparring.platform.planning.defaults import replays
from sparring.platform.planning.workload import Workload
from sparring.policies.networks.encoders import sides_after
from sparring.policies.networks.heads import ImplicitHead, QuantileHead, ScalarHead, head_class
from sparring.policies.networks.preprocessor import image_of, width_of
from sparring.policies.settings import BehaviourCloning, GradientAlgorithm, QLearning, SoftQ
from sparring.policies.spec import PolicySpec

BYTES_PER_WEIGHT = 20
"""The weight, its gradient, Adam's two moments and one copy."""
BYTES_PER_UNIT = 8
"""A decision's activation, and its gradient."""
CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
"""In versions 2 and 1 of cgroups: bytes, or "max"."""


def check_memory(policy_spec: PolicySpec, work: Workload, copies: int) -> None:
    settings, step_bytes = policy_spec.algorithm, work.decisions * work.row_bytes
    needs = {
        "resources.envs_per_runner": 4 * copies * step_bytes,
        "algorithm.batch": 2 * int(settings.batch) * step_bytes,
    }
    if isinstance(settings, GradientAlgorithm):
        weights, units = _network_size(policy_spec)
        minibatch, rows = float(settings.minibatch), 1
        if isinstance(settings, QLearning) and replays(settings):
            needs["algorithm.replay"] = int(settings.replay) * work.row_bytes / work.frames
            rows += settings.n_step
        elif not isinstance(settings, BehaviourCloning):
            minibatch = min(minibatch, int(settings.batch) * work.decisions)
        needs["model"] = BYTES_PER_WEIGHT * weights
        needs["algorithm.minibatch"] = minibatch * (8 * rows * work.row_bytes + BYTES_PER_UNIT * units)
    require_room(needs)


def require_room(needs: Mapping[str, float]) -> None:
    """`needs` are bytes, by the key that decides them."""
    memory, largest = machine_memory(), max(needs, key=needs.__getitem__)
    if sum(needs.values()) > memory:
        raise InputError(
            f"{largest} needs {needs[largest] / 2**30:,.0f} GiB of memory, the run "
            f"{sum(needs.values()) / 2**30:,.0f} GiB in all, and this machine has {memory / 2**30:.0f} GiB."
        )


def machine_memory() -> int:
    limits = [file.read_text().strip() for file in CONTAINER_LIMITS if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])


def _network_size(policy_spec: PolicySpec) -> tuple[int, int]:
    """At least: its weights, and the numbers that it computes for one decision in training."""
    settings, model, layout = policy_spec.algorithm, policy_spec.model, ActionLayout(policy_spec.action)
    assert model.hidden != "auto"
    weights, units, width = _encoder_size(policy_spec)
    outputs, pairs = layout.mask_width + layout.width, 0
    if isinstance(settings, QLearning):
        head = head_class(settings.head)
        atoms = 1 if issubclass(head, ScalarHead | ImplicitHead) else settings.atoms
        outputs = math.prod(layout.choices) * atoms
        pairs = settings.atoms**2 if issubclass(head, QuantileHead) else 0
    particles = 1
    if isinstance(settings, SoftQ) and not layout.discrete and settings.sampler == "stein":
        particles = settings.particles
    for size in [*model.hidden, outputs]:
        weights, units, width = weights + width * size, units + size * particles, size
    return weights, units + pairs


def _encoder_size(policy_spec: PolicySpec) -> tuple[int, int, int]:
    """Its weights, its numbers for one decision, and its width. Those of the user's own are not known."""
    model, weights, units, width = policy_spec.model, 0, 0, 0
    assert model.conv != "auto"
    for _, leaf in () if model.network else policy_spec.observation.leaves:
        size = width_of(leaf)
        if (image := image_of(leaf)) and sides_after(image, model.conv):
            channels = image.channels
            for depth, layer in enumerate(model.conv, 1):
                size = layer.channels * math.prod(sides_after(image, model.conv[:depth]) or ())
                weights += channels * layer.channels * layer.kernel**2
                units, channels = units + size, layer.channels
        width += size
    return weights, units, width
