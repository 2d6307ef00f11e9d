"""Every kind of network learns and acts from tapes as it does in torch."""

import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces

from sparring.policies.executors import Executor
from sparring.policies.executors.executor import SIGHTINGS, record
from tests.policies.test_odd_spaces import NUMBERS, sampled
from tests.policies.test_optimiser import trainer_and_batches

MIXED = spaces.Dict(numbers=NUMBERS, bits=spaces.MultiBinary(3), code=spaces.MultiDiscrete([2, 3]))
GRU = {"model": {"hidden": [8], "memory": "gru"}}
WHOLLY_TAPED = {
    "dqn": {"env": "CartPole-v1", "algorithm": {"name": "dqn", "double": True}},
    "c51": {"env": "FrozenLake-v1", "algorithm": {"name": "c51", "n_step": 3}},
    "soft-q": {"env": "tic-tac-toe", "algorithm": {"name": "soft-q", "head": "categorical", "lambda": 0.5}},
    "ppo": {"env": "tic-tac-toe", "algorithm": "ppo"},
    "mmd": {"env": "Pendulum-v1", "algorithm": "mmd"},
    "sac": {"env": "Pendulum-v1", "algorithm": "sac"},
}
OTHERS = {
    "qr-dqn": {"env": "CartPole-v1", "algorithm": {"name": "qr-dqn", "prioritized": True}},
    "qmix": {"env": "spread", "algorithm": {"name": "qmix", "n_step": 2}},
    "mappo with memory": {"env": "spread", "algorithm": {"name": "mappo", "sequence": 3}, **GRU},
    "dqn with memory": {"env": "CartPole-v1", "algorithm": {"name": "dqn", "sequence": 3}, **GRU},
    "convolution": {"env": "connect-four", "algorithm": "ppo"},
    "floats and bytes": {"env": sampled(MIXED), "algorithm": "ppo"},
    "implicit": {
        "env": "Pendulum-v1",
        "algorithm": {"name": "sac", "head": "implicit", "risk": 0.5, "n_step": 2},
    },
    "stein": {"env": "multi-goal", "algorithm": {"name": "soft-q", "head": "quantile", "atoms": 4}},
}


@pytest.mark.parametrize("name", WHOLLY_TAPED | OTHERS)
def test_gradients_and_moves(name):
    config = (WHOLLY_TAPED | OTHERS)[name]
    trainer, batches = trainer_and_batches(
        config | {"model": {"hidden": [16], "precision": "float32"} | config.get("model", {})}
    )
    network, gradient = trainer.network, trainer.optimiser.gradient
    tape, _ = record(gradient, batches[-2])
    assert name in OTHERS or not tape.calls_to_torch
    trainer.optimiser.step(batches[-1], 0.01)
    trainer.after_step()
    for ours, theirs in zip(tape(batches[-1]), gradient(*network.tensors(*batches[-1])), strict=True):
        torch.testing.assert_close(torch.from_numpy(ours), theirs, rtol=1e-3, atol=1e-5)

    executor, rng = Executor(True), np.random.default_rng(0)
    earlier, seen = ([each[: len(batch[3])] for each in batch[:4]] for batch in batches[-2:])
    for _ in range(SIGHTINGS if name != "stein" else 0):
        network.act(*earlier, rng, "train", executor)
    taped = network.act(*seen, copy.deepcopy(rng), "train", executor)
    for ours, theirs in zip(taped, network.act(*seen, rng, "train"), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)
