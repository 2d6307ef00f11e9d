"""A tiny environment that can misbehave on request, and the config of a short run on it."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np


class Cue(gymnasium.Env):
    """Four steps; each pays `pay` for the action that the observation shows."""

    observation_space = gymnasium.spaces.Box(0, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1.0, base=0.0, fault=None, when=None):
        """`fault` strikes while the file `when` exists."""
        self.pay, self.base, self.fault, self.when = pay, base, fault, when
        if fault == "hang in the constructor":
            time.sleep(600)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 4
        return self._show(), {}

    def step(self, action):
        if self.fault and os.path.exists(self.when):
            self._misbehave()
        right = action == self.cue
        self.left -= 1
        return self._show(), self.base + self.pay * right, not self.left, False, {"right": float(right)}

    def _show(self):
        self.cue = int(np.random.randint(2))  # the global generator, as in many environments
        return np.eye(2, dtype=np.float32)[self.cue]

    def _misbehave(self):
        if self.fault == "raise":
            raise ZeroDivisionError("the simulator broke")
        if self.fault == "slow in one process":
            time.sleep(600 if Path(self.when).read_text() == str(os.getpid()) else 0)
        while self.fault == "hang":
            try:  # noqa: SIM105
                time.sleep(600)
            except Exception:
                pass


ALGORITHMS = {
    "ppo": {"name": "ppo", "batch": 64, "minibatch": 32, "epochs": 2, "lr": 0.01},
    "dqn": {"name": "dqn", "batch": 32, "minibatch": 16, "warmup": 64, "steps_per_update": 16, "replay": 500},
}


def small(algorithm="ppo", steps=640, resources=(), **keys):
    """The keys of a run that takes a moment."""
    return {
        "env": "tests.support.toys:Cue",
        "algorithm": dict(ALGORITHMS[algorithm]),
        "model": {"hidden": [16]},
        "resources": {"envs_per_runner": 4, **dict(resources)},
        "stop": {"steps": steps},
        "evaluation": {"episodes": 0},
        "tracking": False,
        **keys,
    }
