"""Runners and learners as actors, on one private Ray."""

import ctypes
import os
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from ray import tune

import sparring
from benchmarks.nodes import actors
from sparring import EnvError, InputError
from tests.support.toys import Cue, small
from tests.support.troubles import deadlock, troubled

OWN_CLASSES = {
    "model.network": "examples.residual_tower:ResidualTower",
    "algorithm.head": "examples.histogram_head:HistogramHead",
    "self_play.opponents": "examples.recent_opponents:Recent",
}

pytestmark = pytest.mark.usefixtures("local_ray")


def test_a_synchronous_run_on_two_runners_repeats_and_follows_its_curriculum(
    arrays_in, checkpoints, without_clock
):
    keys = small(
        env=lambda base=0: Cue(base=base),
        resources={"runners": 2, "synchronous": True},
        curriculum=[{"after": {"steps": 320}, "env_args": {"base": 10}}],
    )
    first, second = sparring.train(**keys), sparring.train(**keys)
    assert without_clock(first.history) == without_clock(second.history)
    np.testing.assert_equal(arrays_in(checkpoints(first.path)[-1]), arrays_in(checkpoints(second.path)[-1]))
    assert [record["reward_per_step"]["agent"] >= 10 for record in first.history] == [False] * 5 + [True] * 5


def test_overlapping_runners_learn_around_one_that_is_stuck_and_replace_it_when_it_dies(tmp_path):
    stuck = tmp_path / "stuck"
    arguments = {"fault": "slow in one process", "when": str(stuck)}
    algorithm = sparring.rllib_config(
        **small(steps=6400, env_args=arguments, resources={"runners": 2})
    ).build_algo()
    try:
        algorithm.train()
        pids = algorithm.env_runner_group.foreach_env_runner(lambda _: os.getpid(), local_env_runner=False)
        stuck.write_text(str(pids[0]))
        while not (results := algorithm.train())["done"]:
            pass
        assert results["env_runners"]["episode_return_mean"] > 3.5
        psutil.Process(pids[0]).kill()
        while (health := algorithm.train()["sparring"]["runners"])["restarts"] < 1 or health["up"] < 2:
            time.sleep(0.2)  # the new runner needs the cores to start
        assert health["restarts"] == 1
    finally:
        algorithm.stop()


def test_the_users_own_classes_reach_an_actor():
    keys = small("dqn", 320, {"runners": 1, "synchronous": True}, env="tic-tac-toe") | OWN_CLASSES
    assert sparring.train(**keys).summary["updates"] == (320 - 64) // 16


def test_a_rollout_that_is_too_stale_is_dropped():
    algorithm = sparring.rllib_config(**small(resources={"runners": 2, "max_staleness": 1})).build_algo()
    runners, learners, pipeline = algorithm.env_runner_group, algorithm.learner_group, algorithm.pipeline
    try:
        algorithm.train()
        paused = psutil.Process(runners.foreach_env_runner(lambda _: os.getpid(), local_env_runner=False)[0])
        paused.suspend()
        rounds = []
        for count in range(30):
            if count == 6:
                dropped = runners.dropped_steps
                paused.resume()
                runners.foreach_env_runner(lambda _: None)
            rounds.append(deliveries := pipeline.collect(stage=0))
            assert {learners.version - each.version for each in deliveries} <= {0, 1}
            pipeline.learn(deliveries, progress=0)
        assert [each.runner for each in rounds[5]] == [2, 2]
        assert runners.dropped_steps >= dropped + 32
    finally:
        algorithm.stop()


@pytest.mark.parametrize(
    ("fault", "error", "text"),
    [("raise", ZeroDivisionError, "(?s)in _misbehave.*simulator broke"), ("hang", EnvError, "Cue.step")],
)
def test_a_fault_in_a_remote_environment_ends_the_run(tmp_path, fault, error, text):
    when = tmp_path / "now"
    keys = small(env_args={"fault": fault, "when": str(when)}, resources={"runners": 1, "env_timeout": 2})
    with pytest.raises(error, match=text):
        sparring.train(
            **keys, output="run", checkpoint={"every_seconds": 0}, on_iteration=lambda _: when.touch()
        )
    assert sparring.load("run").act(np.array([1, 0], np.float32)) in (0, 1)


