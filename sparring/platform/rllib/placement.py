"""What each runner and learner asks of Ray."""

from __future__ import annotations

import logging
import pickle
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray import cloudpickle

from sparring.errors import InputError
from sparring.platform.cluster import Demand, check_capacity, runtime_env_for
from sparring.platform.cluster.capacity import fit, learner_demand, possible_nodes
from sparring.platform.cluster.connection import is_private
from sparring.platform.cluster.gpus import may_use_gpu
from sparring.platform.planning.memory import require_room
from sparring.platform.planning.plan import Plan
from sparring.platform.rllib.devices import for_gpu, has_gpu

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    gpus: float
    """Of each learner."""
    runner: dict[str, Any]
    learner: dict[str, Any]

    @staticmethod
    def of(plan: Plan) -> Placement:
        """Actor options for resources that the cluster can have; an InputError for others."""
        _check_gpus(plan)
        resources = plan.config.resources
        if not (resources.runners or resources.learners):
            return Placement(_local_gpus(plan), {}, {})
        runners = Demand("runners", resources.runners, resources.cpus_per_runner, resources.gpus_per_runner)
        learners = _learners(plan, runners)
        gpus = learners.gpus if resources.learners else _local_gpus(plan)
        check_capacity([runners, learners])
        for needs in plan.memory.values() if is_private() else ():
            require_room(needs)
        _check_picklable(plan)
        code = {"runtime_env": runtime_env_for(plan.config)}
        return Placement(gpus, runners.options | code, learners.options | code)


def _check_picklable(plan: Plan) -> None:
    try:
        cloudpickle.dumps(plan)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The config holds an object that cannot be sent to Ray actors ({error}). "
            "Name it as module:name, so that each actor makes its own."
        ) from None


def _check_gpus(plan: Plan) -> None:
    """Of the GPUs that were asked for by number. On a cluster, each actor checks its own node."""
    resources = plan.config.resources
    asked = 0 if resources.gpus_per_learner == "auto" else resources.gpus_per_learner
    if resources.learners > 1 and 0 < asked <= 0.5:
        raise InputError(
            f"resources.gpus_per_learner={asked:g} would put two learners on one GPU, which NCCL refuses. "
            "Give each learner a GPU of its own, or set resources.learners=1."
        )
    if asked > 1:
        logger.warning("A learner uses one GPU, and reserves %g. For more, raise resources.learners.", asked)
    if asked and not resources.learners and for_gpu(plan.networks(), is_auto=False) and not has_gpu():
        cause = "torch finds none on this machine" if may_use_gpu() else "this Ray actor has reserved none"
        raise InputError(
            f"resources.gpus_per_learner asks for a GPU, but {cause}. "
            "To learn on another node of a cluster, also set resources.learners=1."
        )


def _local_gpus(plan: Plan) -> float:
    """Of a learner in this process."""
    asked = plan.config.resources.gpus_per_learner
    return int(has_gpu() and bool(for_gpu(plan.networks(), is_auto=True))) if asked == "auto" else asked


def _learners(plan: Plan, runners: Demand) -> Demand:
    count, gpus = plan.config.resources.learners, plan.config.resources.gpus_per_learner
    # In a placement group, Tune has reserved what was asked for, and no more.
    nodes = [] if not count or ray.util.get_current_placement_group() else possible_nodes()
    if gpus == "auto":
        has_room = nodes and fit([replace(runners, cpus=0), Demand("learners", count, 0, 1)], nodes)
        gpus = int(bool(has_room and for_gpu(plan.networks(), is_auto=True)))
    return learner_demand(count, gpus, nodes)
