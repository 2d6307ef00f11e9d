"""What the sending process does, run in this one."""

import json
import os
import shutil
import threading
from pathlib import Path
from unittest.mock import patch

import mlflow
import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException, RestException
from mlflow.tracking._tracking_service import utils as mlflow_clients

from sparring.platform.config import load_config
from sparring.platform.loading import find_run
from sparring.platform.loading.mlflow_runs import download_policy
from sparring.platform.runs import RunFolder
from sparring.platform.sweep.parent import ParentRun
from sparring.platform.tracking import mirror, sender, store_uri
from sparring.platform.tracking.job import Ending
from sparring.platform.tracking.model import save_model
from sparring.platform.tracking.sender import Follower
from sparring.platform.tracking.store import connect
from sparring.platform.tracking.tracker import job_for, link_of

pytestmark = pytest.mark.filterwarnings("ignore:.*An input example was not provided")


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    file = tmp_path_factory.mktemp("empty") / "mlflow.db"
    connect(f"sqlite:///{file}")
    return file


@pytest.fixture
def client(empty_database, tmp_path):
    """Of the default store of a project, which is the working folder."""
    project = tmp_path / "my 100% é"
    project.mkdir()
    shutil.copy(empty_database, project)
    enter(project)
    return MlflowClient(store_uri())


def enter(project):
    """As a new process in that folder would find it."""
    os.chdir(project)
    mlflow_clients._artifact_repos_cache.clear()


def new_run(**keys):
    return RunFolder.create(load_config({"env": "CartPole-v1"}, keys))


def log(run, *points):
    for steps, value in points:
        run.append_metrics({"steps": steps, "seconds": steps / value, "return": {"agent": value}})


def policy(run, steps, weights):
    folder = Path(run.path, f"{steps:012d}")
    folder.mkdir(exist_ok=True)
    (folder / "policy.json").write_text(weights)
    return folder


def follower(run, **keys):
    config = load_config(run.config, keys)
    return Follower(job_for(config, config.tracking, run))


def finish(run, policy=None, status="FINISHED", **keys):
    assert follower(run, **keys).send(Ending(status=status, policy=policy))
    return link_of(run).run_id


def curve(client, run_id, name="return/agent"):
    return sorted((point.step, point.value) for point in client.get_metric_history(run_id, name))


def weights_at(uri):
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=store_uri()):
        return Path(mlflow.artifacts.download_artifacts(uri), "data/files/policy.json").read_text()


def register(uri):
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=store_uri()):
        return f"models:/pole/{mlflow.register_model(uri, 'pole').version}"


def log_as_artifact(client, run_id, folder):
    """As Sparring did before it had logged models."""
    save_model(folder / "model", folder, "")
    client.log_artifacts(run_id, str(folder / "model"), "policy")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_registered_policy_never_changes(client):
    run, versions = new_run(), {}
    for steps, status in [(10, "KILLED"), (20, "FINISHED"), (15, "FAILED"), (15, "FINISHED")]:
        weights = f"{steps} {status}"
        run_id = finish(run, policy(run, steps, weights), status)
        versions[register(f"runs:/{run_id}/policy")] = weights
        assert weights_at(f"runs:/{run_id}/policy") == weights
        assert (download_policy(run_id) / "policy.json").read_text() == weights
    assert {version: weights_at(version) for version in versions} == versions

    finish(run, policy(run, 15, weights))  # as `sync` does
    assert len(client.get_run(run_id).outputs.model_outputs) == 4


def test_a_version_whose_source_is_the_runs_address_never_changes(client):
    run = new_run()
    run_id = finish(run, policy(run, 1, "first"))
    client.create_registered_model("pole")
    client.create_model_version("pole", f"runs:/{run_id}/policy", run_id)
    for steps in (2, 3):
        finish(run, policy(run, steps, f"later {steps}"))
    assert weights_at("models:/pole/1") == "first"
    assert (download_policy(run_id) / "policy.json").read_text() == "later 3"