def test_an_exit_in_a_remote_environment_ends_the_run():
    keys = troubled("sys.exit", when=str(Path("run/metrics.jsonl").absolute()), resources={"runners": 1})
    with pytest.raises(EnvError, match=r"called sys.exit\(0\)"):
        sparring.train(**keys)


def test_a_runner_that_hangs_holding_the_gil_is_replaced(tmp_path):
    when = tmp_path / "now"

    class StuckOnce(Cue):
        def step(self, action):
            if when.exists():
                when.unlink()
                deadlock(ctypes.PyDLL(None))
            return super().step(action)

    keys = small(steps=192, env=StuckOnce, resources={"runners": 1, "synchronous": True, "env_timeout": 1})
    run = sparring.train(**keys, on_iteration=lambda record: record["steps"] == 64 and when.touch())
    assert [record["runners"]["restarts"] for record in run.history] == [0, 1, 1]


def test_two_learners_make_the_updates_of_one_and_listen_only_on_loopback():
    keys = small()
    keys["algorithm"] |= {"minibatch": 64, "epochs": 3}  # whole batches, so that shuffling does not matter
    alone = sparring.rllib_config(**keys).build_algo()
    pair = sparring.rllib_config(**keys).learners(num_learners=2).build_algo()
    try:
        start = alone.get_weights()
        assert pair.train()["sparring"]["updates"] == alone.train()["sparring"]["updates"] == 3
        first, second = (
            each.get() for each in pair.learner_group.foreach_learner(lambda x: x.module.get_state())
        )
        np.testing.assert_equal(first, second)
        [(before, expected, found)] = zip(
            start.values(), alone.get_weights().values(), first.values(), strict=True
        )
        assert max(np.abs(expected[name] - before[name]).max() for name in before) > 0.01
        for name in expected:
            np.testing.assert_allclose(found[name], expected[name], atol=1e-3, err_msg=name)
        sockets = [each for learner in actors("learner") for each in learner.net_connections()]
        assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"} == {
            "127.0.0.1"
        }
    finally:
        pair.stop()


def test_a_run_goes_back_to_its_checkpoint_when_one_of_two_learners_dies():
    seen = []

    def kill_once(record):
        seen.append(record["steps"])
        if len(seen) == 4:
            actors("learner")[-1].kill()

    sparring.train(**small("dqn", steps=128, output="run"))
    run = sparring.resume("run", resources={"learners": 2}, stop={"steps": 384}, on_iteration=kill_once)
    assert seen == [*range(160, 257, 32), *range(160, 385, 32)]
    assert [record["steps"] for record in run.history] == list(range(32, 385, 32))


@pytest.mark.parametrize(
    "resources",
    [{"runners": 5000}, {"runners": 1, "cpus_per_runner": 1000}, {"learners": 2, "gpus_per_learner": 64}],
)
def test_what_this_machine_cannot_hold_is_refused(resources):
    with pytest.raises(InputError, match="cannot be placed: this machine has"):
        sparring.train(**small(resources=resources))
    assert not list(Path().iterdir())


def test_an_environment_that_cannot_be_pickled_is_refused():
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to Ray actors"):
        sparring.train(**small(env=lambda: lock and Cue(), resources={"runners": 1}))


def test_it_runs_under_tune(tmp_path):
    config = sparring.rllib_config(**small(steps=128)).training(lr=tune.grid_search([0.5, 0.25]))
    ending = tune.CheckpointConfig(checkpoint_at_end=True)
    run_config = tune.RunConfig(storage_path=str(tmp_path), checkpoint_config=ending, verbose=0)
    results = tune.Tuner(config.algo_class, param_space=config, run_config=run_config).fit()
    assert [result.metrics["num_env_steps_sampled_lifetime"] for result in results] == [128, 128]
    assert {x["lr"] for result in results for x in result.metrics["learners"].values()} == {0.5, 0.25}
    assert sparring.load(results[0].checkpoint.path).act(np.array([1, 0], np.float32)) in (0, 1)
