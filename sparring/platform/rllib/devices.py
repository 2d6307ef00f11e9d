"""Each policy's device and precision, and torch's threads, chosen in the process where the work runs."""

import logging
import math
import socket
from collections.abc import Mapping
from dataclasses import replace

import ray
import torch

from sparring.errors import InputError
from sparring.platform.cluster.connection import is_private
from sparring.platform.cluster.gpus import hide_unreserved_gpus, may_use_gpu
from sparring.platform.planning.memory import of_a_learner, of_a_runner, require_room
from sparring.platform.planning.plan import Plan
from sparring.platform.process.threads import wanted_threads
from sparring.policies.executors.precision import fastest_precision
from sparring.policies.networks import Network
from sparring.policies.spec import PolicySpec

logger = logging.getLogger(__name__)

GPU_PARAMETERS = 500_000
"""A dense network of fewer is expected to lose more in launching kernels than a GPU saves."""

Networks = Mapping[str, Network]


def learner_networks(plan: Plan, gpus: float) -> dict[str, Network]:
    """Each on its device, for a learner that has reserved `gpus`. An actor also gets its threads."""
    resources = plan.config.resources
    for needs in plan.memory.values() if resources.learners else ():
        require_room(of_a_learner(needs, resources.learners))
    networks = _placed(plan, gpus, is_auto=resources.gpus_per_learner == "auto")
    if resources.learners:
        torch.set_num_threads(_learner_threads(plan, networks))
    return networks


def runner_networks(plan: Plan) -> dict[str, Network]:
    """The same for a runner that is an actor."""
    resources = plan.config.resources
    for needs in plan.memory.values():
        require_room(of_a_runner(needs))
    torch.set_num_threads(max(1, math.floor(resources.cpus_per_runner)))
    return _placed(plan, resources.gpus_per_runner, is_auto=False)


def device_of(networks: Networks) -> torch.device:
    """The GPU, if any of them is on it."""
    return next((each.device for each in networks.values() if each.device.type != "cpu"), torch.device("cpu"))


def has_gpu() -> bool:
    return may_use_gpu() and torch.cuda.is_available()


def for_gpu(networks: Networks, is_auto: bool) -> list[str]:
    """Those that go to a GPU if there is one. Tables and bandits never do: they learn in numba."""
    neural = {name: each for name, each in networks.items() if each.algorithm.rows_per_update}
    return [name for name, each in neural.items() if not is_auto or _repays_gpu(each)]


def _repays_gpu(network: Network) -> bool:
    weights = list(network.parameters())
    convolves = any(weight.ndim == 4 for weight in weights)
    return convolves or sum(map(torch.numel, weights)) >= GPU_PARAMETERS


def _placed(plan: Plan, gpus: float, is_auto: bool) -> dict[str, Network]:
    hide_unreserved_gpus()
    on_gpu = for_gpu(plan.networks(), is_auto) if gpus else []
    if on_gpu and not has_gpu():
        problem = f"Ray assigned a GPU on {socket.gethostname()} that torch {torch.__version__} cannot use"
        if not is_auto:
            raise InputError(f"{problem}. Install a driver and a CUDA build of torch, or ask for no GPU.")
        logger.warning("%s, so this learner computes on the CPU.", problem)
        on_gpu = []
    devices = {name: "cuda" if name in on_gpu else "cpu" for name in plan.policy_specs}
    specs = {name: _chosen_again(plan, name, device) for name, device in devices.items()}
    for name in on_gpu:
        logger.info('Policy "%s" is on the GPU, in %s.', name, specs[name].model.precision)
    return {
        name: each.to(devices[name]) for name, each in replace(plan, policy_specs=specs).networks().items()
    }


def _chosen_again(plan: Plan, name: str, device_type: str) -> PolicySpec:
    """Planning decided these two `auto` settings for the driver's CPU."""
    spec, chosen = plan.policy_specs[name], plan.config.provenance.chosen

    def was_auto(key: str) -> bool:
        return bool(spec.algorithm.rows_per_update) and (key in chosen or f"policies.{name}.{key}" in chosen)

    if was_auto("model.precision"):
        spec = replace(spec, model=replace(spec.model, precision=fastest_precision(device_type)))  # type: ignore[arg-type]
    if was_auto("algorithm.compile") and device_type == "cuda":
        spec = replace(spec, algorithm=replace(spec.algorithm, compile=True))  # type: ignore[call-arg]
    return spec


def _learner_threads(plan: Plan, networks: Networks) -> int:
    """Its share of the cores that no runner has."""
    import joblib  # unlike os and torch, it knows a container's quota

    resources = plan.config.resources
    wanted = wanted_threads([each for each in networks.values() if each.device.type == "cpu"])
    if wanted == 1 or ray.util.get_current_placement_group():  # in a sweep, the other cores are other runs'
        return 1
    here, cores = ray.get_runtime_context().get_node_id(), joblib.cpu_count()
    if is_private():
        cores = min((cores - resources.runners) // resources.learners, plan.threads)
    elif any(node["NodeID"] == here and node["Resources"].get("CPU") for node in ray.nodes()):
        spare = ray.cluster_resources()["CPU"] - resources.runners * resources.cpus_per_runner
        cores = min(cores, spare) // resources.learners
    return max(min(wanted, int(cores)), 1)
