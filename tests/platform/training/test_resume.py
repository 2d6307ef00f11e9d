import os
import signal
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring import InputError
from sparring.platform.rllib import SparringAlgorithm
from sparring.platform.training import Interrupted
from tests.support.toys import Cue, small


def signal_at(steps, number):
    return lambda record: record["steps"] == steps and os.kill(os.getpid(), number)


@pytest.mark.parametrize(("algorithm", "number"), [("ppo", signal.SIGINT), ("dqn", signal.SIGTERM)])
def test_a_signal_saves_all_that_the_run_needs_to_go_on(arrays_in, checkpoints, algorithm, number):
    keys = small(algorithm, steps=1280)
    keys["algorithm"]["lr"] = [0.01, 0.0]
    whole = sparring.train(**keys)
    handler = signal.getsignal(number)
    with pytest.raises(Interrupted) as caught:
        sparring.train(**keys, output="run", on_iteration=signal_at(640, number))
    assert (caught.value.signal_number, caught.value.run.summary["steps"]) == (number, 640)
    assert signal.getsignal(number) == handler

    [saved] = checkpoints("run")
    restored = SparringAlgorithm.from_checkpoint(saved)
    restored.save("again")
    restored.stop()
    np.testing.assert_equal(arrays_in("again"), arrays_in(saved))
    assert any(name.startswith("replay") for name in arrays_in(saved)) == (algorithm == "dqn")

    def course(run):
        return [
            (r["steps"], r["updates"], [x.get("lr") for x in r["learning"].values()]) for r in run.history
        ]

    resumed = sparring.resume("run")
    assert course(resumed) == course(whole)
    assert resumed.summary["return"]["agent"] == pytest.approx(whole.summary["return"]["agent"], abs=0.3)


def test_a_signal_does_not_wait_for_a_slow_rollout(checkpoints):
    class Stuck(Cue):
        def step(self, action):
            if os.path.exists("now"):
                os.kill(os.getpid(), signal.SIGTERM)
                signal.pause()
            return super().step(action)

    with pytest.raises(Interrupted):
        sparring.train(**small(env=Stuck, output="run"), on_iteration=lambda _: Path("now").touch())
    assert [int(folder.name[:12]) for folder in checkpoints("run")] == [64]


def test_records_past_the_newest_checkpoint_are_forgotten():
    def crash(record):
        if record["steps"] == 320:
            raise MemoryError

    sparring.train(**small(steps=128, output="run"))
    with pytest.raises(MemoryError):
        sparring.resume("run", stop={"steps": 640}, on_iteration=crash)
    assert [record["steps"] for record in sparring.resume("run").history] == list(range(64, 641, 64))


def test_the_same_output_and_config_go_on_and_another_config_is_refused():
    keys = {"env": lambda: Cue(), "tracking": False, "output": "run", "resources": {"envs_per_runner": 2}}
    first = sparring.train(**keys, stop={"steps": 1})
    assert sparring.train(**keys, stop={"steps": 1}).history == first.history
    longer = sparring.train(**keys, stop={"steps": first.summary["steps"] + 1})
    assert longer.history[:-1] == first.history
    with pytest.raises(InputError, match="already holds a run with another seed"):
        sparring.train(**keys, seed=1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return sparring.train(**small("dqn", steps=128, output=tmp_path_factory.mktemp("finished")))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": {"hidden": [8]}}, r"model.hidden cannot change.*\[16\], not \[8\]"),
        ({"algorithm": "ppo"}, "algorithm.name cannot change"),
        ({"algorithm": {"head": "categorical"}}, "algorithm.head cannot change"),
        ({"env": "CartPole-v1"}, "observation space cannot change"),
        ({"metrics": {"right": "sum"}}, "`metrics` cannot change"),
        ({"output": "elsewhere"}, "stays in its folder"),
    ],
)
def test_changes_that_cannot_work_are_refused_and_nothing_is_written(finished, change, cause):
    before = Path(finished.path, "config.yaml").read_text()
    with pytest.raises(InputError, match=cause):
        sparring.resume(finished.path, **change)
    assert Path(finished.path, "config.yaml").read_text() == before


@pytest.mark.parametrize("replay", [True, False])
def test_settings_that_a_checkpoint_does_not_depend_on_may_change(replay):
    sparring.train(**small("dqn", steps=128, output="run", checkpoint={"replay": replay}))
    changes = {"algorithm.lr": 0.125, "resources.envs_per_runner": 2, "stop.steps": 384}
    [learning] = sparring.resume("run", **changes).history[-1]["learning"].values()
    assert learning["lr"] == pytest.approx(0.125)
    assert "lr: 0.125" in Path("run/config.yaml").read_text()


def test_a_run_that_is_being_written_cannot_be_resumed():
    def meddle(record):
        with pytest.raises(InputError, match=r"(?i)another process"):
            sparring.resume("run")

    assert sparring.train(**small(steps=64, output="run"), on_iteration=meddle).summary["steps"] == 64
