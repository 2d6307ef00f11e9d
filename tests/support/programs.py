"""Small programs that may lose their process. One interpreter forks them all, to import torch only once."""

import ctypes
import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import psutil

import sparring
from sparring.platform.cli import main
from tests.support.toys import Cue, small
from tests.support.troubles import TROUBLES, troubled


def command(*arguments):
    sys.argv[1:] = arguments
    main()


def train_command(keys):
    Path("config.json").write_text(json.dumps(keys))
    command("train", "config.json")


def command_on_a_run(trouble, method, name, *options):
    sparring.train(**troubled(trouble, method, "now", steps=64))
    Path("now").touch()
    command(name, "run", *options)


def import_command(text):
    Path("mine.py").write_text(text)
    command("train", "env=mine:make", "tracking=false", "stop.steps=1")


def in_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def survive(keys):
    try:
        sparring.train(**keys)
    except sparring.EnvError as error:
        print("survived:", error)


def beside(keys, meddle):
    """`meddle` gets the command's process, once that trains."""
    if not (pid := os.fork()):
        os.setpgid(0, 0)
        train_command(keys)
    while not Path("run/metrics.jsonl").exists():
        time.sleep(0.05)
    process = psutil.Process(pid)
    family = process.children(recursive=True)
    meddle(process)
    print("status", int(process.wait()))
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family):
        time.sleep(0.05)


def slow(seconds, steps=10**9):
    """One step, after the first iteration, takes this long."""
    naps = iter([seconds])
    TROUBLES["nap"] = lambda: (Path("napping").touch(), time.sleep(next(naps, 0)))
    return troubled("nap", steps=steps, resources={"env_timeout": 4})


def suspend(process):
    while not Path("napping").exists():
        time.sleep(0.05)
    time.sleep(0.6)
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(5)
    os.killpg(process.pid, signal.SIGCONT)


def stop_the_pid_alone(process):
    process.suspend()
    while process.children()[0].status() != psutil.STATUS_STOPPED:
        time.sleep(0.05)
    process.resume()


def long_update():
    from sparring.platform.rllib.learner import SparringLearner

    update, naps = SparringLearner.update, iter([3])
    SparringLearner.update = lambda *given: (ctypes.PyDLL(None).sleep(next(naps, 0)), update(*given))
    print("steps", sparring.train(**small(steps=128, resources={"env_timeout": 1})).summary["steps"])


def debugged():
    import pdb

    class SlowTypist:
        def readline(self):
            time.sleep(2)
            return "continue\n"

    stops = iter([True])
    TROUBLES["debug"] = lambda: (
        next(stops, False) and pdb.Pdb(stdin=SlowTypist(), stdout=sys.stderr).set_trace()
    )
    print("steps", sparring.train(**troubled("debug", steps=128)).summary["steps"])


def reading_stdin():
    reading, writing = os.pipe()
    os.write(writing, b"typed\n")
    os.dup2(reading, 0)
    import_command("print(input())\nfrom tests.support.toys import Cue as make")


def compiled_method():
    class Compiled(Cue):
        close = staticmethod(threading.Lock().acquire)

    survive(small(env=Compiled, resources={"env_timeout": 1}))


PROGRAMS = {
    **{
        f"command: {trouble}": lambda trouble=trouble: train_command(troubled(trouble))
        for trouble in ("sys.exit", "os._exit", "segfault", "deadlock", "deadlock with the GIL")
    },
    "command: abort in the constructor": lambda: train_command(troubled("abort", "__init__", ".")),
    "command: exit on import": lambda: import_command("import sys\nsys.exit(0)"),
    "command: evaluate": lambda: command_on_a_run("deadlock with the GIL", "step", "evaluate"),
    "command: record": lambda: command_on_a_run("sleep", "render", "record", "--to", "film.gif"),
    "command: tracked": lambda: train_command(troubled("segfault", tracking={"experiment": "crashes"})),
    "command: stdin": reading_stdin,
    "command: killed": lambda: beside(slow(0), psutil.Process.kill),
    "command: terminated": lambda: beside(slow(0), psutil.Process.terminate),
    "command: interrupted": lambda: beside(slow(0), lambda process: os.killpg(process.pid, signal.SIGINT)),
    "command: suspended": lambda: beside(slow(7, steps=128), suspend),
    "command: stopped": lambda: beside(slow(3, steps=128), stop_the_pid_alone),
    "python: deadlock with the GIL": lambda: survive(troubled("deadlock with the GIL")),
    "python: segfault": lambda: survive(troubled("segfault")),
    "python: long update": long_update,
    "python: debugged": debugged,
    "python: compiled method": compiled_method,
    **{
        f"main: {trouble}": lambda trouble=trouble: survive(troubled(trouble))
        for trouble in ("swallow", "regex", "doze with the GIL")
    },
    **{
        f"thread: {trouble} in {method}": lambda trouble=trouble, method=method: in_a_thread(
            lambda: survive(troubled(trouble, method, "." if method == "__init__" else "run/metrics.jsonl"))
        )
        for trouble, method in [
            ("sleep", "step"),
            ("lock", "__init__"),
            ("socket", "reset"),
            ("deadlock", "close"),
            ("spin", "step"),
            ("doze with the GIL", "step"),
        ]
    },
}


def run_forked(name):
    """In a folder of that name, with its output in out.txt."""
    if pid := os.fork():
        return pid
    os.mkdir(name)
    os.chdir(name)
    output = os.open("out.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    signal.alarm(120)
    status = 0
    try:
        PROGRAMS[name]()
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        traceback.print_exc()
        status = 99
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    sparring.train(**small(steps=64))
    names, statuses = sys.argv[1:] or list(PROGRAMS), {}
    for start in range(0, len(names), 10):
        pids = {name: run_forked(name) for name in names[start : start + 10]}
        statuses |= {name: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for name, pid in pids.items()}
    print(json.dumps(statuses))
