"""The columns that an algorithm adds, and the rounds that it keeps."""

from typing import ClassVar

import numpy as np
import pytest
import torch

import sparring
from sparring.errors import InputError
from sparring.policies.algorithms import GradientAlgorithm, ReplayAlgorithm
from sparring.policies.networks import ActorCritic
from sparring.policies.trainers import build_trainer
from tests.support.toys import small

FROM_REPLAY = {"replay": 40, "warmup": 0, "steps_per_update": 8}


class Labelling:
    """Adds two columns that follow from a row's observation and action, and checks them in the loss."""

    def build_network(self, spec):
        return ActorCritic(spec)

    def add_columns(self, trainer, transitions):
        return {
            "doubled": 2 * transitions.observation[:, 0].astype(np.float64),
            "went_right": transitions.action[:, 0, 0] == 1,
        }

    def loss(self, network, batch, outputs):
        torch.testing.assert_close(batch.doubled, 2 * batch.observation, rtol=0, atol=0)
        torch.testing.assert_close(batch.went_right, batch.action[:, 0] == 1)
        batch.log(rows=(batch.weights > 0).sum())
        return -outputs["log_prob"] @ batch.weights


class OnPolicy(Labelling, GradientAlgorithm):
    epochs = 2


class FromReplay(Labelling, ReplayAlgorithm):
    pass


@pytest.mark.parametrize("memory", ["none", "gru"])
@pytest.mark.parametrize(("name", "keys"), [("OnPolicy", {}), ("FromReplay", FROM_REPLAY)])
def test_added_columns_reach_the_loss_beside_their_own_rows(rollouts, name, keys, memory):
    """The replay is small, so that it is overwritten twice."""
    algorithm = {"name": f"{__name__}:{name}", "minibatch": 8, "sequence": 4, **keys}
    plan, rounds = rollouts(
        "CartPole-v1", 16, 4, algorithm=algorithm, model={"hidden": [4], "memory": memory}
    )
    trainer = build_trainer(plan.networks()["all"], 0)
    for rollout in rounds:
        trainer.observe(rollout.transitions["all"], rollout.steps)
        trainer.update(0.0)
    assert trainer.updates >= 16
    assert trainer.statistics()["rows"] > 4


@pytest.mark.parametrize(("name", "missing"), [("weights", 0), ("reward", 0), ("short", 1)])
def test_a_column_with_a_taken_name_or_too_few_rows_is_refused(rollouts, monkeypatch, name, missing):
    monkeypatch.setattr(OnPolicy, "add_columns", lambda _, __, rows: {name: np.zeros(len(rows) - missing)})
    plan, (rollout,) = rollouts("CartPole-v1", 8, 1, algorithm=f"{__name__}:OnPolicy")
    trainer = build_trainer(plan.networks()["all"], 0)
    trainer.observe(rollout.transitions["all"], rollout.steps)
    with pytest.raises(InputError, match=f'adds the column "{name}"'):
        trainer.update(0.0)


class ThreeRounds(OnPolicy):
    rounds_kept = 3
    seen: ClassVar[list] = []

    def add_columns(self, trainer, transitions):
        self.seen.append({row.tobytes() for row in transitions.observation[transitions.ready]})
        return super().add_columns(trainer, transitions)


def test_the_latest_rounds_are_kept_also_through_a_checkpoint():
    keys = small(steps=4 * 32, env="CartPole-v1", output="run")
    sparring.train(**keys | {"algorithm": {"name": f"{__name__}:ThreeRounds", "batch": 32}})
    seen, before_resuming = ThreeRounds.seen, len(ThreeRounds.seen)
    sparring.resume("run", stop={"steps": 7 * 32})
    assert 3 < before_resuming < len(seen) - 1
    rounds = [now - before for now, before in zip(seen, [set(), *seen], strict=False)]
    assert min(map(len, rounds)) >= 32 - 4  # a copy may spend a step on its reset
    assert seen == [set().union(*rounds[max(last - 2, 0) : last + 1]) for last in range(len(seen))]
