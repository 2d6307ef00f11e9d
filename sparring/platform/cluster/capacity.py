"""Refuses actors that could never be placed, for which Ray would wait for ever."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray._common.constants import HEAD_NODE_RESOURCE_NAME
from ruamel.yaml import YAML

from sparring.errors import InputError
from sparring.platform.cluster.connection import is_private

logger = logging.getLogger(__name__)

CPUS_PER_CORE = 8
"""How far one machine may be oversubscribed, which pays when environments wait."""
ACTOR_BYTES = 300 * 2**20
"""What a process takes that has imported torch and RLlib."""
LEARNER_RESOURCE = "learner"
"""The custom resource of nodes that are kept for learners, because they are not spot nodes."""

Machine = dict[str, float]


@dataclass(frozen=True)
class Demand:
    role: str
    count: int
    cpus: float
    gpus: float
    on_learner_node: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """For Ray. On a private Ray, the operating system shares out the cores."""
        node = {"resources": {LEARNER_RESOURCE: 1}} if self.on_learner_node else {}
        return {"num_cpus": 0 if is_private() else self.cpus, "num_gpus": self.gpus, **node}

    def __str__(self) -> str:
        return f"resources.{self.role}={self.count} ({self.cpus:g} CPUs and {self.gpus:g} GPUs each)"


def learner_demand(count: int, gpus: float, machines: Sequence[Machine]) -> Demand:
    """Learners with no GPU go to the nodes that are kept for them, if there can be enough."""
    on_learner_node = not gpus and 0 < count <= sum(each.get(LEARNER_RESOURCE, 0) for each in machines)
    return Demand("learners", count, 0 if gpus or on_learner_node else 1, gpus, on_learner_node)


def possible_nodes() -> list[Machine]:
    """Those that autoscaling may reach, where that is known, and else those that are alive."""
    return (None if is_private() else _autoscaling_limit()) or _alive_nodes()


def _alive_nodes() -> list[Machine]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _autoscaling_limit() -> list[Machine] | None:
    on_head = ray.remote(num_cpus=0, resources={HEAD_NODE_RESOURCE_NAME: 0.001})
    return ray.get(on_head(largest_cluster).remote())


def check_capacity(demands: Sequence[Demand]) -> None:
    demands = [demand for demand in demands if demand.count]
    wanted = " and ".join(map(str, demands))
    nodes = _alive_nodes()
    if is_private():
        _check_this_machine(demands, nodes[0], wanted)
    elif not fit(demands, nodes):
        limit = _autoscaling_limit()
        if limit is not None and not fit(demands, limit or nodes):
            size = "grows to at most" if limit else "has"
            raise InputError(f"{wanted} cannot be placed: the cluster {size} {_describe(limit or nodes)}.")
        logger.warning("Waiting for the cluster to grow to fit %s.", wanted)


def fit(demands: Sequence[Demand], machines: Sequence[Machine]) -> bool:
    """Whether all actors find room, when those that need most are placed first."""
    free = [(machine.get("CPU", 0), machine.get("GPU", 0)) for machine in machines]
    for demand in sorted(demands, key=lambda demand: (demand.gpus, demand.cpus), reverse=True):
        left = demand.count
        for index, (cpus, gpus) in enumerate(free):
            room = [have / need for have, need in ((cpus, demand.cpus), (gpus, demand.gpus)) if need]
            placed = math.floor(min([left, *room]) + 1e-6)
            free[index] = (cpus - placed * demand.cpus, gpus - placed * demand.gpus)
            left -= placed
        if left:
            return False
    return True


def largest_cluster() -> list[Machine] | None:
    """On the head: the nodes that autoscaling may reach; [] without it; None if it cannot be known."""
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return None
    launcher_file = Path.home() / "ray_bootstrap_config.yaml"
    cluster = YAML(typ="safe").load(launcher_file) if launcher_file.exists() else {}
    nodes: list[Machine] = []
    for name, kind in cluster.get("available_node_types", {}).items():
        if not kind.get("resources"):
            return None
        workers = min(kind.get("max_workers", cluster["max_workers"]), cluster["max_workers"])
        nodes += [kind["resources"]] * (workers + (name == cluster["head_node_type"]))
    return nodes


def _check_this_machine(demands: Sequence[Demand], machine: Machine, wanted: str) -> None:
    cores = machine["CPU"]
    shared = {**machine, "CPU": CPUS_PER_CORE * cores}
    if max(demand.cpus for demand in demands) > cores or not fit(demands, [shared]):
        raise InputError(
            f"{wanted} cannot be placed: this machine has {cores:g} CPUs, each shared by at most "
            f"{CPUS_PER_CORE} actors, and {machine.get('GPU', 0):g} GPUs."
        )
    room = int(machine["memory"] // ACTOR_BYTES)
    if sum(demand.count for demand in demands) > room:
        raise InputError(f"{wanted} cannot be placed: this machine has memory for about {room} actors.")


def _describe(nodes: Sequence[Machine]) -> str:
    cpus, gpus = ([node.get(kind, 0) for node in nodes] for kind in ("CPU", "GPU"))
    return (
        f"{sum(cpus):g} CPUs and {sum(gpus):g} GPUs, "
        f"with at most {max(cpus):g} and {max(gpus):g} on any one node"
    )
