"""The `sparring` command as users run it: in a process of its own."""

import json
import subprocess
import sys

SPARRING = [sys.executable, "-m", "sparring"]

NOISY_ENV = """
import atexit
import os

import gymnasium

print("imported")
atexit.register(print, "exiting")


class Failing(gymnasium.Wrapper):
    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        if self.steps > 300:
            raise ZeroDivisionError("the user's own bug, with " + self.password)
        return super().step(action)


def make(fail=False, password=""):
    os.write(1, b"from native code\\n")
    env = gymnasium.make("CartPole-v1")
    Failing.password = password
    return Failing(env) if fail else env
"""


def sparring(*arguments, cwd=None, status=0):
    done = subprocess.run(
        [*SPARRING, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stderr
    return done


def sparring_json(*arguments, **options):
    return json.loads(sparring(*arguments, "--json", **options).stdout)