def test_a_policy_that_was_logged_as_an_artifact_never_changes(client, capfd):
    run = new_run()
    run_id = finish(run)
    log_as_artifact(client, run_id, policy(run, 1, "old"))
    register(f"runs:/{run_id}/policy")
    for serial in (2, 3):
        finish(run, policy(run, serial, f"new {serial}"))
        assert f"The new one is runs:/{run_id}/policy-{serial}" in capfd.readouterr().out
    assert weights_at("models:/pole/1") == weights_at(f"runs:/{run_id}/policy") == "old"
    assert weights_at(f"runs:/{run_id}/policy-2") == "new 2"
    assert (download_policy(run_id) / "policy.json").read_text() == "new 3"


def test_a_server_without_logged_models_gets_a_folder_for_each_policy(client, monkeypatch):
    def unknown(*arguments, **keywords):
        raise RestException({"error_code": "ENDPOINT_NOT_FOUND"})

    run = new_run()
    with monkeypatch.context() as patched:
        patched.setattr(MlflowClient, "search_logged_models", unknown)
        finish(run, policy(run, 1, "first"))
        run_id = finish(run, policy(run, 2, "second"))
    assert [weights_at(f"runs:/{run_id}/{name}") for name in ("policy", "policy-2")] == ["first", "second"]


def test_a_failed_upload_does_not_hide_the_earlier_policy(client, monkeypatch):
    run = new_run()
    run_id = finish(run, policy(run, 1, "whole"))
    monkeypatch.setattr(MlflowClient, "log_model_artifacts", lambda *arguments: 1 / 0)
    assert not follower(run).send(Ending(status="FINISHED", policy=policy(run, 2, "lost")))
    assert weights_at(register(f"runs:/{run_id}/policy")) == weights_at(f"runs:/{run_id}/policy") == "whole"


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_project_works_from_its_new_place(client, tmp_path, relocate):
    old, new = Path.cwd(), tmp_path / "deeper" / "new #2"
    run, earlier = new_run(output="runs/a"), new_run(output="runs/b", tracking={"uri": store_uri()})
    run_id, earlier_id = finish(run, policy(run, 1, "a")), finish(earlier)
    log_as_artifact(client, earlier_id, policy(earlier, 1, "b"))
    earlier.write_text("mlflow.json", json.dumps({"uri": store_uri(), "run_id": earlier_id}))
    versions = {register(f"runs:/{run_id}/policy"): "a", register(f"runs:/{earlier_id}/policy"): "b"}
    new.parent.mkdir()
    relocate(old, new)
    left = contents(old)

    enter(tmp_path)
    run, earlier = RunFolder.open(new / "runs/a"), RunFolder.open(new / "runs/b")
    for steps in (2, 3):
        assert finish(earlier, policy(earlier, steps, f"b{steps}")) == earlier_id
    enter(new)
    assert find_run(f"runs:/{run_id}").path == run.path
    assert finish(run, policy(run, 2, "a2")) == run_id
    fresh = new_run()
    fresh_id = finish(fresh, policy(fresh, 1, "c"))
    assert (contents(old), old.exists()) == (left, relocate is shutil.copytree)
    assert not (tmp_path / "mlflow.db").exists()

    shutil.rmtree(old, ignore_errors=True)
    expected = versions | {f"runs:/{run_id}/policy": "a2", f"runs:/{fresh_id}/policy": "c"}
    assert {uri: weights_at(uri) for uri in expected} == expected


def test_artifacts_that_are_elsewhere_on_purpose_stay_there(client, tmp_path):
    shared = tmp_path / "shared" / "mlartifacts"
    client.create_experiment("CartPole-v1", shared.as_uri())
    run_ids = [finish(new_run()), finish(new_run())]
    assert sorted(os.listdir(shared)) == sorted(run_ids)


def test_what_was_deleted_stays_deleted(client, capfd):
    run = new_run()
    log(run, (1, 2))
    first = finish(run)
    client.delete_run(first)
    second = finish(run)
    assert f"{first} is deleted, so this one is tracked as {second}" in capfd.readouterr().out
    experiment = client.get_run(second).info.experiment_id
    client.delete_experiment(experiment)
    later = [finish(run), finish(new_run())]
    assert '"CartPole-v1" is deleted, so runs go to "CartPole-v1-2"' in capfd.readouterr().out
    assert client.get_experiment(experiment).lifecycle_stage == "deleted"
    alive = client.search_runs([each.experiment_id for each in client.search_experiments()])
    assert sorted(each.info.run_id for each in alive) == sorted(later)
    assert curve(client, later[0]) == [(1, 2)]


