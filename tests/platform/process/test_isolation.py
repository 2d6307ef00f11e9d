"""The caller's process is as it was after each call, and has no say in a run."""

import gc
import logging
import os
import random
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import matplotlib
import numba
import numpy as np
import psutil
import pytest
import torch

import sparring
from sparring import EnvError
from tests.support.toys import Cue, small
from tests.support.troubles import troubled


def process_state():
    return {
        "random": random.getstate(),
        "numpy": repr(np.random.get_state(legacy=False)),
        "torch": torch.get_rng_state().tolist(),
        "threads": (torch.get_num_threads(), numba.get_num_threads()),
        "modes": (torch.get_default_dtype(), torch.is_grad_enabled(), sys.float_info.min / 2, np.geterr()),
        "handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "variables": dict(os.environ),
        "folder": os.getcwd(),
        "path": [each for each in sys.path if "-packages" not in each],
        "logging": (logging.root.level, list(logging.root.handlers)),
        "warnings": list(warnings.filters),
        "collector": (gc.isenabled(), gc.get_threshold()),
        "backend": matplotlib.get_backend(auto_select=False),
    }


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def draw():
    return random.random(), np.random.rand(), torch.rand(()).item()


class Meddler(Cue):
    def __init__(self, place, failure=None):
        super().__init__()
        self.failure = failure
        seed_all(0)
        os.environ["MEDDLED"] = "1"
        os.chdir(place)
        sys.path.append(place)
        logging.root.setLevel(logging.ERROR)
        warnings.simplefilter("ignore")
        gc.set_threshold(50_000)
        np.seterr(all="ignore")
        torch.set_flush_denormal(True)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)

    def step(self, action):
        if self.failure and Path("now").exists():
            raise {"error": ZeroDivisionError, "interrupt": KeyboardInterrupt}[self.failure]
        return super().step(action)


class Gambler(Cue):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + sum(draw()), *rest


@pytest.mark.parametrize(
    ("failure", "error"), [(None, None), ("error", ZeroDivisionError), ("interrupt", KeyboardInterrupt)]
)
def test_a_run_leaves_the_process_as_it_was_however_it_ends(tmp_path, failure, error):
    (place := tmp_path / "place").mkdir()
    keys = small(steps=128, env=Meddler, env_args={"place": str(place), "failure": failure})
    torch.set_num_threads(2)
    before, seen = process_state(), []
    others = set(threading.enumerate()), set(psutil.Process().children())

    def on_iteration(_):
        seen.append(process_state() | {"handlers": before["handlers"]})
        (place / "now").touch()

    with pytest.raises(error) if error else nullcontext():
        sparring.train(**keys, output=str(tmp_path / "run"), on_iteration=on_iteration)
    assert process_state() == seen[0] == before
    assert set(threading.enumerate()) <= others[0]
    assert set(psutil.Process().children()) <= others[1]


def test_every_other_call_leaves_the_process_as_it_was():
    soft = {"name": "soft-q", "temperature": 1.0, "warmup": 1000}
    before = process_state()
    run = sparring.train(**small(steps=32) | {"algorithm": soft})
    algorithm = sparring.rllib_config(**small()).build_algo()
    for call in (
        lambda: sparring.resume(run.path, stop={"steps": 64}),
        lambda: sparring.load(run.path),
        lambda: sparring.compose([run.path, run.path]),
        lambda: sparring.solve("gridworld", tracking=False),
        algorithm.train,
        algorithm.evaluate,
        algorithm.stop,
    ):
        assert process_state() == before
        call()
    assert process_state() == before


def test_a_run_and_its_caller_each_draw_as_if_alone(without_clock):
    keys = small(steps=128, env=Gambler)
    seed_all(1)
    expected = [draw() for _ in range(5)]
    plain = without_clock(sparring.train(**keys).history)
    seed_all(1)
    drawn = []
    for _ in range(2):
        run = sparring.train(**keys, on_iteration=lambda _: drawn.append(draw()))
        assert without_clock(run.history) == plain
    with ThreadPoolExecutor(1) as pool:
        assert without_clock(pool.submit(sparring.train, **keys).result().history) == plain
    assert [*drawn, draw()] == expected


def test_runs_in_several_threads_put_back_the_callers_generators():
    before = process_state()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda steps: sparring.train(**small(steps=steps, output=f"run-{steps}")), [128, 320]))
    assert all(process_state()[name] == before[name] for name in ("random", "numpy", "torch"))


def test_the_callers_torch_modes_and_kind_of_generator_do_not_reach_a_run(without_clock):
    plain, usual = sparring.train(**small(steps=128)), np.random.get_bit_generator()
    np.random.set_bit_generator(own := np.random.PCG64(0))
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            run = sparring.train(**small(steps=128))
            assert (torch.is_grad_enabled(), torch.get_default_dtype()) == (False, torch.float64)
        assert np.random.get_bit_generator() is own
    finally:
        torch.set_default_dtype(torch.float32)
        np.random.set_bit_generator(usual)
    assert without_clock(run.history) == without_clock(plain.history)


def test_what_the_user_does_in_a_callback_or_on_import_stays():
    Path("sets_up.py").write_text(
        "import os\nfrom tests.support.toys import Cue\nos.environ['RENDERER'] = 'egl'"
    )
    sparring.train(**small(steps=64, env="sets_up:Cue"), on_iteration=lambda _: os.environ.update(SEEN="1"))
    del sys.modules["sets_up"]
    assert (os.environ["RENDERER"], os.environ["SEEN"]) == ("egl", "1")


def test_what_an_environment_sets_up_is_there_in_each_of_its_iterations():
    class Alarmed(Cue):
        def __init__(self):
            super().__init__()
            signal.signal(signal.SIGURG, lambda *_: None)
            os.environ["BONUS"] = "1"

        def step(self, action):
            self.pay = 0
            self.base = (
                int(os.environ["BONUS"])
                + int(os.environ["LEVEL"])
                + callable(signal.getsignal(signal.SIGURG))
            )
            return super().step(action)

    os.environ["LEVEL"] = "0"
    algorithm = sparring.rllib_config(**small(env=Alarmed)).build_algo()
    rewards = []
    for level in "09":
        os.environ["LEVEL"] = level
        rewards.append(algorithm.train()["sparring"]["reward_per_step"]["agent"])
        assert ("BONUS" in os.environ, signal.getsignal(signal.SIGURG)) == (False, signal.SIG_DFL)
    algorithm.stop()
    assert rewards == [2, 11]


def test_an_environments_exit_is_an_error_but_the_callers_own_is_not():
    with pytest.raises(EnvError, match=r"(?s)Troubled.* called sys.exit\(0\).*in __init__"):
        sparring.train(**troubled("sys.exit", "__init__", "."))
    with pytest.raises(SystemExit):
        sparring.train(**small(), on_iteration=lambda _: sys.exit(0))

    previous = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit):
            sparring.train(**small(env=lambda: signal.raise_signal(signal.SIGUSR1)))
    finally:
        signal.signal(signal.SIGUSR1, previous)
