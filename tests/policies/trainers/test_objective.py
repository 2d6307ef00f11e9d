"""What the training pass gives a loss, and takes from it."""

import numpy as np
import pytest
import torch

from sparring.policies.algorithms import GradientAlgorithm, Schedule, setting
from sparring.policies.executors.executor import SIGHTINGS
from sparring.policies.networks import ActorCritic
from sparring.policies.trainers import build_trainer


class Tracking(GradientAlgorithm):
    """Pulls a bias towards the scheduled `goal`."""

    recordable = True
    goal: Schedule = setting(0.0, "Where the bias should be.")

    def build_network(self, spec):
        return ActorCritic(spec)

    def loss(self, network, batch, outputs):
        batch.log(goal=self.goal, plain=self.momentum)
        return (network.actor.layer.bias - self.goal).square().sum()


@pytest.mark.parametrize("compiles", [False, True])
def test_a_schedule_reaches_the_loss_at_its_current_value(rollouts, compiles):
    keys = {"goal": [[0, 0.2], [0.5, 0.6], [1, -0.2]], "epochs": 5 * SIGHTINGS, "lr": 0.02, "momentum": 0.5}
    algorithm = {"name": f"{__name__}:Tracking", "compile": compiles, **keys}
    plan, (rollout,) = rollouts("CartPole-v1", 8, 1, algorithm=algorithm)
    trainer = build_trainer(network := plan.networks()["all"], 0)
    for progress, goal in {0: 0.2, 0.25: 0.4, 0.5: 0.6, 0.875: 0.0, 1: -0.2}.items():
        trainer.observe(rollout.transitions["all"], rollout.steps)
        trainer.update(progress)
        logged = trainer.statistics()
        assert (logged["goal"], logged["plain"]) == pytest.approx((goal, 0.5), abs=1e-5)
        np.testing.assert_allclose(network.actor.layer.bias.detach(), goal, atol=0.02)
    replayed = sum(recorded.calls for recorded in trainer.optimiser.executor._tapes.values())
    assert replayed == (trainer.updates - SIGHTINGS if compiles else 0)


def test_a_loss_that_is_not_one_number_is_named(rollouts, monkeypatch):
    monkeypatch.setattr(Tracking, "loss", lambda self, network, batch, outputs: torch.zeros(3))
    plan, (rollout,) = rollouts("CartPole-v1", 8, 1, algorithm=f"{__name__}:Tracking")
    trainer = build_trainer(plan.networks()["all"], 0)
    trainer.observe(rollout.transitions["all"], rollout.steps)
    with pytest.raises(TypeError, match=r"must be one number, but is a tensor of shape \(3,\)"):
        trainer.update(0.0)
