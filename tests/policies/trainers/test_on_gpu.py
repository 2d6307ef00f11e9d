"""Every family, on a simulated GPU, against itself on the CPU."""

import logging
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

from benchmarks.gpu.drift import Drift
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.executors import device_column, executor
from sparring.policies.trainers.collective import ALONE
from tests.support.simulated_gpu import simulated_gpu
from tests.support.tasks import Cue

EXAMPLES = Path(__file__).parents[3] / "examples"
WIDE = 2000
WIDE_ENV = partial(Cue, spaces.Box(-1, 1, (WIDE,)), lambda _, rng: rng.random(WIDE, np.float32))
MIXED_ENV = partial(
    Cue,
    spaces.Tuple([spaces.Box(-9, 9, (2,)), spaces.MultiBinary(3), spaces.Discrete(2)]),
    lambda cue, rng: (rng.random(2, np.float32), rng.integers(2, size=3, dtype=np.int8), cue),
)
COARSE = {"model": {"hidden": [8], "conv": [{"channels": 2, "kernel": 12, "stride": 12}]}}
EPOCHS = {"epochs": 2, "minibatch": 8}
REPLAY = {"warmup": 0, "steps_per_update": 4, "minibatch": 8, "target_every": 2, "replay": 40}
MEMORY = {"model": {"hidden": [8], "memory": "gru"}}
ROUNDS = 3


def case(env, name, settings, **keys):
    return {"env": env, "algorithm": {"name": name, "batch": 16, **settings}, **keys}


CASES = {
    "ppo, convolution": case("connect-four", "ppo", EPOCHS),
    "ppo, floats and bytes": case(MIXED_ENV, "ppo", EPOCHS),
    "ppo, curiosity": case("FrozenLake-v1", "ppo", EPOCHS, curiosity=0.1),
    "mmd, continuous": case("Pendulum-v1", "mmd", EPOCHS),
    "mappo, memory": case("spread", "mappo", {**EPOCHS, "minibatch": 24, "sequence": 2}, **MEMORY),
    "dqn, frames": case(Drift, "dqn", {**REPLAY, "n_step": 2, "prioritized": True}, **COARSE),
    "dqn, memory": case("CartPole-v1", "dqn", {**REPLAY, "sequence": 2}, **MEMORY),
    "dqn, curiosity": case("FrozenLake-v1", "dqn", REPLAY, curiosity=0.1),
    "dqn, hindsight": case("bit-flip", "dqn", REPLAY, hindsight=1),
    "c51, symmetries": case("tic-tac-toe", "c51", {**REPLAY, "atoms": 5}),
    "qr-dqn": case("CartPole-v1", "qr-dqn", {**REPLAY, "atoms": 4, "temperature": 0.1, "risk": 0.5}),
    "qmix": case("spread", "qmix", {**REPLAY, "n_step": 2}),
    "q(lambda)": case("tic-tac-toe", "soft-q", {**EPOCHS, "lambda": 0.5, "head": "categorical", "atoms": 5}),
    "q(lambda), mixer": case("spread", "qmix", {**EPOCHS, "minibatch": 24, "lambda": 0.5}),
    "sac, implicit": case("Pendulum-v1", "sac", {**REPLAY, "head": "implicit", "atoms": 4}),
    "stein": case("multi-goal", "soft-q", {**REPLAY, "particles": 4}),
    "own, on-policy": case("CartPole-v1", f"{EXAMPLES}/awr.py:AWR", EPOCHS),
    "own, from replay": case("Pendulum-v1", f"{EXAMPLES}/td3.py:TD3", {**REPLAY, "smoothing": 0}),
    "own module": case("CartPole-v1", "ppo", EPOCHS, model={"module": "tests.support.modules:Recordable"}),
}


@pytest.fixture(autouse=True)
def early_graphs(monkeypatch):
    """A function is captured in its first call and checked in its second, and any observations are kept."""
    monkeypatch.setattr(executor, "SIGHTINGS", 1)
    monkeypatch.setattr(executor, "CHECK_SPACING", 1000)
    monkeypatch.setattr(device_column, "LEAST_BYTES", 0)


class Twins:
    """Two learners that have the same gradient."""

    rank, size = 0, 2

    def sum(self, tensor):
        tensor.mul_(2)

    def maximum(self, tensor): ...


