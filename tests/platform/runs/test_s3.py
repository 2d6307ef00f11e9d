"""What a run asks of a store that speaks S3."""

from urllib.parse import unquote

import pytest

import sparring
from sparring import InputError
from sparring.platform.runs import RunFolder, remote
from tests.support.stores import BUCKET, ERROR, PREFIX
from tests.support.toys import small

DENIED = (403, "AccessDenied")


def train(uri, steps=128, **keys):
    task = small(steps=steps, checkpoint={"every_seconds": 0, "keep": 1})
    task["algorithm"]["compile"] = False
    return sparring.train(**task, output=uri, **keys)


def steps_kept(store):
    return [saved.steps for saved in RunFolder.open(store.uri).checkpoints.listed()]


def test_a_run_stays_within_its_prefix_and_a_write_is_one_request(s3):
    requests = []

    def only_the_prefix(method, path):
        requests.append((method, path := unquote(path)))
        allowed = path.startswith(f"/{BUCKET}/{PREFIX}/") or f"prefix={PREFIX}/" in path or "?delete" in path
        return None if allowed else DENIED

    with s3.hooked(only_the_prefix):
        train(s3.uri)
        assert sparring.load(s3.uri).act([0, 1]) in (0, 1)
    assert steps_kept(s3) == [128]
    last = [(method, path) for method, path in requests if "000000000128/" in path]
    written = [path for method, path in last if method not in ("GET", "HEAD")]
    assert sorted(written) == sorted(f"/{BUCKET}/{PREFIX}/{n}" for n in s3.files() if "000000000128/" in n)


def test_a_bucket_is_never_made(s3):
    with pytest.raises(InputError, match="NO_SUCH_BUCKET"):
        train(f"s3://other/run{s3.options}")
    assert s3.buckets() == [BUCKET]


def test_a_store_that_cannot_take_a_checkpoint_is_refused_before_training(store):
    def refuse(call, path):
        if call in ("PUT", "mkdir") and "/checkpoints/" in path:
            return DENIED if call == "PUT" else ERROR
        return None

    records = []
    with store.hooked(refuse), pytest.raises(InputError, match="cannot take a checkpoint"):
        train(store.uri, on_iteration=records.append)
    assert records == []


def test_without_the_right_to_delete_old_checkpoints_stay(s3, caplog):
    with s3.hooked(lambda method, _: DENIED if method in ("DELETE", "POST") else None):
        train(s3.uri)
    assert steps_kept(s3) == [128, 64]
    assert "Cannot remove" in caplog.text


def test_an_outage_is_waited_out_and_a_longer_one_changes_nothing(s3, monkeypatch):
    first = train(s3.uri, steps=64)
    before = s3.files()
    with monkeypatch.context() as patch, s3.hooked(lambda _, path: ERROR if "checkpoints" in path else None):
        patch.setattr(remote, "PATIENCE_SECONDS", 0.05)
        with pytest.raises(OSError, match=r"Cannot read s3://.*/checkpoints"):
            sparring.resume(s3.uri, stop={"steps": 128})
    assert s3.files() == before

    outage = iter([(503, "SlowDown"), ERROR, ERROR, (503, "SlowDown"), ERROR])
    with s3.hooked(lambda _, path: next(outage, None) if "checkpoints" in path else None):
        resumed = sparring.resume(s3.uri, stop={"steps": 128})
    assert resumed.history[:-1] == first.history


def test_a_store_with_real_folders_gets_them_made(tmp_path):
    run = train(f"local://{tmp_path}/team/run")
    assert sparring.resume(run.path, stop={"steps": 192}).history[:-1] == run.history
