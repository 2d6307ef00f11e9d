"""Gang scheduling: a run's driver and actors are reserved together, so that runs cannot deadlock."""

from __future__ import annotations

from typing import Any

import ray
from ray import tune

from sparring.errors import InputError
from sparring.platform.cluster import Demand, check_capacity
from sparring.platform.cluster.connection import is_private
from sparring.platform.config import Resources


class _Driver(Demand):
    def __str__(self) -> str:
        return f"A run's driver ({self.cpus:g} CPUs and {self.gpus:g} GPUs)"


def check_room(resources: Resources, anywhere: bool) -> None:
    """Tune would wait for ever."""
    demands = _demands(resources, anywhere)
    check_capacity(demands)
    if not anywhere and demands[0].gpus > _this_node()["Resources"].get("GPU", 0):
        raise InputError("This node has too few GPUs. To learn on another, set resources.learners=1.")


def reservation(resources: Resources, anywhere: bool) -> tune.PlacementGroupFactory:
    """Unless `anywhere`, the driver stays on this node, where the results are."""
    demands, node = _demands(resources, anywhere), _this_node()
    driver, *actors = [{"CPU": each.cpus, "GPU": each.gpus} for each in demands for _ in range(each.count)]
    if is_private():  # its actors reserve no CPUs, and may outnumber them
        driver["CPU"] = min(sum(bundle["CPU"] for bundle in (driver, *actors)), node["Resources"]["CPU"])
        # The driver takes all of its own bundle, so the actors' GPUs must stay in theirs.
        actors = [{"GPU": bundle["GPU"]} for bundle in actors]
    if not anywhere:
        driver[f"node:{node['NodeManagerAddress']}"] = 0.001
    return tune.PlacementGroupFactory([driver, *(bundle for bundle in actors if any(bundle.values()))])


def _demands(resources: Resources, anywhere: bool) -> list[Demand]:
    gpus = 0 if resources.gpus_per_learner == "auto" else resources.gpus_per_learner
    driver_cpus = 1 if anywhere else min(1, _this_node()["Resources"].get("CPU", 0))  # a head may offer none
    return [
        _Driver("driver", 1, driver_cpus, 0 if resources.learners else gpus),
        Demand("runners", resources.runners, resources.cpus_per_runner, resources.gpus_per_runner),
        Demand("learners", resources.learners, 0 if gpus else 1, gpus),
    ]


def _this_node() -> dict[str, Any]:
    here = ray.get_runtime_context().get_node_id()
    return next(node for node in ray.nodes() if node["NodeID"] == here)
