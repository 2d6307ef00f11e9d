"""Several learners, as threads, against one."""

import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np
import pytest
import torch

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.trainers.on_policy import PADDING, minibatches


class Threads:
    """A collective. Only the holder of `running` computes, since torch and the tapes have global state."""

    def __init__(self, rank, offers, barrier, running):
        self.rank, self.size, self.calls = rank, len(offers), 0
        self.offers, self.barrier, self.running = offers, barrier, running

    def sum(self, tensor):
        tensor.copy_(self._of_all(tensor).sum(0))

    def maximum(self, tensor):
        tensor.copy_(self._of_all(tensor).amax(0))

    def _of_all(self, tensor):
        self.calls += 1
        self.offers[self.rank] = tensor.clone()
        self.running.release()
        try:
            self.barrier.wait()
            offers = torch.stack(self.offers)
            self.barrier.wait()
        finally:
            self.running.acquire()
        return offers


def plan_of(algorithm, env="CartPole-v1", model=None, **keys):
    model = {"hidden": [8], "precision": "float32"} | (model or {})
    keys = {"env": env, "algorithm": algorithm, "model": model, "stop": {"steps": 4000}} | keys
    return make_plan(load_config(keys))


def learn(plan, owners, size, rounds=2):
    """Stream i of the same rollouts goes to learner `owners[i % len(owners)]`.

    Returns the trainers, and the rows in each one's loss, [update, learner].
    """
    (name,), running = plan.policy_specs, threading.Lock()
    sampler, shared = TrainingSampler(plan, plan.networks(), 0), ([None] * size, threading.Barrier(size))
    rollouts, rows = [sampler.sample() for _ in range(rounds)], np.zeros((1000, size), int)
    trainers = [
        plan.trainer(name, plan.networks()[name], rank, Threads(rank, *shared, running))
        for rank in range(size)
    ]

    def work(rank):
        trainer = trainers[rank]
        inner = getattr(trainer, "inner", trainer)
        step = inner.optimiser.step

        def counted(fields, batch, *rest):
            if batch:
                rows[inner.updates, rank] = np.count_nonzero(batch[fields.index("weights")])
            return step(fields, batch, *rest)

        inner.optimiser.step = counted
        with running:
            for index, rollout in enumerate(rollouts):
                whole = rollout.transitions[name]
                if len(own := np.flatnonzero(np.take(owners, whole.stream, mode="wrap") == rank)):
                    trainer.observe(whole.subset(own), 0)
                trainer.observe(trainer.no_transitions(), rollout.steps, stale=index > 0)
                trainer.update((index + 1) / 8)

    with ThreadPoolExecutor(size) as pool:
        futures = [pool.submit(work, rank) for rank in range(size)]
        done, _ = wait(futures, timeout=120, return_when=FIRST_EXCEPTION)
        shared[1].abort()
        for future in (*done, *futures):
            future.result()
    for trainer in trainers[1:]:
        torch.testing.assert_close(
            trainer.network.state_dict(), trainers[0].network.state_dict(), rtol=0, atol=0
        )
    assert len({(trainer.updates, trainer.collective.calls) for trainer in trainers}) == 1
    return trainers, rows[: trainers[0].updates]


UNEVEN = [1, 1, 1, 2]
"""Of three learners, the first has no rows."""
EAGER = {"compile": False, "batch": 64}


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ({"name": "ppo", "epochs": 2}, {}),
        ({"name": "mmd"}, {}),
        ({"name": "ppo", "epochs": 2, "sequence": 3}, {"model": {"memory": "gru"}}),
        ({"name": "dqn", "lambda": 0.6, "epochs": 2}, {}),
        ({"name": "alphazero", "symmetries": False}, {"env": "tic-tac-toe"}),
    ],
)
def test_on_policy_learners_with_uneven_rows_make_the_steps_of_one(algorithm, keys):
    plan = plan_of(algorithm | EAGER | {"minibatch": 512}, **keys)
    (alone,), expected = learn(plan, [0], 1)
    trainers, rows = learn(plan, UNEVEN, 3)
    assert rows.sum(1).tolist() == expected.sum(1).tolist()
    assert not rows[:, 0].any()
    torch.testing.assert_close(
        trainers[0].network.state_dict(), alone.network.state_dict(), atol=1e-4, rtol=1e-3
    )


