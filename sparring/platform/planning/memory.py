"""Sizes that cannot fit in a machine's memory are refused before anything is allocated."""

from collections.abc import Mapping
from pathlib import Path

import psutil

from sparring.errors import InputError
from sparring.policies.algorithms.workload import Workload
from sparring.policies.networks.size import size_of
from sparring.policies.spec import PolicySpec

BYTES_PER_WEIGHT = 20
"""The weight, its gradient, Adam's two moments and one copy."""
OF_A_RUNNER = "resources.envs_per_runner"
CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
"""In versions 2 and 1 of cgroups: bytes, or "max"."""

Needs = Mapping[str, float]
"""Bytes, by the key that decides them."""


def checked_memory(policy_spec: PolicySpec, work: Workload, copies: int) -> Needs:
    """Of the whole run. Actors may be on larger nodes than this, so their part is checked once placed."""
    algorithm, step_bytes = policy_spec.algorithm, work.decisions * work.row_bytes
    size = size_of(policy_spec, machine_memory() / BYTES_PER_WEIGHT)
    needs = {
        OF_A_RUNNER: 4 * copies * step_bytes,
        "algorithm.batch": 2 * int(algorithm.batch) * step_bytes,
        "model": BYTES_PER_WEIGHT * size.weights,
    } | algorithm.memory_needs(work, size)
    in_driver = {"model": needs["model"]}
    in_driver |= {} if work.runners else of_a_runner(needs)
    require_room(in_driver | ({} if work.learners else of_a_learner(needs, 1)))
    return needs


def of_a_runner(needs: Needs) -> dict[str, float]:
    return {key: needs[key] for key in ("model", OF_A_RUNNER)}


def of_a_learner(needs: Needs, learners: int) -> dict[str, float]:
    shares = {key: size / learners for key, size in needs.items() if key != OF_A_RUNNER}
    return shares | {"model": needs["model"]}


def require_room(needs: Needs) -> None:
    memory, largest = machine_memory(), max(needs, key=needs.__getitem__)
    if sum(needs.values()) > memory:
        raise InputError(
            f"{largest} needs {needs[largest] / 2**30:,.0f} GiB of memory, the run "
            f"{sum(needs.values()) / 2**30:,.0f} GiB in all, and this machine has {memory / 2**30:.0f} GiB."
        )


def machine_memory() -> int:
    limits = [file.read_text().strip() for file in CONTAINER_LIMITS if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])
