from functools import cache
from unittest.mock import patch

import numpy as np
import onnxruntime
import pytest
from gymnasium.vector.utils import concatenate, create_empty_array
from tree import flatten

from sparring.envs.views import gymnasium_space
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.export import Standalone, to_onnx
from sparring.policies.trainers import build_trainer


@pytest.fixture(scope="session")
def trainer_and_batches():
    """A trainer some way into a run, and its minibatches, as arrays by field."""

    def trainer_and_batches(config):
        plan = make_plan(load_config({"model": {"hidden": [8]}, "stop": {"steps": 2000}} | config))
        networks = plan.networks()
        ((name, network),) = networks.items()
        trainer, sampler, batches = build_trainer(network, 0), TrainingSampler(plan, networks, 0), []
        trainer.objective.register_forward_pre_hook(
            lambda _, given: batches.append(
                {name: each.numpy() for name, each in zip(given[0], given[1:], strict=True)}
            )
        )
        while trainer.updates < 4:
            rollout = sampler.sample()
            trainer.observe(rollout.transitions[name], rollout.steps)
            trainer.update(0.0)
        return trainer, batches

    return trainer_and_batches


@pytest.fixture(scope="session")
def one_onnx_registry():
    """torch makes the same table of operators anew for each export, which takes a quarter of its time."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    with patch.object(ONNXRegistry, "from_torchlib", staticmethod(cache(ONNXRegistry.from_torchlib))):
        yield


@pytest.fixture(scope="session")
def agree(one_onnx_registry):
    """Over three moves, so that memory counts, and for batches on both sides of the traced size."""

    def agree(model, policy, agents):
        session, network = onnxruntime.InferenceSession(model), policy.network_of(agents[0])
        inputs, outputs = (
            [port.name for port in side] for side in (session.get_inputs(), session.get_outputs())
        )
        space, rng = gymnasium_space(network.spec.observation), np.random.default_rng(0)
        space.seed(0)
        for count in (1, 40):
            tables, seats = [policy.fork() for _ in range(count)], rng.integers(len(agents), size=count)
            memory = np.zeros((count, network.memory_size), np.float32)
            for _ in range(3 if network.memory_size else 1):
                seen = [space.sample() for _ in range(count)]
                masks = rng.integers(2, size=(count, network.layout.mask_width), dtype=np.int8)
                masks[:, -1:] = 1
                leaves = flatten(concatenate(space, seen, create_empty_array(space, count)))
                feed = dict(zip(inputs, leaves, strict=False)) | {
                    "mask": masks,
                    "seat": seats,
                    "memory": memory,
                }
                got = dict(
                    zip(outputs, session.run(None, {name: feed[name] for name in inputs}), strict=True)
                )
                memory = got.get("next_memory")
                for row, table in enumerate(tables):
                    asked = seen[row], agents[seats[row]], masks[row] if network.spec.masked else None
                    for name in {"value", "q_values"} & set(got):
                        own = getattr(table, name)(*asked)
                        np.testing.assert_allclose(got[name][row], own, rtol=1e-4, atol=1e-4)
                        assert got[name][row].shape == np.shape(own)
                    if network.layout.choices:
                        assert got["probabilities"][row] == pytest.approx(
                            table.probabilities(*asked), abs=1e-5
                        )
                    if getattr(network.spec.algorithm, "policy", None):  # it never plays greedily
                        assert (
                            got["probabilities"][row].max() == got["probabilities"][row, got["action"][row]]
                        )
                        continue
                    for name, leaf in zip(outputs, flatten(table.act(*asked, greedy=True)), strict=False):
                        np.testing.assert_allclose(got[name][row], leaf, rtol=0, atol=1e-5, strict=True)
        return inputs, outputs

    return agree


@pytest.fixture(scope="session")
def exported_agrees(agree):
    def exported_agrees(policy, values=False):
        (network,) = policy.networks.values()
        return agree(to_onnx(Standalone(network, values=values)), policy, network.spec.agents)

    return exported_agrees
