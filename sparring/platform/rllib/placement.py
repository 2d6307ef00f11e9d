"""What each runner and learner asks of Ray."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray import cloudpickle

from sparring.errors import InputError
from sparring.platform.cluster import Demand, check_capacity, runtime_env_for
from sparring.platform.planning.plan import Plan

GPU_PARAMETERS = 500_000
"""A dense network of fewer is expected to lose more in launching kernels than a GPU saves."""


@dataclass(frozen=True)
class Placement:
    gpus: float
    """Of each learner."""
    runner: dict[str, Any]
    learner: dict[str, Any]

    @staticmethod
    def of(plan: Plan) -> Placement:
        """Actor options for resources that the cluster can have; an InputError for others."""
        resources, gpus = plan.config.resources, _gpus_per_learner(plan)
        if not (resources.runners or resources.learners):
            return Placement(gpus, {}, {})
        runners = Demand("runners", resources.runners, resources.cpus_per_runner, resources.gpus_per_runner)
        learners = Demand("learners", resources.learners, 0 if gpus else 1, gpus)
        check_capacity([runners, learners])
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


def _gpus_per_learner(plan: Plan) -> float:
    resources = plan.config.resources
    if resources.gpus_per_learner != "auto":
        if resources.gpus_per_learner and not resources.learners and not torch.cuda.is_available():
            raise InputError(
                "resources.gpus_per_learner asks for a GPU, but torch finds none on this machine. "
                "To learn on another node of a cluster, also set resources.learners=1."
            )
        return resources.gpus_per_learner
    if not resources.learners:
        available = torch.cuda.is_available()
    elif ray.util.get_current_placement_group():  # Tune has reserved what was asked for, and no more
        available = False
    else:
        spare = ray.cluster_resources().get("GPU", 0) - resources.runners * resources.gpus_per_runner
        available = spare >= resources.learners
    return int(available and any(map(_repays_gpu, plan.networks().values())))


def _repays_gpu(network: torch.nn.Module) -> bool:
    weights = list(network.parameters())
    convolves = any(weight.ndim == 4 for weight in weights)
    return convolves or sum(map(torch.numel, weights)) >= GPU_PARAMETERS
