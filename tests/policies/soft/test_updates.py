"""Updates that draw on chance still trace, keep to their device, and repeat from their seed."""

import copy

import pytest
import torch
from sparring.policies.trainers.gradient import Gradient

from sparring.policies.trainers import build_trainer
from tests.policies.test_optimiser import trainer_and_batch

pytestmark = pytest.mark.parametrize(
    ("env", "algorithm"),
    [
        ("Pendulum-v1", {"name": "sac", "head": "implicit", "risk": 0.5, "n_step": 2, "prioritized": True}),
        ("multi-goal", {"name": "soft-q", "head": "quantile", "atoms": 4}),
    ],
    ids=["sac", "soft-q"],
)


def test_the_update_is_a_pure_function_of_its_batch(env, algorithm):
    trainer, batch = trainer_and_batch({"env": env, "algorithm": algorithm})
    traced = Gradient(trainer.objective, "trace").trace(batch)
    trainer.after_step()
    torch.testing.assert_close(tuple(traced(*batch)), tuple(trainer.gradient(batch)))

    elsewhere = build_trainer(copy.deepcopy(trainer.network).to("meta"), 0)
    assert elsewhere.gradient([tensor.to("meta") for tensor in batch])[0].is_meta


def test_a_run_repeats_from_its_seed(env, algorithm):
    first, second = (trainer_and_batch({"env": env, "algorithm": algorithm})[0] for _ in range(2))
    assert first.optimiser.weights.equal(second.optimiser.weights)
