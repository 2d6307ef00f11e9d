"""A tape that differs from torch by more than rounding is dropped, and the user's code gets none."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from sparring.policies.executors import Executor
from sparring.policies.executors.executor import SIGHTINGS, record
from sparring.policies.executors.tape import checking, lowering
from sparring.policies.networks import build_network
from sparring.policies.networks.heads import ScalarHead
from sparring.policies.trainers import build_trainer

CPU = torch.device("cpu")
CALLS = SIGHTINGS + 20


@pytest.fixture(autouse=True)
def all_notices(caplog):
    caplog.set_level(logging.INFO, "sparring.policies.executors")


def test_numpy_in_a_function_is_not_frozen(caplog):
    def doubled(x):
        return [torch.from_numpy(2 * x.numpy()) + 1]

    executor = Executor(True)
    for rows in np.random.default_rng(0).random((CALLS, 3, 2), np.float32):
        np.testing.assert_array_equal(executor.by_row(doubled, [rows], CPU)[0], 2 * rows + 1)
    assert "doubled runs in torch" in caplog.text


def weights_after_updates(batches, network, compiles):
    algorithm = replace(network.spec.algorithm, compile=compiles)
    optimiser = build_trainer(build_network(replace(network.spec, algorithm=algorithm)), 0).optimiser
    for step in range(CALLS):
        batch = batches[step % len(batches)]
        optimiser.step(tuple(batch), [*batch.values()], 0.01)
    return optimiser.weights


@pytest.fixture(scope="module")
def batches(trainer_and_batches):
    trainer, batches = trainer_and_batches({"env": "CartPole-v1", "algorithm": "ppo"})
    return batches, trainer.network


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (lambda p, out, slope, y: p.copy(out, slope), "from torch's"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda p, out, *read: p.emit(lambda *_: [][0], [out], read), "IndexError"),
    ],
    ids=["a wrong gradient", "a failure to lower", "a failure to replay"],
)
def test_a_faulty_tape_changes_no_weight(batches, broken, reason, monkeypatch, caplog):
    monkeypatch.setitem(lowering.LOWERINGS, "tanh_backward", broken)
    assert weights_after_updates(*batches, True).equal(weights_after_updates(*batches, False))
    assert reason in caplog.text


def test_checks_do_not_change_what_a_seed_gives(batches, monkeypatch, caplog):
    with_checks = weights_after_updates(*batches, True)
    monkeypatch.setattr(checking, "checked", lambda tape, _, *given: tape(*given))
    assert with_checks.equal(weights_after_updates(*batches, True))
    assert not caplog.text


def test_a_tie_that_rounding_breaks_is_no_mismatch():
    rng = np.random.default_rng(0)
    column = rng.standard_normal(200, np.float32)
    weights = torch.tensor(np.stack([rng.permutation(column) for _ in range(4)], 1))

    def best(x):
        return [(x @ weights).argmax(1)]

    rows = np.repeat(rng.standard_normal((50, 1), np.float32), 200, 1)
    tape, plain = record(best, [rows])
    (chosen,) = checking.checked(tape, lambda: [best(torch.tensor(rows))[0].numpy()], [rows], None)
    assert (chosen != plain[0]).any()
    assert (chosen == tape([rows])[0]).all()


def test_bfloat16_raises_no_alarm(trained, caplog):
    algorithm = {"name": "dqn", "double": True, "compile": True}
    trained("CartPole-v1", algorithm, 600, model={"hidden": [16], "precision": "bfloat16"})
    assert not caplog.text


def test_float64_observations_are_centred_exactly_and_without_torch():
    mean = torch.tensor([1.7e9], dtype=torch.float64)
    tape, _ = record(lambda rows: [(rows[:, :1] - mean).float() * 2], [np.zeros((1, 2))])
    mean += 1
    assert tape([np.array([[1.7e9 + 1 + 2**-20, 0]])])[0].tolist() == [[2**-19]]
    assert not tape.calls_to_torch


class Unruly(nn.Module):
    """It does all that a tape would freeze, and some of it only late."""

    def __init__(self):
        super().__init__()
        self.lstm, self.norm, self.calls = nn.LSTM(4, 4), nn.BatchNorm1d(4), 0

    def forward(self, x):
        self.calls += 1
        x = torch.from_numpy(np.tanh(x.detach().numpy())) * (1 + self.calls // 50 % 2)
        return self.norm(self.lstm(x[None])[0][0]) * (2 if x.sum().item() > 0 else 1)


class Counting(ScalarHead):
    calls = 0

    def loss(self, outputs, target):
        self.calls += 1
        return super().loss(outputs, target) * (1 + self.calls // 50)


@pytest.mark.parametrize(
    ("algorithm", "model"),
    [
        ({"name": "ppo"}, {"network": f"{__file__}:Unruly"}),
        ({"name": "dqn", "head": f"{__file__}:Counting"}, {}),
    ],
    ids=["network", "head"],
)
def test_the_users_code_is_never_taped(trained, algorithm, model, caplog):
    told, plain = (
        next(iter(trained("CartPole-v1", algorithm | {"compile": each}, 600, model=model).networks.values()))
        for each in (True, False)
    )
    torch.testing.assert_close(told.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert "algorithm.compile has no effect" in caplog.text
    saved_as_true = replace(told.spec, algorithm=replace(told.spec.algorithm, compile=True))
    assert not build_network(saved_as_true).new_executor().records
