"""Every kind of network learns and acts from tapes as it does in torch."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces

from sparring.policies.algorithms.q_learning.continuous.network import ROWS_AT_ONCE
from sparring.policies.executors import Executor
from sparring.policies.executors.executor import SIGHTINGS, record
from sparring.policies.experience import Inputs
from tests.support.tasks import NUMBERS, sampled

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
CASES = WHOLLY_TAPED | OTHERS
assert_close = partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-5)


def in_float32(name):
    return CASES[name] | {"model": {"hidden": [16], "precision": "float32"} | CASES[name].get("model", {})}


def first_decisions(batch):
    """One for each of its sequences."""
    return Inputs(*(batch[field][: len(batch["memory"])] for field in Inputs._fields))


@pytest.mark.parametrize("name", CASES)
def test_gradients_and_moves(trainer_and_batches, name):
    trainer, (*_, earlier, batch) = trainer_and_batches(in_float32(name))
    network, gradient = trainer.network, partial(trainer.optimiser.gradient, tuple(batch))
    tape, _ = record(gradient, [*earlier.values()])
    assert name in OTHERS or not tape.calls_to_torch
    trainer.optimiser.step(tuple(batch), [*batch.values()], 0.01)
    trainer.after_step()
    for ours, theirs in zip(
        tape([*batch.values()]), gradient(*network.tensors(*batch.values())), strict=True
    ):
        torch.testing.assert_close(torch.from_numpy(ours), theirs, rtol=1e-3, atol=1e-5)

    if hasattr(network, "epsilon"):
        network.epsilon.zero_()  # random moves would hide the network's
    compare = compare_stein_moves if name == "stein" else compare_moves
    compare(network, first_decisions(earlier), first_decisions(batch))


def compare_moves(network, earlier, seen):
    executor, rng = Executor(True), np.random.default_rng(0)
    for _ in range(SIGHTINGS):
        network.act(earlier, rng, "train", executor)
    taped = network.act(seen, copy.deepcopy(rng), "train", executor)
    # An executor with no tape, or with one that it has found wrong, answers from torch.
    assert [recorded.calls for recorded in executor._tapes.values()] == [1]
    for ours, theirs in zip(taped, network.act(seen, rng, "train"), strict=True):
        assert_close(ours, theirs)


def compare_stein_moves(network, earlier, seen):
    """`act` never uses a tape for this sampler, so its moves are drawn here from a tape's candidates."""

    def propose(noise, *inputs):
        found = network.candidates(network.features(Inputs(*inputs))[0], noise)
        return [found.points.tanh(), found.policy]

    rng, count = np.random.default_rng(0), ROWS_AT_ONCE
    earlier, seen = (Inputs(*(field[:count] for field in each)) for each in (earlier, seen))
    noise = rng.standard_normal((2, count, network.sampler.draws, network.dimensions), np.float32)
    tape, _ = record(propose, [-noise, *earlier])
    actions, policy = tape([noise, *seen])
    chosen = (policy.cumsum(1) <= rng.random((count, 1))).sum(1)
    moves = network.act(seen, np.random.default_rng(0), "train", Executor(True))
    assert_close(moves.drawn, actions[np.arange(count), chosen])
