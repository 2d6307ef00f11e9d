"""Rollouts by reference, learners' own files, and matches beside training."""

import json
from pathlib import Path

import numpy as np
import pytest
import ray

import sparring
from benchmarks.nodes import actors
from sparring.platform.rllib import learner_files
from sparring.platform.rllib.collective import LearnerLost
from sparring.platform.rllib.learner_files import Landmark
from sparring.platform.selfplay import arena
from sparring.policies.experience import Transitions
from tests.support.toys import small

pytestmark = pytest.mark.usefixtures("local_ray")


def replays(algorithm):
    return [state["replay"]["agent"] for state in algorithm.get_state()["learners"]]


def test_rows_go_from_runners_to_learners_and_into_checkpoints_past_the_driver(monkeypatch, caplog):
    keys = small("dqn", 6400, {"runners": 1, "learners": 2})
    keys["algorithm"]["replay"] = 10_000
    algorithm = sparring.rllib_config(**keys).build_algo()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(Transitions, "__setstate__", lambda *_: pytest.fail("unpickled"), raising=False)
            patch.setattr(learner_files, "download", lambda *_: pytest.fail("streamed"))
            module = algorithm.get_module()
            while not (results := algorithm.train())["done"]:
                pass
            algorithm.save_to_path("direct")
        record = results["sparring"]
        assert (record["steps"], record["updates"]) == (6400, (6400 - 64) // 16)
        assert record["return"]["agent"] > 3
        np.testing.assert_equal(module.get_state(), algorithm.get_weights()["agent"])
        held = replays(algorithm)
        decided = [int((each["next"] >= -1).sum()) for each in held]
        assert decided == [3200, 3200]

        # As if the learners had disks of their own.
        monkeypatch.setattr(Landmark, "of", lambda file: Landmark(file.absolute(), "another"))
        monkeypatch.setattr(learner_files, "CHUNK_BYTES", 50_000)
        algorithm.save_to_path("streamed")
        for name in ("replay-0", "replay-1", "trainers-1"):
            file = f"{name}.safetensors"
            assert Path("streamed", file).read_bytes() == Path("direct", file).read_bytes()
        algorithm.train()
        algorithm.restore_from_path("streamed")
        np.testing.assert_equal(replays(algorithm), held)

        # One learner's piece is lost. Both still make the same updates.
        gone = ray.remote(type("Gone", (), {"piece": lambda self: None})).remote()
        ray.kill(gone)
        algorithm.pipeline.start(stage=0)
        [delivery] = algorithm.pipeline.collect(stage=0)
        algorithm.pipeline.learn([delivery._replace(pieces=[gone.piece.remote(), delivery.pieces[1]])], 1.0)
        assert algorithm.record()["updates"] == record["updates"] + 2
        assert "Some rollouts were lost" in caplog.text
        first, second = algorithm.learner_group.foreach_learner(lambda each: each.module.get_state())
        np.testing.assert_equal(first.get(), second.get())

        # Setting the weights of some policies leaves the others at their latest.
        algorithm.set_weights({})
        np.testing.assert_equal(module.get_state(), first.get()["agent"])

        # With no round to answer for, a learner's death shows when a runner fails for its weights.
        algorithm.pipeline.start(stage=0)
        actors("learner")[0].kill()
        monkeypatch.setattr(algorithm.learner_group, "shared_weights", gone.piece.remote)
        with pytest.raises(LearnerLost):
            algorithm.pipeline.collect(stage=0)
    finally:
        algorithm.stop()


def test_a_stage_is_not_judged_on_rollouts_of_the_one_before():
    """The first stage pays 4, and the second nothing."""
    stages = [{"after": {"return": 3}, "env_args": {"base": base}} for base in (0, 5)]
    keys = small(steps=6000, resources={"runners": 1}, env_args={"pay": 0, "base": 1}, curriculum=stages)
    keys["algorithm"] |= {"batch": 1000, "minibatch": 1000}
    assert {record["stage"] for record in sparring.train(**keys).history} == {1}


def test_evaluations_and_nash_matches_go_on_beside_training(monkeypatch, checkpoints):
    here, play = [], arena.play
    monkeypatch.setattr(arena, "play", lambda *arguments: here.append(1) or play(*arguments))
    seen = []

    def stop_after_two(record):
        seen.extend([record] * ("evaluation" in record))
        if len(seen) >= 2 and record["steps"] > 3000:
            raise KeyboardInterrupt

    keys = small(steps=10**7, env="tic-tac-toe", resources={"runners": 1}, output="run")
    keys["evaluation"] = {"every_seconds": 0.2, "episodes": 20}
    keys["self_play"] = {"opponents": "nash", "snapshot_every": 1000, "nash_games": 2, "pool_size": 4}
    with pytest.raises(KeyboardInterrupt):
        sparring.train(**keys, on_iteration=stop_after_two)
    assert len(here) == 1  # the first snapshot, without which there is nobody to train against
    for record in seen:
        assert record["evaluation_steps"] < record["steps"]
        assert record["evaluation"]["random"]["episodes"] == 20
        assert np.isfinite(record["rating"])
    league = json.loads((checkpoints("run")[-1] / "state.json").read_text())["league"]["data"]
    assert league["steps"]["best"] in [record["evaluation_steps"] for record in seen]
    contenders = league["pickers"]["nash"]["contenders"]
    assert len(contenders) >= 3
    assert {f"snapshots/{steps}" for steps in contenders} == league["steps"].keys() - {"best", "rated"}
