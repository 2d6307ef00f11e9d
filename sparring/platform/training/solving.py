"""Solving a finite MDP exactly. The answer is saved as a run, like any that was trained."""

from __future__ import annotations

import time
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.envs.finite import FiniteMDP
from sparring.envs.protocol import BatchedEnv, Request
from sparring.errors import InputError, did_you_mean
from sparring.platform.config import Config, user_keys
from sparring.platform.config.unused import holding_warnings, keys_outside, warn_of
from sparring.platform.planning.planner import make_plan
from sparring.platform.process.watchdog import watched
from sparring.platform.reports.pictures import FinishedRun, draw_pictures
from sparring.platform.rollout.stages import make_stage
from sparring.platform.runs import RunFolder
from sparring.platform.tracking import Tracker
from sparring.policies.files import save_policy
from sparring.policies.losses.planning import METHODS, Model
from sparring.policies.losses.tables import soft_policy

_PROBLEM = ("env", "env_args", "algorithm.name", "algorithm.gamma", "algorithm.temperature")
_SAVED_RUN = ("output", "tracking", "seed", "metrics", "evaluation", "resources.env_timeout")
"""The run that holds the solution is plotted and evaluated like any other."""


@dataclass(frozen=True)
class Solved:
    path: str
    summary: dict[str, Any]
    values: np.ndarray = field(repr=False)
    q_values: np.ndarray = field(repr=False)
    """[state, action], -inf where illegal."""
    policy: np.ndarray = field(repr=False)
    """The best action in each state."""
    probabilities: np.ndarray = field(repr=False)


def solve(config: Config, method: str) -> Solved:
    algorithm: Any = config.algorithm
    if method not in METHODS:
        raise InputError(
            f"The method is {' or '.join(METHODS)}, not {method!r}.{did_you_mean(method, METHODS)}"
        )
    if algorithm.name != "model-based":
        raise InputError(
            f"Solving takes algorithm.gamma and algorithm.temperature, but not {algorithm.name}."
        )
    if config.wrappers or config.curriculum:
        raise InputError(
            "Solving reads the environment's own table, which wrappers and a curriculum do not change."
        )
    model = watched(config, _model_of, config)
    with holding_warnings():
        plan = watched(config, make_plan, config)
    unused = keys_outside(user_keys(config), (*_PROBLEM, *_SAVED_RUN))
    unused += sorted(user_keys(config) & {"evaluation.against", "evaluation.every_seconds"})
    warn_of(dict.fromkeys(unused, "solving is exact, and trains nothing"))
    began = time.perf_counter()
    q, iterations = METHODS[method](model, float(algorithm.gamma), algorithm.temperature)
    figures = {"steps": 0, "episodes": 0, "updates": iterations, "seconds": time.perf_counter() - began}

    networks = plan.networks()
    (table,) = networks.values()
    table.get_buffer("q").numpy()[:] = q
    folder = RunFolder.create(plan.config)
    with folder.lock():
        tracker = Tracker(plan.config, folder)
        tracker.start()
        try:
            folder.append_metrics(figures | {"return": None})
            with folder.checkpoint(0, 1) as path:
                save_policy(path, networks)
            draw_pictures(FinishedRun(plan, networks, folder))
        finally:
            saved = folder.newest_policy()
            tracker.finish("FINISHED" if saved else "FAILED", saved)
    probabilities, values = soft_policy(q, float(algorithm.temperature))
    summary = {"run": folder.path, "method": method, "iterations": iterations, "seconds": figures["seconds"]}
    best = q.argmax(1) + int(table.layout.low[0])
    return Solved(folder.path, summary | {"mlflow_run_id": tracker.run_id}, values, q, best, probabilities)


def _model_of(config: Config) -> Model:
    with closing(make_stage(config, 0, Request(1, config.seed))) as env:
        return Model.of(_mdp_of(env))


def _mdp_of(env: BatchedEnv) -> FiniteMDP:
    if isinstance(mdp := env.attribute("mdp"), FiniteMDP):
        return mdp
    if (table := env.attribute("P")) is None or len(env.spec.agents) > 1:
        raise InputError(
            "Solving needs one agent and its transitions: a table P, as in FrozenLake-v1, or a FiniteMDP. "
            "To estimate them from play instead, train with algorithm=model-based."
        )
    (group,) = env.spec.groups
    return FiniteMDP.from_table(table, group.observation, group.action)
