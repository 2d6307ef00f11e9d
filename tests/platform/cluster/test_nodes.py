"""Runs on a cluster of several nodes, whose GPUs are logical."""

import json
import os
import sys
from pathlib import Path

import pytest
import ray
import torch

import sparring
from benchmarks.faults import NODE, survive
from benchmarks.nodes import cluster_of
from sparring import InputError
from sparring.platform.cluster import code
from sparring.platform.cluster.package import Package
from sparring.platform.sweep.session import run_sweep
from sparring.platform.sweep.spec import read_sweep
from tests.support.toys import small

MAZE = """
from pathlib import Path
from far_away import PAY
from tests.support.toys import Cue

def make():
    return Cue(pay=0, base=PAY * int(Path("data/pay.txt").read_text()))
"""


@pytest.fixture(scope="module")
def cluster():
    with cluster_of(NODE, NODE | {"num_gpus": 3}) as cluster:
        yield cluster


def test_actors_get_the_users_code_and_the_gpus_that_they_ask_for(cluster, tmp_path_factory, monkeypatch):
    library = tmp_path_factory.mktemp("library")
    (library / "far_away.py").write_text("PAY = 3")
    monkeypatch.syspath_prepend(library)
    for name, text in {"envs/node_maze.py": MAZE, "data/pay.txt": "5"}.items():
        Path(name).parent.mkdir()
        Path(name).write_text(text)
    resources = {"runners": 1, "learners": 2, "address": cluster.address}
    wide = {"hidden": [1024, 512]}  # for which auto takes GPUs; torch cannot use these, so it goes on without
    config = sparring.rllib_config(**small(env="envs/node_maze.py:make", resources=resources, model=wide))
    algorithm = config.build_algo()
    try:
        for file in (library / "far_away.py", Path("envs/node_maze.py"), Path("data/pay.txt")):
            file.unlink()  # as if no disk were shared
        assert algorithm.train()["env_runners"]["episode_return_mean"] == 4 * 3 * 5

        def place(_):
            return os.environ["CUDA_VISIBLE_DEVICES"]

        learners = [result.get() for result in algorithm.learner_group.foreach_learner(place)]
        assert len({*learners} & {"0", "1", "2"}) == 2
    finally:
        algorithm.stop()
        del sys.modules["node_maze"], sys.modules["far_away"]
    assert not ray.is_initialized()


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
@pytest.mark.parametrize("role", ["learner", "runner"])
def test_an_actor_that_cannot_use_the_gpu_that_was_asked_for_ends_the_run(cluster, role):
    resources = {f"{role}s": 1, f"gpus_per_{role}": 1, "address": cluster.address}
    with pytest.raises(InputError, match=r"Ray assigned a GPU on .* that torch .* cannot use"):
        sparring.train(**small(resources=resources))


PROJECT = {
    "project/mine.py": "from shapes.square import SIDE\nfrom helper import BONUS\n"
    "from tests.support.toys import Cue\ndef make(): return Cue(pay=0, base=SIDE + BONUS)",
    "project/shapes/__init__.py": "",
    "project/shapes/square.py": "SIDE = 2",
    "project/src/helper.py": "from pathlib import Path\n"
    "BONUS = int(Path(__file__).with_name('n.txt').read_text())",
    "project/src/n.txt": "5",
    "outside/wrapping.py": "from pathlib import Path\nfrom gymnasium.wrappers import TransformReward\n"
    "FACTOR = int(Path(__file__).with_name('factor.txt').read_text())\n"
    "def scale(env): return TransformReward(env, lambda reward: FACTOR * reward)",
    "outside/factor.txt": "10",
}


@pytest.mark.parametrize(("wrapped", "expected"), [(False, 7), (True, 70)])
def test_a_runner_gets_modules_with_the_data_beside_them(cluster, tmp_path, monkeypatch, wrapped, expected):
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.chdir("project")
    monkeypatch.syspath_prepend(Path("src").absolute())
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    # As in a program of the user's, where the tests' own modules are not loaded.
    loaded = code._uninstalled_modules
    monkeypatch.setattr(
        code, "_uninstalled_modules", lambda: [m for m in loaded() if m.is_relative_to(tmp_path)]
    )
    wrappers = [f"{tmp_path}/outside/wrapping.py:scale"] * wrapped
    keys = small(env="mine:make", wrappers=wrappers, resources={"runners": 1})
    algorithm = sparring.rllib_config(**keys).build_algo()
    try:
        for name in PROJECT:
            (tmp_path / name).unlink()  # as if no disk were shared
        assert algorithm.train()["env_runners"]["episode_return_mean"] == 4 * expected
    finally:
        algorithm.stop()
        for name in ("mine", "shapes", "shapes.square", "helper", "wrapping"):
            sys.modules.pop(name, None)


def test_an_upload_that_is_too_large_names_its_largest_folders():
    for name, mib in {
        "videos/a/1.mp4": 300,
        "videos/2.mp4": 200,
        "model.bin": 40,
        "ignored/3.mp4": 900,
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "wb") as file:
            file.truncate(mib * 2**20)
    Path(".rayignore").write_text("ignored/")
    with pytest.raises(
        InputError, match=r"540 MiB.* largest in it: videos/ \(500 MiB\), model.bin \(40 MiB\)"
    ):
        Package(Path.cwd(), []).upload()


SEES_NO_GPU = """
import os, ray
from tests.support import toys

def Cue():
    in_a_trial = ray.is_initialized() and ray.get_runtime_context().get_actor_id()
    assert not in_a_trial or os.environ["CUDA_VISIBLE_DEVICES"] == ""
    return toys.Cue()
"""


def test_a_sweep_takes_the_users_code_along_and_hides_the_gpus_that_it_did_not_reserve(
    cluster, tmp_path_factory, monkeypatch
):
    library = tmp_path_factory.mktemp("library")
    (library / "only_here.py").write_text(SEES_NO_GPU)
    monkeypatch.syspath_prepend(library)
    keys = small(steps=64, env="only_here:Cue", resources={"address": cluster.address}, sweep={"seeds": 1})
    Path("sweep.json").write_text(json.dumps(keys))
    try:
        assert run_sweep(read_sweep("sweep.json"), print).complete
    finally:
        del sys.modules["only_here"]


def test_more_than_the_cluster_can_ever_have_is_refused(cluster):
    with pytest.raises(InputError, match=r"runners=5 .* has 4 CPUs and 3 GPUs"):
        sparring.train(**small(resources={"runners": 5, "address": cluster.address}))


@pytest.mark.timeout(900)
def test_a_run_survives_the_death_of_a_node_and_of_its_driver(cluster, tmp_path):
    losses = survive(cluster, tmp_path, ["node", "driver while saving"], seed=0, interval=0.5, finish=False)
    assert len(losses) == 2
    assert max(losses) < 1.5
