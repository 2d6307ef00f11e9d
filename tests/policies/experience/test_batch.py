"""Named batches, from a real replay."""

from functools import partial

import numpy as np
import pytest
import torch

from sparring.policies.experience import Batch
from sparring.policies.trainers import build_trainer
from tests.support.tasks import Graph

CHAIN = [dict.fromkeys((0, 1), move) for move in [(1, 1), (2, 2), (4, None)]]
VALUES = torch.tensor([10.0, 20.0, 40.0])


@pytest.mark.parametrize(
    ("n_step", "limit", "expected"),
    [
        (1, None, {0: 1 + 20 / 2, 1: 2 + 40 / 2, 2: 4}),
        (2, None, {0: 1 + 2 / 2 + 40 / 4, 1: 2 + 4 / 2, 2: 4}),
        (3, None, {0: 1 + 2 / 2 + 4 / 4, 1: 2 + 4 / 2, 2: 4}),
        (3, 2, {0: 1 + 2 / 2 + 40 / 4, 1: 2 + 40 / 2}),
    ],
)
def test_td_targets_bootstrap_after_n_steps_or_a_truncation(rollouts, n_step, limit, expected):
    algorithm = {"name": "dqn", "gamma": 0.5, "n_step": n_step}
    plan, (rollout,) = rollouts(partial(Graph, CHAIN, limit), 6, 1, algorithm=algorithm)
    trainer = build_trainer(plan.networks()["all"], 0)
    trainer.observe(rollout.transitions["all"], rollout.steps)
    starts = trainer.replay.draw(trainer.sequences, np.random.default_rng(0))
    batch = Batch({name: torch.tensor(array[0]) for name, array in trainer.gather(starts[None]).items()})
    targets = batch.td_targets(VALUES[batch.next_observation[:, 0].long()])
    assert set(zip(batch.observation[:, 0].tolist(), targets.tolist(), strict=True)) == expected.items()


def test_a_missing_field_is_named_beside_those_that_there_are():
    with pytest.raises(AttributeError, match='no field "advantages", only action, weights'):
        _ = Batch(action=torch.zeros(1), weights=torch.ones(1)).advantages
