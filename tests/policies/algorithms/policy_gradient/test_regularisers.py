"""The magnet and the barrier, against torch's distributions and numbers worked by hand."""

import math

import pytest
import torch
from torch.distributions import Categorical, Normal, kl_divergence

from sparring.envs.spaces import ActionLayout, Space
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.networks.actions import ActionHead
from sparring.policies.trainers import build_trainer

MASK = torch.tensor([[True, True, False]])


def head(space):
    return ActionHead(1, ActionLayout(space))


def test_the_divergence_adds_that_of_legal_choices_and_of_numbers():
    space = Space.tuple_of([Space.discrete(3), Space.box(-1, 1, (1,))])
    own, other = head(space), head(space)
    other.log_deviation.data.fill_(0.3)
    ours, theirs = torch.tensor([[1.0, 0, 9, 0.2]]), torch.tensor([[0.0, 2, -9, -0.5]])
    choices = kl_divergence(Categorical(logits=ours[0, :2]), Categorical(logits=theirs[0, :2]))
    numbers = kl_divergence(Normal(0.2, math.exp(-0.5)), Normal(-0.5, math.exp(0.3)))
    assert own.kl_divergence(ours, other, theirs, MASK).item() == pytest.approx((choices + numbers).item())


def test_the_barrier_lifts_an_action_that_is_all_but_ruled_out():
    logits = torch.tensor([[0.0, -50, 9]], requires_grad=True)
    barrier = head(Space.discrete(3)).barrier(logits, MASK)
    barrier.backward()
    assert barrier.item() == pytest.approx(25)
    assert logits.grad[0].tolist() == pytest.approx([0.5, -0.5, 0])


def test_the_magnet_trails_by_its_lag_and_is_saved():
    standing_still = {"algorithm.lr": 0, "algorithm.baseline": False}
    plan = make_plan(load_config("rock-paper-scissors", {"algorithm.magnet_lag": 0.1, **standing_still}))
    trainer, restored = (build_trainer(plan.networks()["player"], 0) for _ in range(2))
    start = trainer.optimiser.weights.clone()
    trainer.optimiser.weights += 1
    rollout = TrainingSampler(plan, plan.networks(), 0).sample()
    for progress in (0.05, 0.1):
        trainer.observe(rollout.transitions["player"], rollout.steps)
        trainer.update(progress)
    restored.load_state(trainer.state())
    assert (restored.magnet.weights - start).numpy() == pytest.approx(1 - 1 / math.e, abs=1e-5)


def test_the_regularisers_grow_firmer_as_the_advantages_vanish_also_after_a_resume():
    plan = make_plan(load_config("rock-paper-scissors"))
    trainer, restored = (build_trainer(plan.networks()["player"], 0) for _ in range(2))
    assert [trainer.magnet.firmness(square) for square in (10, 50, 3, 1.5, 1e-9, 0)] == [
        1,
        1,
        1,
        16,
        100,
        1,
    ]
    restored.load_state(trainer.state())
    assert restored.magnet.firmness(1) == 81