@pytest.mark.parametrize("size", [2, 16])
@pytest.mark.parametrize(
    "algorithm",
    [
        {"name": "ppo", "epochs": 1},
        {"name": "dqn", "warmup": 0, "steps_per_update": 8},
        {"name": "dqn", "warmup": 0, "steps_per_update": 8, "prioritized": True},
    ],
)
def test_a_minibatch_is_the_total_over_the_learners_that_have_rows(algorithm, size):
    plan = plan_of(algorithm | EAGER | {"minibatch": size})
    _, expected = learn(plan, [0], 1)
    _, rows = learn(plan, [1, 2, 3], 4)
    assert len(expected) >= 8
    assert rows.sum(1).tolist() == expected.sum(1).tolist()
    assert rows.any(0).tolist() == [False, True, True, True]


@pytest.fixture
def recorded(tmp_path):
    path = tmp_path / "episodes.npz"
    episodes = {"observations": [0, 1, 2, 5] * 6, "actions": [1, 1, 2, 2] * 6}
    np.savez(path, **episodes, rewards=[0, 0, 0, 1] * 6, terminated=[0, 0, 0, 1] * 6)
    return {"env": "gridworld", "demonstrations": str(path)}


@pytest.mark.parametrize("size", [2, 16])
def test_cloning_splits_each_minibatch_though_every_learner_has_all_the_episodes(recorded, size):
    plan = plan_of({"name": "bc", "updates": 24, "minibatch": size, "compile": False}, **recorded)
    _, rows = learn(plan, [0], 3)
    assert rows.sum(1).tolist() == [size] * 6
    assert rows.any(0).all()


def test_learners_together_store_demonstrations_as_often_as_one(recorded):
    plan = plan_of({"name": "dqn", "warmup": 0, "steps_per_update": 32} | EAGER, **recorded)
    (alone,), expected = learn(plan, [0], 1, rounds=1)
    trainers, rows = learn(plan, UNEVEN, 3, rounds=1)
    assert sum(len(each.inner.replay) for each in trainers) == len(alone.inner.replay)
    assert rows.sum(1).tolist() == expected.sum(1).tolist()


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [("iqn", "CartPole-v1"), ("sac", "Pendulum-v1"), ("qmix", "spread")],
)
def test_learners_from_replay_agree_on_the_weights_and_count_the_updates_of_one(algorithm, env):
    plan = plan_of({"name": algorithm, "warmup": 0, "steps_per_update": 32, "minibatch": 12} | EAGER, env)
    _, rows = learn(plan, UNEVEN, 3)
    assert rows.sum(1).tolist() == [4 if algorithm == "qmix" else 12] * 4


def test_a_round_of_ppo_costs_two_all_reduces_beside_its_updates():
    plan = plan_of({"name": "ppo"} | EAGER, model={"scale_observations": False})
    (trainer, _), rows = learn(plan, [0, 1], 2, rounds=1)
    assert trainer.collective.calls - len(rows) == 2


def test_the_learners_parts_add_up_to_one_learner_s_minibatches():
    rng, counts = np.random.default_rng(0), [5, 0, 7, 1]
    parts = [minibatches(n, 3, 1, rng, sum(counts[:i]), sum(counts[i + 1 :])) for i, n in enumerate(counts)]
    assert sum((part != PADDING).sum(1) for part in parts).tolist() == [3, 3, 3, 2, 2]


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ("reinforce", {"env": "Pendulum-v1"}),
        ("sac", {"env": "Pendulum-v1"}),
        ("dqn", {"curiosity": 0.1, "model": {"memory": "gru"}}),
        ({"name": "c51", "lambda": 0.5}, {"env": "tic-tac-toe"}),
        ("mappo", {"env": "spread"}),
        ({"name": "qmix", "lambda": 0.5}, {"env": "spread"}),
        ("q-learning", {"env": "gridworld", "curiosity": 1}),
        ("td", {"env": "gridworld"}),
        ("model-based", {"env": "tic-tac-toe"}),
        ("ucb", {"env": "bandit"}),
    ],
)
def test_no_transitions_are_shaped_like_a_rollout_and_teach_nothing(algorithm, keys):
    plan = make_plan(
        load_config({"env": "CartPole-v1", "algorithm": algorithm, "stop": {"steps": 2000}} | keys)
    )
    ((name, network),) = plan.networks().items()
    trainer = plan.trainer(name, network, 0)
    table = TrainingSampler(plan, {name: network}, 0).sample().transitions[name].head(0)
    for column, array in trainer.no_transitions().columns().items():
        np.testing.assert_array_equal(array, getattr(table, column), strict=True, err_msg=column)
    trainer.observe(trainer.no_transitions(), 10_000, stale=True)
    trainer.update(0.1)
    assert trainer.updates == 0
    assert all(each.isfinite().all() for each in network.parameters())