def test_a_failed_look_up_makes_no_second_run(client, monkeypatch):
    def unavailable(*arguments):
        raise MlflowException("try later")

    run = new_run()
    experiment = client.get_run(run_id := finish(run)).info.experiment_id
    client.rename_experiment(experiment, "renamed")
    with monkeypatch.context() as patched:
        patched.setattr(MlflowClient, "get_run", unavailable)
        assert not follower(run).send(None)
    assert (finish(run), len(client.search_experiments())) == (run_id, 2)


def test_metrics_and_status_arrive_without_an_artifact_store(client, capfd):
    Path("mlartifacts").write_text("not a folder")
    run = new_run()
    log(run, (1, 2))
    sending = follower(run)
    assert sending.send(None)
    log(run, (2, 4))
    assert not sending.send(Ending(status="FINISHED", policy=policy(run, 2, "late")))
    run_id = link_of(run).run_id
    assert (client.get_run(run_id).info.status, curve(client, run_id)) == ("FINISHED", [(1, 2), (2, 4)])
    assert capfd.readouterr().out.count("Not a directory") == 1

    Path("mlartifacts").unlink()
    assert weights_at(f"runs:/{finish(run, policy(run, 2, 'late'))}/policy") == "late"


def test_metrics_and_status_arrive_while_the_artifact_store_hangs(wait_until, client, monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(MlflowClient, "log_text", lambda *arguments: answered.wait())
    monkeypatch.setattr(sender, "SLOW_SECONDS", 0)
    run = new_run()
    sending = follower(run)
    sending.send(None)
    log(run, (1, 2))
    ending = threading.Thread(target=sending.send, args=[Ending(status="FINISHED")], daemon=True)
    ending.start()
    run_id = link_of(run).run_id
    wait_until(lambda: client.get_run(run_id).info.status == "FINISHED")
    assert curve(client, run_id) == [(1, 2)]
    answered.set()
    ending.join()


def test_a_refused_tag_keeps_nothing_else_back(client, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRUNCATE_LONG_VALUES", "false")
    run = new_run(tracking={"tags": {"long": "x" * 9000}})
    log(run, (1, 2))
    assert not follower(run).send(Ending(status="FINISHED"))
    logged = client.get_run(link_of(run).run_id)
    assert (logged.info.status, logged.data.metrics["return/agent"]) == ("FINISHED", 2)


@pytest.mark.parametrize("resumed", [True, False])
def test_a_curve_is_that_of_the_policy_after_going_back_to_a_checkpoint(client, resumed):
    run = new_run()
    log(run, (10, 1), (20, 2), (30, 3), (40, 4))
    sending = follower(run)
    sending.send(None)
    run.rewind_metrics(10)
    log(run, (30, 7))
    assert (follower(run) if resumed else sending).send(Ending(status="FINISHED"))
    run_id = finish(run)
    assert curve(client, run_id) == [(10, 1), (30, 7)]
    assert curve(client, run_id, "abandoned/return/agent") == [(20, 2), (30, 3), (40, 4)]
    assert client.get_run(run_id).data.metrics["return/agent"] == 7


def test_on_a_server_the_step_that_was_trained_again_counts_as_the_latest(client, monkeypatch):
    monkeypatch.setattr(mirror, "sqlite_file", lambda uri: None)
    run = new_run()
    log(run, (10, 1), (20, 2))
    finish(run)
    run.rewind_metrics(10)
    log(run, (20, 8))
    finish(run)
    run_id = finish(run)
    assert curve(client, run_id) == [(10, 1), (20, 2), (20, 8)]
    assert client.get_run(run_id).data.metrics["return/agent"] == 8


def test_two_copies_of_a_run_that_both_go_on_have_a_curve_each(client):
    run = new_run()
    log(run, (1, 1))
    finish(run)
    copy = RunFolder.open(shutil.copytree(run.path, "copy"))
    log(run, (2, 2))
    log(copy, (2, 5))
    assert [curve(client, finish(each)) for each in (run, copy)] == [[(1, 1), (2, 2)], [(1, 1), (2, 5)]]
    assert curve(client, finish(run)) == [(1, 1), (2, 2)]


def test_a_key_that_is_changed_back_shows_its_present_value(client):
    run = new_run(seed=1)
    for seed in (1, 2, 1):
        run_id = finish(run, seed=seed)
    assert client.get_run(run_id).data.tags["resumed.seed"] == "1"


def test_a_resume_renames_the_run_and_says_that_it_cannot_move(client, capfd):
    run = new_run(tracking={"name": "first"})
    client.update_run(run_id := finish(run), name="by hand")
    assert client.get_run(finish(run)).info.run_name == "by hand"
    finish(run, tracking={"name": "second", "experiment": "other"})
    assert client.get_run(run_id).info.run_name == "second"
    assert 'it stays in "CartPole-v1"' in capfd.readouterr().out


def test_a_sweep_keeps_the_users_notes_and_ends_without_an_artifact_store(client):
    Path("mlartifacts").write_text("not a folder")
    config = load_config({"env": "bandit", "tracking.tags": {"data": "s3://ann:hunter2@bucket"}})
    parent = ParentRun(config, "sweep", {"id": "1", "created": 0})
    parent.finish("KILLED", [], [], {})
    table = client.get_run(parent.run_id).data.tags["mlflow.note.content"]
    client.set_tag(parent.run_id, "mlflow.note.content", f"{table}\n\nLooks good")
    parent.finish("FINISHED", [], [], {"results.csv": b""})
    logged = client.get_run(parent.run_id)
    assert (logged.info.status, logged.data.tags["mlflow.note.content"]) == (
        "FINISHED",
        f"Looks good\n\n{table}",
    )
    assert "hunter2" not in str(logged.data.tags)


def test_no_secret_reaches_the_store(client, monkeypatch):
    monkeypatch.setenv("COMMIT", "abc123")
    monkeypatch.setenv("PASS", "hunter5")
    tags = {
        "api_key": "hunter2",
        "data": "s3://ann:hunter3@bucket",
        "token": "${env:PASS}",
        "commit": "${env:COMMIT}",
    }
    config = load_config({"env": "a:b", "env_args.password": "hunter4", "tracking.tags": tags})
    run = RunFolder.create(config)
    sending = Follower(job_for(config, config.tracking, run))
    assert sending.send(Ending(status="FINISHED", policy=policy(run, 1, "weights")))
    assert client.get_run(link_of(run).run_id).data.tags["commit"] == "abc123"
    assert [file for file, content in contents(Path.cwd()).items() if b"hunter" in content] == []


ABSOLUTE = "Got an invalid experiment name 'CartPole-v1'. " + "Sorry. " * 30 + "It must be an absolute path"


@pytest.mark.parametrize(
    ("uri", "status", "body", "reason"),
    [
        ("databricks", 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": ABSOLUTE}, ABSOLUTE),
        ("{}", 403, {"error_code": "PERMISSION_DENIED", "message": "Ask the admin"}, "Ask the admin"),
        ("{}", 401, "<html>\nThe token hunter2 has expired\n</html>", "The token <secret> has expired"),
    ],
    ids=["400", "403", "401"],
)
def test_a_refusal_shows_the_servers_reason(answering, monkeypatch, capfd, uri, status, body, reason):
    def answer(path):
        if "experiments/create" in path:
            return status, body if isinstance(body, str) else json.dumps(body)
        return 404, json.dumps({"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "No such thing"})

    with answering(answer) as address:
        monkeypatch.setenv("DATABRICKS_HOST", address)
        monkeypatch.setenv("DATABRICKS_TOKEN", "hunter2")
        sending = follower(new_run(tracking={"uri": uri.format(address)}))
        assert not sending.send(None)
        assert not sending.send(None)
    assert capfd.readouterr().out.count(reason) == 1