class Learning:
    def __init__(self, plan, device, collective=ALONE):
        ((self.name, spec),) = plan.policy_specs.items()
        spec = replace(spec, algorithm=replace(spec.algorithm, compile=device == "cuda"))
        plan = replace(plan, policy_specs={self.name: spec})
        self.network = plan.networks()[self.name].to(device)
        self.trainer = plan.trainer(self.name, self.network, 0, collective)
        self.inner = getattr(self.trainer, "inner", self.trainer)
        self.sampler = TrainingSampler(plan, {self.name: self.network}, 0)

    def round(self, progress=0.1, stale=False):
        rollout = self.sampler.sample()
        self.trainer.observe(rollout.transitions[self.name], rollout.steps, stale)
        self.trainer.update(progress)

    def weights(self):
        return self.inner.optimiser.weights.numpy(force=True).copy()

    def costs(self, counts):
        """A list that gets what each update costs, from its minibatch to its target network."""
        costs, descend = [], self.inner.descend

        def counted(minibatches, shares):
            marks, after_step = [counts.copy()], self.inner.after_step
            self.inner.after_step = lambda: (after_step(), marks.append(counts.copy()))
            feedback = descend(minibatches, shares)
            self.inner.after_step = after_step
            costs.extend(after - before for before, after in pairwise(marks))
            return feedback

        self.inner.descend = counted
        return costs


def plan_of(config):
    return make_plan(load_config({"model": {"hidden": [8]}, "resources": {"envs_per_runner": 4}} | config))


def learns_alike(plan, caplog, collective=ALONE):
    caplog.set_level(logging.INFO, "sparring.policies.executors")
    on_cpu, rounds = Learning(plan, "cpu", collective), [(0.1 * (i + 1), i == 1) for i in range(ROUNDS)]
    start = on_cpu.weights()
    for each in rounds:
        on_cpu.round(*each)
    with simulated_gpu() as counts:
        on_gpu = Learning(plan, "cuda", collective)
        for each in rounds[:-1]:
            on_gpu.round(*each)
        costs = on_gpu.costs(counts)
        on_gpu.round(*rounds[-1])
        weights, statistics = on_gpu.weights(), on_gpu.trainer.statistics()
    assert np.linalg.norm(weights - on_cpu.weights()) < 1e-3 * np.linalg.norm(weights - start)
    assert statistics == pytest.approx(on_cpu.trainer.statistics(), rel=1e-3, abs=1e-5)
    assert "runs in torch" not in caplog.text

    usual = [cost for cost in costs if not cost["captures"]][-2:]  # a round may bring a new shape
    assert len(usual) == 2
    for cost in usual:
        assert cost["transfers"] <= 2
        assert not cost["synchronisations"]
        assert bool(cost["replays"]) == on_gpu.network.is_recorded


@pytest.mark.parametrize("name", CASES)
def test_a_family_learns_as_on_the_cpu_with_two_transfers_and_no_wait_for_each_update(name, caplog):
    learns_alike(plan_of(CASES[name]), caplog)


def test_so_does_one_of_several_learners(caplog):
    learns_alike(plan_of(case("CartPole-v1", "dqn", REPLAY)), caplog, Twins())


@pytest.mark.parametrize(("name", "settings"), [("bc", {"updates": 40, "minibatch": 8}), ("dqn", REPLAY)])
def test_so_does_learning_from_demonstrations(name, settings, caplog):
    teacher = Learning(plan_of(case("CartPole-v1", "dqn", {"batch": 4})), "cpu")
    shown = {"agent": [teacher.sampler.sample() for _ in range(2)][-1].transitions["agent"]}
    plan = plan_of(case("CartPole-v1", "dqn", REPLAY))
    algorithm = plan.policy_specs["agent"].algorithm
    if name == "bc":
        algorithm = replace(load_config({"env": "-", "algorithm": "bc"}).algorithm, lr=0.01, **settings)
    specs = {"agent": replace(plan.policy_specs["agent"], algorithm=algorithm)}
    learns_alike(replace(plan, policy_specs=specs, demonstrations=shown), caplog)


@pytest.mark.parametrize(("name", "settings"), [("ppo", {**EPOCHS, "epochs": 4}), ("dqn", REPLAY)])
def test_each_observation_goes_to_the_gpu_once(name, settings):
    plan = plan_of(case(WIDE_ENV, name, settings))
    with simulated_gpu() as counts:
        learning = Learning(plan, "cuda")
        learning.round()
        rollout = learning.sampler.sample()
        transitions, before = rollout.transitions["agent"], counts["bytes uploaded"]
        learning.inner.normalisers.clear()  # a new scale is an upload too
        learning.trainer.observe(transitions, rollout.steps)
        learning.trainer.update(0.1)
        assert 1 <= (counts["bytes uploaded"] - before) / transitions.observation.nbytes < 1.3


def test_a_replay_that_does_not_fit_stays_on_the_host_and_says_so():
    plan = plan_of(case(WIDE_ENV, "dqn", {**REPLAY, "replay": 1000}))
    on_cpu = Learning(plan, "cpu")
    on_cpu.round()
    with simulated_gpu(memory=1000 * 4 * WIDE):
        on_gpu = Learning(plan, "cuda")
        with pytest.warns(UserWarning, match="do not fit on the GPU"):
            on_gpu.round()
        weights = on_gpu.weights()
    torch.testing.assert_close(weights, on_cpu.weights())
