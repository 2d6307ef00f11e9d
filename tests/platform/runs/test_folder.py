import json
import multiprocessing
import os
import resource
import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.loading import find_policy
from sparring.platform.runs import RunFolder, locks
from sparring.platform.runs.metrics import Tail

# A fork of this process may crash in Ray's native code, if an earlier test has used it.
FORK = multiprocessing.get_context("forkserver")
FORK.set_forkserver_preload([__name__])


@pytest.fixture(autouse=True)
def quick_leases(monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.04)


@pytest.fixture(params=["disk", "uri"])
def run(request):
    return create("my run [1]*é" if request.param == "disk" else f"memory://bucket/{uuid.uuid4()}")


def create(output=None, env="envs/maze.py:Maze"):
    return RunFolder.create(load_config({"env": env, "output": output}))


def save(run, steps, keep=3, text=None):
    with run.checkpoint(steps, keep) as folder:
        (folder / "policy.json").write_text(text or str(steps))
        (folder / "replay").mkdir()
        (folder / "replay" / "rows").write_bytes(bytes(50_000))


def newest(run):
    return (RunFolder.open(run.path).newest_checkpoint() / "policy.json").read_text()


def test_runs_that_start_together_get_folders_of_their_own():
    with ThreadPoolExecutor(8) as pool:
        paths = {Path(run.path) for run in pool.map(create, [None] * 8)}
    assert len(paths) == 8
    assert all(
        path.parent == Path.cwd() / "runs" and path.name.startswith("maze-Maze-ppo-") for path in paths
    )


def test_a_run_is_never_overwritten(run):
    with pytest.raises(InputError, match="already holds a run"):
        create(run.path, env="tag")
    assert RunFolder.open(run.path).config.env == "envs/maze.py:Maze"


def test_a_users_own_config_is_never_overwritten():
    Path("config.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"already holds config\.yaml"):
        create(".")
    with pytest.raises(InputError, match="Cannot write to"):
        create("config.yaml/run")
    assert Path("config.yaml").read_text() == "mine"


def test_training_from_a_saved_config_makes_a_new_run(run):
    assert run.config.output is None


def test_a_later_format_is_refused(run):
    run.write_text("run.json", json.dumps(run.about | {"format": 99}))
    with pytest.raises(InputError, match="upgrade Sparring"):
        RunFolder.open(run.path)


def test_results_outlive_a_ray_job(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert Path(create().path).parent == tmp_path / "home/sparring/runs"
    assert create("mine").path == RunFolder.open("mine").path == str(tmp_path / "home/sparring/mine")
    assert create(f"file://{tmp_path}/fixed").path == str(tmp_path / "fixed")


def test_only_the_newest_checkpoints_are_kept(run):
    for steps in (5, 10, 100, 200):
        save(run, steps, keep=3)
    save(run, 200, keep=3, text="again")
    assert [saved.steps for saved in run.checkpoints.whole()] == [200, 100, 10]
    assert len(run.storage.names("checkpoints")) == 3
    assert newest(run) == "again"
    assert (run.newest_checkpoint() / "replay" / "rows").stat().st_size == 50_000


def test_a_step_picks_its_policy(run):
    with pytest.raises(InputError, match="no whole checkpoint"):
        find_policy(run.path)
    save(run, 10)
    save(run, 2000)
    found = {
        end: (find_policy(run.path + end)[1] / "policy.json").read_text() for end in ("", "@10", "/@2_000")
    }
    assert found == {"": "2000", "@10": "10", "/@2_000": "2000"}
    with pytest.raises(InputError, match="It has these: 10, 2000, best, last"):
        find_policy(f"{run.path}@11")


def test_a_checkpoint_that_lost_bytes_is_passed_over(run):
    save(run, 1)
    save(run, 2)
    run.storage.write("checkpoints/000000000002/replay/rows", b"cut")
    assert newest(run) == "1"


def test_a_full_disk_leaves_the_last_checkpoint_and_no_litter():
    run = create()
    save(run, 1, keep=1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            save(run, 2, keep=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert newest(run) == "1"
    assert run.storage.names("checkpoints") == ["000000000001"]


def keep_saving(path, start, saved):
    run = RunFolder.open(path)
    with run.lock():
        for steps in range(start, 10**9):
            save(run, steps, keep=1)
            saved.value = steps


def test_a_kill_at_any_moment_leaves_a_whole_checkpoint_and_frees_the_lock():
    run, saved = create(), FORK.Value("q", 0, lock=False)
    for delay in np.random.default_rng(0).uniform(0, 0.02, 20):
        start = saved.value + 2
        writer = FORK.Process(target=keep_saving, args=(run.path, start, saved))
        writer.start()
        while saved.value < start and writer.is_alive():
            time.sleep(0.001)
        time.sleep(delay)
        writer.kill()
        writer.join()
        assert writer.exitcode == -signal.SIGKILL
        assert int(newest(run)) in (saved.value, saved.value + 1)
    save(run, 10**6, keep=1)
    assert len(run.storage.names("checkpoints")) == 1


def test_a_run_has_one_writer(run):
    with run.lock(), pytest.raises(InputError, match="Another process"), RunFolder.open(run.path).lock():
        pass
    with RunFolder.open(run.path).lock():
        pass


def die_leaving_a_child(path, child):
    with RunFolder.open(path).lock():
        if (pid := os.fork()) == 0:
            time.sleep(30)
            os._exit(0)
        child.value = pid
        os.kill(os.getpid(), signal.SIGKILL)


def test_the_child_of_a_killed_writer_does_not_keep_the_lock():
    run, child = create(), FORK.Value("q", 0, lock=False)
    writer = FORK.Process(target=die_leaving_a_child, args=(run.path, child))
    writer.start()
    writer.join()
    assert child.value > 0
    try:
        with run.lock():
            save(run, 1)
    finally:
        os.kill(child.value, signal.SIGKILL)
    assert newest(run) == "1"


def test_a_lease_lapses_and_its_old_holder_may_not_save():
    run = create(f"memory://{uuid.uuid4()}")
    run.storage.write(".lock", b"a killed process")
    with run.lock():
        save(run, 1)
        run.storage._lease._released.set()  # as if it were cut off from the store
        with RunFolder.open(run.path).lock(), pytest.raises(InputError, match="Another process"):
            save(run, 2)
    assert newest(run) == "1"


def test_a_torn_line_is_skipped_and_rewinding_removes_it(run):
    with run.lock():
        for steps in (1, 2, 3):
            run.append_metrics({"steps": np.int64(steps), "loss": float("nan")})
        with run.storage.working_copy("metrics.jsonl").open("ab") as file:
            file.write(b'{"steps": 4')
        assert len(run.history()) == 3
        run.rewind_metrics(2)
        run.append_metrics({"steps": 5})
    lines = RunFolder.open(run.path).read_text("metrics.jsonl").splitlines()
    assert list(map(json.loads, lines)) == [
        {"steps": 1, "loss": None},
        {"steps": 2, "loss": None},
        {"steps": 5},
    ]


def test_a_reader_follows_the_metrics_through_a_rewind():
    run = create()
    tail = Tail(Path(run.path, "metrics.jsonl"))
    assert tail.new_records() == []
    for steps in (1, 2):
        run.append_metrics({"steps": steps})
        assert tail.new_records() == [{"steps": steps}]
    run.rewind_metrics(1)
    run.append_metrics({"steps": 3})
    assert tail.new_records() == [{"steps": 1}, {"steps": 3}]
    assert tail.new_records() == []
