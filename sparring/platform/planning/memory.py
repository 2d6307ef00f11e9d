"""Sizes that cannot fit in this machine's memory are refused before anything is allocated."""

from collections.abc import Mapping
from pathlib import Path

import psutil

from sparring.errors import InputError
from sparring.policies.algorithms.workload import Workload
from sparring.policies.networks.size import size_of
from sparring.policies.spec import PolicySpec

BYTES_PER_WEIGHT = 20
"""The weight, its gradient, Adam's two moments and one copy."""
CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
"""In versions 2 and 1 of cgroups: bytes, or "max"."""


def check_memory(policy_spec: PolicySpec, work: Workload, copies: int) -> None:
    algorithm, step_bytes = policy_spec.algorithm, work.decisions * work.row_bytes
    size = size_of(policy_spec, machine_memory() / BYTES_PER_WEIGHT)
    needs = {
        "resources.envs_per_runner": 4 * copies * step_bytes,
        "algorithm.batch": 2 * int(algorithm.batch) * step_bytes,
        "model": BYTES_PER_WEIGHT * size.weights,
    }
    require_room(needs | algorithm.memory_needs(work, size))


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
