"""Runs that have lost a file, or have one that is damaged or cannot be read."""

import json
import shutil
from pathlib import Path

import pytest

import sparring
from sparring import InputError
from sparring.errors import StorageError
from sparring.platform.loading import find_policy
from sparring.platform.rllib import SparringAlgorithm
from sparring.platform.runs import RunFolder, remote
from tests.support.stores import ERROR, Disk
from tests.support.toys import small

OLDER, NEWEST = "checkpoints/000000000096", "checkpoints/000000000128"
FORMAT_1 = Path(__file__).parents[2] / "saved_runs/format-1/q-from-replay/run"


def keys():
    keys = small("dqn", steps=128, checkpoint={"every_seconds": 0, "keep": 2})
    keys["algorithm"]["compile"] = False
    return keys


@pytest.fixture(scope="module")
def trained(tmp_path_factory, without_pictures):
    disk = Disk(tmp_path_factory.mktemp("trained"))
    with without_pictures():
        sparring.train(**keys(), output=disk.uri)
    return disk.files()


@pytest.fixture
def run(disk, trained):
    disk.hold(trained)
    return disk


def zero(store, name, share=0.5):
    content = store.files()[name]
    kept = int(len(content) * (1 - share))
    store.put(name, content[:kept] + bytes(len(content) - kept))


