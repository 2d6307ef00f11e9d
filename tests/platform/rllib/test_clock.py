import time

import pytest

import sparring
from sparring.platform.config import load_config
from sparring.platform.rllib import plan_for
from sparring.platform.rllib.clock import RunClock, shares
from sparring.platform.training.limit import limit_of
from tests.support.toys import Cue, small

SPENT = {"environment": 6.0, "inference": 2.0, "learning": 4.0, "evaluation": 2.0}


@pytest.mark.parametrize(
    ("overlaps", "seconds", "expected"),
    [
        (False, 20, [0.3, 0.1, 0.2, 0.1, 0.3]),
        (True, 10, [0.4, 2 / 15, 4 / 15, 0.2, 0]),
        (True, 16, [0.25, 1 / 12, 1 / 6, 0.125, 0.375]),
    ],
)
def test_shares_of_the_clock(overlaps, seconds, expected):
    found = shares(SPENT, seconds, overlaps)
    assert list(found) == ["environment", "inference", "learning", "evaluation", "waiting"]
    assert list(found.values()) == pytest.approx(expected)


def test_the_clock_goes_on_from_a_checkpoint_without_the_time_between():
    now = [100.0]
    first, second = (RunClock(lambda: now[0], overlaps=False) for _ in range(2))
    first.start()
    now[0] += 3
    with first.evaluating():
        now[0] += 1
    second.load_state(first.state())
    now[0] += 1000
    second.start()
    now[0] += 4
    report = second.report(steps=80)
    assert (report["steps_per_second"], report["time"]["evaluation"]) == (10, 1 / 8)


class Slow(Cue):
    def step(self, action):
        time.sleep(0.002)
        return super().step(action)


def test_speed_counts_the_time_of_evaluations():
    run = sparring.train(**small(steps=128, env=Slow, evaluation={"every_seconds": 0, "episodes": 25}))
    wall, parts = 128 / run.summary["steps_per_second"], run.summary["time"]
    assert sum(parts.values()) == pytest.approx(1)
    assert parts["evaluation"] * wall >= 2 * 25 * 4 * 0.002
    assert wall >= run.summary["seconds"] + 2 * 25 * 4 * 0.002
    assert parts["environment"] > 0
    assert run.history[-1]["time"] == parts


@pytest.mark.parametrize(
    ("keys", "parts", "text"),
    [
        ({}, (0.3, 0.25, 0.45, 0, 0), "environment, 30% of the time; raise resources.runners"),
        ({}, (0.1, 0.6, 0.3, 0, 0), "inference, 60% of the time; raise resources.envs_per_runner"),
        ({}, (0.1, 0.1, 0.8, 0, 0), "learning, 80% of the time; lower algorithm.epochs"),
        ({"algorithm": "dqn"}, (0.1, 0.1, 0.8, 0, 0), "raise algorithm.steps_per_update"),
        ({"algorithm": "q-learning"}, (0.1, 0.1, 0.8, 0, 0), "no setting"),
        ({}, (0.1, 0.1, 0.1, 0.7, 0), "raise evaluation.every_seconds"),
        ({"resources": {"runners": 2, "synchronous": True}}, (0.1, 0.1, 0.1, 0, 0.7), "synchronous=false"),
        ({"resources": {"runners": 2}}, (0.1, 0.1, 0.1, 0, 0.7), "raise resources.max_staleness"),
    ],
)
def test_the_summary_names_the_limit_and_a_setting(keys, parts, text):
    names = ("environment", "inference", "learning", "evaluation", "waiting")
    record = {"time": dict(zip(names, parts, strict=True)), "steps": 100, "runners": {"dropped_steps": 50}}
    assert text in limit_of(record, plan_for(load_config({"env": "gridworld", "algorithm": "ppo", **keys})))
