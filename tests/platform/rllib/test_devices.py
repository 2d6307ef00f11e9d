"""Which policy goes where, on a simulated GPU."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import ray
import torch
from ruamel.yaml import YAML

import sparring
from sparring import InputError
from sparring.platform.cluster import capacity, connection
from sparring.platform.config import load_config
from sparring.platform.planning import memory
from sparring.platform.planning.planner import make_plan
from sparring.platform.rllib import collective, placement
from sparring.platform.rllib.devices import learner_networks
from sparring.platform.rllib.placement import Placement
from sparring.policies.trainers import process_groups
from tests.support.simulated_gpu import CPU, CUDA, simulated_gpu
from tests.support.toys import small

WIDE, NARROW = {"hidden": [1024, 512]}, {"hidden": [8]}


def plan_of(**keys):
    return make_plan(load_config({"env": "tic-tac-toe", "algorithm": "ppo"} | keys))


def beside_a_table(model):
    table = {"agents": ["player_2"], "algorithm": "q-learning"}
    return {"net": {"agents": ["player_1"], "model": model}, "table": table}


@pytest.mark.parametrize(
    ("asked", "model", "device"),
    [("auto", WIDE, CUDA), ("auto", NARROW, CPU), (1, NARROW, CUDA), (0, WIDE, CPU)],
)
def test_each_policy_has_its_own_device_and_a_table_stays_on_the_cpu(asked, model, device):
    plan = plan_of(policies=beside_a_table(model), resources={"gpus_per_learner": asked})
    with simulated_gpu():
        networks = learner_networks(plan, Placement.of(plan).gpus)
        assert {name: each.device for name, each in networks.items()} == {"net": device, "table": CPU}


@pytest.mark.parametrize("in_a_table", [False, True])
@pytest.mark.parametrize(
    ("precision", "compiles", "expected"), [("auto", "auto", ("bfloat16", True)), ("float32", False, None)]
)
def test_what_was_auto_is_chosen_again_for_the_gpu(monkeypatch, in_a_table, precision, compiles, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    keys = {
        "model": {"precision": precision, "conv": [{"channels": 2, "kernel": 12, "stride": 12}], **NARROW},
        "algorithm": {"name": "ppo", "compile": compiles},
    }
    plan = plan_of(
        env="benchmarks.gpu.drift:Drift",
        **{"policies": {"agent": {"agents": "*", **keys}}} if in_a_table else keys,
    )
    planned = plan.policy_specs["agent"]
    assert (planned.model.precision, planned.algorithm.compile) == ("float32", False)
    with simulated_gpu():
        network = learner_networks(plan, 1)["agent"]
    assert (network.spec.model.precision, network.is_recorded) == (expected or ("float32", False))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_gpu_that_torch_cannot_use_is_never_given_up_in_silence(caplog):
    with pytest.raises(InputError, match="cannot use"):
        learner_networks(plan_of(resources={"gpus_per_learner": 1}), 1)
    with caplog.at_level(logging.WARNING):
        learner_networks(plan_of(model=WIDE), 1)
    assert "computes on the CPU" in caplog.text


def test_two_learners_on_one_gpu_are_refused():
    with pytest.raises(InputError, match="two learners on one GPU"):
        Placement.of(plan_of(resources={"learners": 2, "gpus_per_learner": 0.5}))
    with pytest.raises(InputError, match=r"Two learners are on one GPU \(b\)"):
        process_groups.can_use_nccl(["a", "b", "b"])
    assert process_groups.can_use_nccl(["a", "b"])


def test_learners_agree_on_gloo_if_one_has_no_gpu(monkeypatch, tmp_path):
    monkeypatch.setattr(process_groups, "_gpu_name", lambda device: "a" * (device == CUDA))

    def reduce(rank):
        with connection.loopback_only():
            group = collective.TorchCollective(str(tmp_path / "store"), rank, 2, [CUDA, CPU][rank])
        group.sum(tensor := torch.tensor([1.0 + rank]))
        return group, tensor.item()

    with connection.loopback_only(), ThreadPoolExecutor(2) as pool:
        assert [found for _, found in pool.map(reduce, range(2))] == [3, 3]


@pytest.mark.parametrize(("learners", "model", "gpus"), [(4, WIDE, 1), (5, WIDE, 0), (1, NARROW, 0)])
def test_auto_counts_the_gpu_nodes_that_autoscaling_may_start(monkeypatch, tmp_path, learners, model, gpus):
    launched = YAML(typ="safe").load(Path(sparring.__file__).parents[1] / "cluster.yaml")
    YAML().dump(launched, tmp_path / "ray_bootstrap_config.yaml")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr(capacity, "_alive_nodes", lambda: [{"CPU": 0}])
    monkeypatch.setattr(capacity, "_autoscaling_limit", capacity.largest_cluster)
    monkeypatch.setattr(ray.util, "get_current_placement_group", lambda: None)  # which would start Ray
    monkeypatch.setattr(placement, "runtime_env_for", lambda _: {})
    options = Placement.of(plan_of(model=model, resources={"learners": learners})).learner
    assert options["num_gpus"] == gpus
    assert ("resources" in options) == (learners == 1)  # on a node that is kept for learners


def test_a_remote_learners_memory_is_checked_on_its_node_and_not_the_drivers(monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 2**30)
    algorithm = {"name": "dqn", "replay": 30_000_000}
    with pytest.raises(InputError, match=r"algorithm\.replay needs"):
        plan_of(algorithm=algorithm)
    with pytest.raises(InputError, match=r"algorithm\.replay needs"):
        learner_networks(plan_of(algorithm=algorithm, resources={"learners": 1}), 0)
    assert learner_networks(plan_of(algorithm=algorithm, resources={"learners": 4}), 0)


def test_a_checkpoint_goes_from_the_gpu_to_the_cpu_and_back(tmp_path):
    def continued(gpus, state=None):
        config = sparring.rllib_config(**small("dqn", steps=3200, resources={"gpus_per_learner": gpus}))
        algorithm = config.build_algo()
        try:
            if state:
                algorithm.set_state(state)
                np.testing.assert_equal(algorithm.get_state()["learners"], state["learners"])
            for _ in range(2):
                algorithm.train()
            assert algorithm.get_module().network.device == (CUDA if gpus else CPU)
            return algorithm.get_state()
        finally:
            algorithm.stop()

    with simulated_gpu():
        state = continued(1)
    state = continued(0, state)
    with simulated_gpu():
        continued(1, state)