def halve(store, name):
    store.put(name, store.files()[name][: len(store.files()[name]) // 2])


def delete(store, name):
    store.delete(name)


def resume(store, steps, **changes):
    """The steps at which it made records."""
    made = []
    sparring.resume(store.uri, stop={"steps": steps}, on_iteration=made.append, **changes)
    return [record["steps"] for record in made]


def contents(store):
    return {name: content for name, content in store.files().items() if name != ".lock"}


@pytest.mark.parametrize("spoil", [delete, zero])
def test_without_its_replay_a_run_loads_and_goes_on_from_where_it_was(store, trained, spoil, caplog):
    store.hold(trained)
    for folder in (OLDER, NEWEST):
        spoil(store, f"{folder}/replay-0.safetensors")
    assert find_policy(store.uri)[1].name == "000000000128"
    assert not caplog.text
    assert resume(store, 160) == [160]
    assert "empty replay" in caplog.text
    assert "replay-0.safetensors" in caplog.text
    assert store.files()["metrics.jsonl"].startswith(trained["metrics.jsonl"])


@pytest.mark.parametrize("spoil", [delete, zero, halve])
@pytest.mark.parametrize(
    "name", ["policy.safetensors", "policy.json", "manifest.json", "state.json", "trainers-0.safetensors"]
)
def test_a_damaged_file_is_named_and_so_is_the_checkpoint_used_instead(run, name, spoil, caplog):
    spoil(run, f"{NEWEST}/{name}")
    needed_to_act = name.startswith(("policy", "manifest"))
    assert find_policy(run.uri)[1] == run.root / (OLDER if needed_to_act else NEWEST)
    assert bool(caplog.text) == needed_to_act
    caplog.clear()
    assert resume(run, 128) == [128]
    assert f"{NEWEST}/{name} is" in caplog.text
    assert f"Using {run.root / OLDER} instead" in caplog.text


def test_a_step_that_was_asked_for_is_not_replaced_by_another(run):
    zero(run, f"{NEWEST}/policy.safetensors")
    with pytest.raises(InputError, match=r"128/policy\.safetensors is damaged"):
        sparring.load(f"{run.uri}@128")


def test_a_newer_checkpoint_and_its_metrics_outlast_the_run_that_passed_it_over(run, trained):
    zero(run, f"{NEWEST}/state.json")
    assert resume(run, 97, **{"algorithm.batch": 8, "checkpoint.keep": 1}) == [104]
    assert [saved.steps for saved in RunFolder.open(run.uri).checkpoints.listed()] == [128, 104]
    [set_aside] = [content for name, content in run.files().items() if name.startswith("set-aside/")]
    assert set_aside == trained["metrics.jsonl"].splitlines(keepends=True)[-1]
    run.put(f"{NEWEST}/state.json", trained[f"{NEWEST}/state.json"])
    assert resume(run, 128) == []
    assert run.files()["metrics.jsonl"] == trained["metrics.jsonl"]


def test_a_damaged_checkpoint_is_not_one_of_those_kept(run):
    zero(run, f"{NEWEST}/state.json")
    resume(run, 128)
    assert [saved.steps for saved in RunFolder.open(run.uri).checkpoints.whole()] == [128, 96]


@pytest.mark.parametrize("lost", ["state.json", "manifest.json", ""])
def test_a_run_that_has_had_a_checkpoint_never_starts_afresh(store, trained, lost):
    left = {n: x for n, x in trained.items() if not (n.startswith("checkpoints/") and n.endswith(lost))}
    store.hold(left)
    before, cause = contents(store), f"{lost} is missing" if lost else "are gone"
    with pytest.raises(InputError, match=cause):
        resume(store, 160)
    with pytest.raises(InputError, match=cause):
        sparring.train(**keys(), output=store.uri)
    assert contents(store) == before


@pytest.mark.parametrize(
    "name", ["run.json", "metrics.jsonl", f"{NEWEST}/manifest.json", f"{NEWEST}/state.json"]
)
def test_a_file_that_cannot_be_read_is_not_taken_for_lost(store, trained, name, monkeypatch):
    monkeypatch.setattr(remote, "PATIENCE_SECONDS", 0)
    store.hold(trained)
    before = contents(store)
    with (
        store.hooked(lambda _, path: ERROR if path.endswith(f"run/{name}") else None),
        pytest.raises(StorageError, match=f"Cannot read .*{name}"),
    ):
        resume(store, 160)
    assert contents(store) == before


@pytest.mark.parametrize("spoil", [delete, zero, halve])
@pytest.mark.parametrize("name", ["run.json", "metrics.jsonl"])
def test_what_a_run_can_do_without_is_written_again(run, trained, name, spoil, caplog):
    spoil(run, name)
    assert sparring.load(run.uri).act([0, 1]) in (0, 1)
    assert resume(run, 160) == [160]
    assert name in caplog.text
    assert run.files()["metrics.jsonl"].startswith(trained["metrics.jsonl"])
    assert json.loads(run.files()["run.json"])["status"] == "FINISHED"


def test_a_config_that_was_cut_short_does_not_fall_back_on_defaults(run, trained):
    run.put("config.yaml", trained["config.yaml"].partition(b"resources:")[0])
    assert sparring.load(run.uri).act([0, 1]) in (0, 1)
    for use in (find_policy, sparring.resume):
        with pytest.raises(InputError, match=r"config\.yaml is cut short"):
            use(run.uri)
    run.delete("config.yaml")
    assert resume(run, 160) == [160]
    assert RunFolder.open(run.uri).config.resources.envs_per_runner == 4


@pytest.mark.parametrize("spoil", [delete, halve])
def test_a_run_goes_on_without_its_checkpoints_copies_of_the_config(run, spoil, caplog):
    for checkpoint in (OLDER, NEWEST):
        spoil(run, f"{checkpoint}/config.yaml")
    assert resume(run, 160) == [160]
    assert "000000000128, config.yaml is" in caplog.text


def test_a_run_of_which_only_checkpoints_are_left_goes_on(run, trained):
    run.hold({name: content for name, content in trained.items() if name.startswith("checkpoints/")})
    assert sparring.load(run.uri).act([0, 1]) in (0, 1)
    assert resume(run, 160) == [160]
    assert run.files()["metrics.jsonl"].startswith(trained["metrics.jsonl"])


def test_a_run_that_lost_its_given_config_does_not_pass_for_any_other(run):
    run.delete("given.yaml")
    with pytest.raises(InputError, match="already holds a run with another"):
        sparring.train(**keys(), seed=1, output=run.uri)


@pytest.mark.parametrize("name", ["run.json", "given.yaml"])
def test_a_users_own_file_is_not_overwritten(disk, name):
    disk.put(name, b"{}")
    with pytest.raises(InputError, match=f"already holds {name}"):
        sparring.train(**keys(), output=disk.uri)
    assert contents(disk) == {name: b"{}"}


def test_a_checkpoint_that_does_not_come_back_replaces_none(run):
    def spoil_the_new_one(call, path):
        if call == "replace" and path.endswith("manifest.json"):
            zero(run, "checkpoints/000000000160/policy.safetensors")

    with run.hooked(spoil_the_new_one), pytest.raises(StorageError, match="did not come back"):
        resume(run, 160, **{"checkpoint.keep": 1})
    assert [saved.steps for saved in RunFolder.open(run.uri).checkpoints.whole()] == [128, 96]


def test_a_saved_policy_and_a_checkpoint_on_its_own_are_verified(run, tmp_path):
    alone = Disk(tmp_path / "alone")
    sparring.load(run.uri).save(alone.root)
    zero(alone, "policy.safetensors", 0.05)
    with pytest.raises(InputError, match=r"policy\.safetensors is damaged"):
        sparring.load(alone.uri)
    zero(alone, "policy.json")
    with pytest.raises(InputError, match=r"policy\.json is damaged"):
        sparring.load(alone.uri)
    zero(run, f"{NEWEST}/trainers-0.safetensors")
    with pytest.raises(InputError, match=r"trainers-0\.safetensors is damaged"):
        SparringAlgorithm.from_checkpoint(run.root / NEWEST)


@pytest.mark.parametrize("name", ["state.json", "trainers-0.safetensors", "manifest.json"])
def test_a_damaged_run_of_format_1_is_refused_by_name_and_left_alone(disk, name):
    shutil.copytree(FORMAT_1, disk.root)
    zero(disk, f"checkpoints/000000000256/{name}", 1)
    before = contents(disk)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        resume(disk, 512)
    assert contents(disk) == before
    shutil.rmtree(disk.root / "checkpoints")
    with pytest.raises(InputError, match="are gone"):
        resume(disk, 512)


def test_a_checkpoint_holds_the_metrics_as_json_and_goes_on_without_them(run, trained, caplog):
    assert json.loads(trained[f"{NEWEST}/history.json"]) == RunFolder.open(run.uri).history()
    zero(run, f"{NEWEST}/history.json")
    assert resume(run, 160) == [160]
    assert "history.json is damaged" in caplog.text
    assert run.files()["metrics.jsonl"].startswith(trained["metrics.jsonl"])
