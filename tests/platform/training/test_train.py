import json
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import ray
import torch

import sparring
from sparring import EnvError, InputError
from tests.support.toys import small


def test_a_local_run_leaves_its_folder_and_nothing_else(checkpoints, private_home):
    torch.set_num_threads(3)
    seen = []
    run = sparring.train(**small(), on_iteration=lambda record: seen.append((record, ray.is_initialized())))
    lines = [json.loads(line) for line in Path(run.path, "metrics.jsonl").read_text().splitlines()]
    assert seen == [(line, False) for line in lines]
    assert [line["steps"] for line in run.history] == list(range(64, 641, 64))
    assert (run.summary["steps"], run.summary["episodes"], run.summary["updates"]) == (640, 160, 40)
    [checkpoint] = checkpoints(run.path)
    assert {file.suffix for file in checkpoint.iterdir()} == {".json", ".safetensors", ".yaml"}
    assert not (private_home / "ray_results").exists()
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_a_run_repeats_exactly_whatever_is_evaluated_and_saved_meanwhile(
    arrays_in, checkpoints, without_clock, algorithm
):
    plain = sparring.train(**small(algorithm))
    busy = sparring.train(
        **small(algorithm, evaluation={"every_seconds": 0, "episodes": 3}, checkpoint={"every_seconds": 0})
    )
    assert all(record.pop("evaluation")["self"]["episodes"] == 3 for record in busy.history)
    assert without_clock(plain.history) == without_clock(busy.history)
    np.testing.assert_equal(arrays_in(checkpoints(plain.path)[-1]), arrays_in(checkpoints(busy.path)[-1]))
    assert len(checkpoints(busy.path)) == 3
    assert without_clock(sparring.train(**small(algorithm, seed=1)).history) != without_clock(plain.history)


@pytest.mark.parametrize(
    ("stop", "steps"),
    [
        ({"steps": 65}, 128),
        ({"episodes": 48, "steps": 10_000}, 192),
        ({"return": 4}, 448),  # the first round after which 100 episodes have ended
        ({"right": 0}, 448),
        ({"return": 4.1, "steps": 1024}, 1024),
    ],
)
def test_a_run_stops_at_the_round_that_reaches_its_stop(stop, steps):
    run = sparring.train(**small(env_args={"pay": 0, "base": 1}, metrics={"right": "sum"}, stop=stop))
    assert run.summary["steps"] == steps
    assert run.summary["return"] == {"agent": 4}
    assert run.history[-1]["reward_per_step"] == {"agent": 1}


def test_seconds_count_only_training():
    pauses = iter([1.1])
    run = sparring.train(**small(stop={"seconds": 1}), on_iteration=lambda _: time.sleep(next(pauses, 0)))
    assert len(run.history) > 2
    assert run.history[-2]["seconds"] < 1 <= run.history[-1]["seconds"]


def test_curriculum_stages_begin_when_they_are_due_and_survive_a_resume():
    stages = [
        {"after": {"steps": 128}, "env_args": {"base": 2}},
        {"after": {"return": 8}, "env_args": {"base": 3}},
    ]
    run = sparring.train(**small(steps=256, env_args={"pay": 0, "base": 1}, curriculum=stages))
    history = sparring.resume(run.path, stop={"steps": 704}).history
    assert [record["reward_per_step"]["agent"] for record in history] == [1] * 2 + [2] * 7 + [3] * 2


def test_an_agent_has_a_reward_per_step_only_over_the_stages_that_it_is_in():
    stages = [{"after": {"steps": 128}, "env_args": {"N": 2}}]
    crowd = {"N": 1, "num_agent_neighbors": 1, "num_landmark_neighbors": 1}
    history = sparring.train(**small(env="spread", steps=256, env_args=crowd, curriculum=stages)).history
    agents = [list(record["reward_per_step"]) for record in history]
    assert agents == [["agent_0"]] * 2 + [["agent_0", "agent_1"]] * 2


def test_opponents_are_played_once_at_the_end():
    run = sparring.train(
        **small(env="tic-tac-toe", steps=200, evaluation={"against": ["random"], "episodes": 10})
    )
    scores = run.history[-1]["evaluation"]["random"]
    assert scores["wins"] + scores["draws"] + scores["losses"] == 10
    assert not any("evaluation" in record for record in run.history[:-1])


def fail_after_a_checkpoint(fault, **resources):
    def strike(record):
        if record["steps"] == 192:
            Path("now").touch()

    keys = small(env_args={"fault": fault, "when": "now"}, resources=resources, output="run")
    sparring.train(**keys, checkpoint={"every_seconds": 0}, on_iteration=strike)


def test_an_environment_that_raises_ends_the_run_with_its_own_traceback(checkpoints):
    with pytest.raises(ZeroDivisionError, match="the simulator broke") as caught:
        fail_after_a_checkpoint("raise")
    assert caught.traceback[-1].name == "_misbehave"
    Path("now").unlink()
    assert int(checkpoints("run")[-1].name) == 192
    assert sparring.resume("run").summary["steps"] == 640


def test_an_environment_that_hangs_is_named_in_a_time_out(checkpoints):
    with pytest.raises(EnvError, match=r"(?s)toys:Cue.* timed out: Cue.step.*in _misbehave"):
        fail_after_a_checkpoint("hang", env_timeout=1)
    assert int(checkpoints("run")[-1].name) == 192


def test_an_environment_that_hangs_while_it_is_probed_leaves_no_folder():
    with pytest.raises(EnvError, match=r"Cue.__init__ did not return within 1 seconds"):
        sparring.train(**small(env_args={"fault": "hang in the constructor"}, resources={"env_timeout": 1}))
    assert not list(Path().iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_missing_gpu_is_refused_before_there_is_a_folder():
    with pytest.raises(InputError, match="torch finds none"):
        sparring.train(**small(resources={"gpus_per_learner": 1}))
    assert not list(Path().iterdir())


def test_training_works_outside_the_main_thread():
    runs = []
    thread = threading.Thread(target=lambda: runs.append(sparring.train(**small(steps=64))))
    thread.start()
    thread.join()
    assert runs[0].summary["steps"] == 64
