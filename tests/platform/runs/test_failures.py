"""Whichever storage call fails, and however, the newest whole checkpoint and its metrics survive."""

import hashlib
import json
import math
import os
import random
import re
from contextlib import closing, suppress

import pytest

import sparring
from sparring.errors import InputError, StorageError
from sparring.platform.config import load_config
from sparring.platform.process.watchdog import Watchdog
from sparring.platform.runs import remote
from sparring.platform.training import start
from tests.support.stores import ERROR, KILL, S3, TIME_OUT, Disk, Killed

MISSING, DAMAGED = "missing", "damaged"
FAULTS = (ERROR, TIME_OUT, KILL, MISSING, DAMAGED)
FEWEST_CASES = {Disk: 200, S3: 50}
"""For each of two commands: 500 in all, or as many more as it takes to strike every call."""
ROUND = 8
"""Steps. Each round ends with a record and a checkpoint."""
TASK = {
    "env": "gridworld",
    "env_args": {"size": 2},
    "algorithm": {"name": "q-learning", "batch": ROUND, "replay": 16},
    "resources": {"envs_per_runner": 4},
    "evaluation": {"episodes": 0},
    "tracking": False,
}


def command(name, store, rounds, keep, on_iteration):
    keys = {"stop": {"steps": rounds * ROUND}, "checkpoint": {"every_seconds": 0, "keep": keep}}
    if name == "train":
        return sparring.train(**TASK, **keys, output=store.uri, on_iteration=on_iteration)
    return sparring.resume(store.uri, **keys, on_iteration=on_iteration)


def newest_whole(files):
    """Its steps, or 0. The replay and the copies of the metrics and config are not needed to go on."""
    found = 0
    for path, content in files.items():
        if match := re.fullmatch(r"(checkpoints/(\d+)[-\d]*/)manifest\.json", path):
            with suppress(ValueError):
                needed = json.loads(content)["sha256"].items()
                if all(
                    hashlib.sha256(files.get(match[1] + name, b"")).hexdigest() == checksum
                    for name, checksum in needed
                    if name not in ("replay-0.safetensors", "history.json", "config.yaml")
                ):
                    found = max(found, int(match[2]))
    return found


def spoil(store, fault, rng):
    files = store.files()
    if names := sorted(name for name in files if not re.search(r"(^|/)\.", name)):
        name = rng.choice(names)
        content, at = files[name], rng.randrange(len(files[name]) or 1)
        if fault == MISSING:
            store.delete(name)
        else:
            store.put(name, rng.choice([content[:at], (content[:at] + bytes(9) + content[at + 9 :])]))
        return name
    return None


class Strike:
    """The hook that injects `fault` at the call with the number `at`."""

    def __init__(self, store, at=math.inf, fault=None, rng=None):
        self.store, self.at, self.fault, self.rng = store, at, fault, rng
        self.calls, self.whole, self.spoiled = 0, None, None
        self.lasts = {KILL: math.inf, ERROR: rng and rng.choice([1, 3, math.inf]), TIME_OUT: 1}.get(fault, 0)

    def __call__(self, *call):
        since, self.calls = self.calls - self.at, self.calls + 1
        if since == 0:
            if self.fault in (MISSING, DAMAGED):
                self.spoiled = spoil(self.store, self.fault, self.rng)
            self.whole, self.call = newest_whole(self.store.files()), call
        return self.fault if 0 <= since < self.lasts else None


class Scene:
    """A command and the run it starts from: for `resume`, one with a record past its two checkpoints."""

    def __init__(self, name, store):
        self.name, self.store, self.files, self.records = name, store, {}, {}

        def crash(record):
            self.records[record["steps"]] = record
            if record["steps"] == 3 * ROUND:
                raise MemoryError

        if name == "resume":
            with pytest.raises(MemoryError):
                command("train", store, 3, 2, crash)
            self.files = store.files()

    def play(self, strike, keep):
        """Returns every record that was made, by its steps."""
        self.store.hold(self.files)
        made = {steps: [record] for steps, record in self.records.items()}

        def note(record):
            made.setdefault(record["steps"], []).append(record)

        with self.store.hooked(strike), suppress(Killed, StorageError, InputError):
            command(self.name, self.store, 3 if self.files else 2, keep, note)
        return made

    def calls(self, keep):
        self.play(counter := Strike(self.store), keep)
        return counter.calls


def check_survival(files, strike, made, keep, copy):
    """The run goes on in a `copy` on disk, which is quicker than the server."""
    whole = newest_whole(files)
    saved_before_last_record = max(made, default=0) - ROUND
    assert whole >= max(strike.whole, saved_before_last_record - (ROUND if strike.spoiled else 0))
    if whole and strike.fault in (ERROR, TIME_OUT):
        history = [json.loads(line) for line in files["metrics.jsonl"].splitlines()[: whole // ROUND]]
    elif whole:
        # The error for a damaged config.yaml advises deleting it.
        copy.hold({name: files[name] for name in files if name != "config.yaml" or name != strike.spoiled})
        trained_again = []
        history = command("resume", copy, whole // ROUND, keep, trained_again.append).history
        assert trained_again == []
    elif strike.spoiled:
        return
    else:  # no checkpoint was finished, so the same command starts again
        copy.hold(files)
        assert command("train", copy, 1, keep, None).summary["steps"] == ROUND
        return
    assert [record["steps"] for record in history] == list(range(ROUND, whole + 1, ROUND))
    for record in history:
        assert record["seconds"] in [each["seconds"] for each in made[record["steps"]]]


@pytest.fixture(autouse=True)
def quick_starts(monkeypatch):
    """All runs share their plans and the watchdog's process, and none waits for the disk."""
    plans, plan_for = {}, start.plan_for

    def planned(config):
        if (key := repr(config)) not in plans:
            plans[key] = plan_for(config)
        return plans[key]

    monkeypatch.setattr(start, "plan_for", planned)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with closing(Watchdog(load_config(TASK))):
        yield


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", ["train", "resume"])
def test_the_newest_whole_checkpoint_and_its_metrics_survive(store, name, monkeypatch, tmp_path):
    rng, scene = random.Random(0), Scene(name, store)
    calls = {keep: scene.calls(keep) for keep in (1, 2)}
    for case in range(max(*calls.values(), FEWEST_CASES[type(store)])):
        fault = rng.choice(FAULTS)
        # With one kept, nothing can guard against damage between its verification and the pruning.
        keep = 2 if fault in (MISSING, DAMAGED) else 1
        monkeypatch.setattr(remote, "PATIENCE_SECONDS", rng.choice([0, 0.05]))
        strike = Strike(store, case % calls[keep], fault, rng)
        made = scene.play(strike, keep)
        try:
            check_survival(store.files(), strike, made, keep, Disk(tmp_path / "copy"))
        except Exception as error:
            error.add_note(f"Case {case}: {fault} {strike.spoiled or ''} at {strike.call}")
            raise
