"""Run folders that an earlier Sparring wrote must always load and resume."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import sparring
from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.runs import RunFolder
from sparring.platform.training.changes import resubmitted
from sparring.policies.algorithms.presets import PRESETS
from tests.saved_runs.make import FOLDER, RUNS, answer

SAVED = sorted(Path(__file__).parent.glob("format-*/*"))


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_run_loads_and_resumes(saved, no_pictures):
    shutil.copytree(saved, ".", dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_text())
    question = expected["method"], expected["arguments"]
    np.testing.assert_allclose(answer("run", *question), expected["answer"], rtol=1e-5, atol=1e-5)

    before = RunFolder.open("run").history()
    longer = {"algorithm.updates": 40} if saved.name == "cloning" else {}
    resumed = sparring.resume("run", stop={"steps": 2 * before[-1]["steps"]}, **longer)
    assert resumed.history[: len(before)] == before
    assert resumed.summary["steps"] >= 2 * before[-1]["steps"]
    assert resumed.summary["episodes"] >= before[-1]["episodes"]
    assert resumed.summary["updates"] > before[-1]["updates"]


@pytest.mark.parametrize("name", ["ppo", "mmd"])
def test_a_released_run_that_is_submitted_again_keeps_its_settings(name):
    shutil.copytree(Path(__file__).parent / "format-1/policy-gradient/run", "run")
    if name == "mmd":
        for file in Path("run").rglob("*.yaml"):
            saved = yaml.safe_load(file.read_text())
            saved["algorithm"] = {"name": "mmd", "gamma": 1.0, "batch": 64, "lr": 0.02, "minibatch": 32}
            file.write_text(yaml.safe_dump(saved))
    keys = {
        "env": "CartPole-v1",
        "algorithm": {"name": name, "batch": 64, "lr": 0.02, "minibatch": 32},
        "model": {"hidden": [8], "memory": "gru"},
        "resources.envs_per_runner": 4,
        "evaluation.episodes": 0,
        "tracking": False,
    }
    folder = RunFolder.open("run")
    again = resubmitted(folder, load_config(keys))
    assert (again.algorithm, again.model) == (folder.config.algorithm, folder.config.model)
    assert again.self_play == folder.config.self_play
    with pytest.raises(InputError, match=r"another self_play\.openings"):
        resubmitted(folder, load_config(keys, {"self_play.openings": 2}))


def test_every_family_is_saved_in_the_current_format():
    folders = [RunFolder.open(FOLDER / name / "run") for name in RUNS]
    saved = {folder.config.algorithm.family for folder in folders}
    assert saved == {preset.family for preset in PRESETS.values()}
