"""An epoch learns from every decision, once."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.networks import build_network
from sparring.policies.trainers import build_trainer
from sparring.policies.trainers.on_policy import PADDING, minibatches
from tests.support.tasks import Recall


class Numbered(Recall):
    """No two observations are the same."""

    observation_space = spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.delay = self.np_random.integers(1, 9)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        return self.np_random.random(1, np.float32), *super().step(action)[1:]


def network_and_table(algorithm, **model):
    config = {"env": Numbered, "algorithm": algorithm, "model": {"hidden": [4], **model}}
    plan = make_plan(load_config(config | {"resources": {"envs_per_runner": 4}}))
    ((name, network),) = (networks := plan.networks()).items()
    return network, TrainingSampler(plan, networks, 0).sample().transitions[name]


def counted_by(trainer):
    """The observations that have a weight in each update, as it is made."""
    seen = []

    def note(objective, given):
        batch = dict(zip(given[0], given[1:], strict=True))
        seen.append(batch["observation"][batch["weights"] > 0, 0].tolist())

    trainer.objective.register_forward_pre_hook(note)
    return seen


@pytest.mark.parametrize("memory", ["none", "gru"])
@pytest.mark.parametrize(
    "algorithm",
    [{"name": "ppo"}, {"name": "dqn", "lambda": 0.5}],
    ids=["ppo", "dqn"],
)
def test_each_epoch_weighs_every_decision_once(algorithm, memory):
    sizes = {"batch": 1500, "minibatch": 1024, "epochs": 2, "sequence": 4, "compile": False}
    network, table = network_and_table(algorithm | sizes, memory=memory)
    trainer = build_trainer(network, 0)
    seen = counted_by(trainer)
    trainer.observe(table, 1500)
    trainer.update(0.0)
    assert max(map(len, seen)) <= 1024
    for epoch in (seen[: len(seen) // 2], seen[len(seen) // 2 :]):
        assert sorted(np.concatenate(epoch)) == sorted(table.observation[table.ready].ravel())


@pytest.mark.parametrize("most", [1, 7, 64, 1024])
def test_minibatches_are_even_and_hardly_padded(most):
    for available in [*range(1, 140), 1023, 1025, 1500, 2047, 2049]:
        chosen = minibatches(available, most, 1, np.random.default_rng(available))
        assert sorted(chosen[chosen != PADDING]) == list(range(available))
        assert np.ptp((chosen != PADDING).sum(1)) <= 1
        assert chosen.shape[1] <= most
        assert chosen.size < 1.07 * available + len(chosen)


def test_a_batch_whose_size_varies_needs_few_tapes():
    rng = np.random.default_rng(0)
    assert len({minibatches(available, 256, 1, rng).shape[1] for available in range(1800, 2400)}) <= 4


def test_cloning_shows_every_decision_before_it_repeats_one():
    network, table = network_and_table({"name": "ppo", "batch": 100})
    config = load_config({"env": Numbered, "algorithm": {"name": "bc", "minibatch": 30, "updates": 10}})
    algorithm = replace(config.algorithm, lr=0.01, compile=False)
    trainer = build_trainer(build_network(replace(network.spec, algorithm=algorithm)), 0)
    seen = counted_by(trainer)
    trainer.imitate(table)
    for progress in (0.1, 0.5, 1.0):
        trainer.update(progress)
    assert Counter(np.concatenate(seen)) == dict.fromkeys(table.observation[table.ready].ravel(), 3)
