"""Run folders that an earlier Sparring wrote must always load and resume."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.platform.runs import RunFolder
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


def test_every_family_is_saved_in_the_current_format():
    folders = [RunFolder.open(FOLDER / name / "run") for name in RUNS]
    saved = {folder.config.algorithm.family for folder in folders}
    assert saved == {preset.family for preset in PRESETS.values()}
