"""Sparring, through `sparring.train` and by the wall clock."""

import math
import tempfile
import time
from typing import Any

import sparring
from benchmarks.speed.work import DQNWork, PPOWork, SACWork, Work

WARM_UP_SECONDS = 2


def _preset(work: DQNWork | SACWork) -> dict[str, Any]:
    if isinstance(work, SACWork):
        return {"name": "sac"}
    return (
        {"name": "c51", "atoms": work.atoms, "support": work.support} if work.atoms > 1 else {"name": "dqn"}
    )


def _config(work: Work) -> dict[str, Any]:
    if isinstance(work, PPOWork):
        algorithm = {"name": "ppo", "batch": work.batch, "epochs": work.epochs}
    else:
        replay = {"replay": work.replay, "warmup": work.warmup, "steps_per_update": work.steps_per_update}
        algorithm = _preset(work) | replay | {"n_step": 1, "double": True, "dueling": False}
    return {
        "env": work.env,
        "algorithm": algorithm | {"minibatch": work.minibatch},
        "model": {
            "hidden": list(work.hidden),
            "activation": "tanh" if isinstance(work, PPOWork) else "relu",
            "conv": [],
            "layer_norm": False,
        },
        "evaluation": {"episodes": 0},
        "tracking": False,
    }


def training(work: Work, seconds: float, *, copies: int, compiled: bool | str, **env_args: Any) -> float:
    config = _config(work)
    config["algorithm"]["compile"] = compiled
    marks: list[tuple[float, int, int]] = []

    def mark(record: dict[str, Any]) -> None:
        if record["updates"]:  # so start-up and compilation are over
            marks.append((time.perf_counter(), record["steps"], record["updates"]))

    with tempfile.TemporaryDirectory() as folder:
        sparring.train(
            **config,
            env_args=env_args,
            resources={"envs_per_runner": copies, "gpus_per_learner": 0},
            stop={"seconds": WARM_UP_SECONDS + seconds},
            output=f"{folder}/run",
            on_iteration=mark,
        )
    elapsed, steps, updates = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    if not math.isclose(steps, updates * work.steps_per_update, rel_tol=0.05):
        raise RuntimeError(f"{updates} updates in {steps} steps is not the work asked for: {work}")
    return steps / elapsed
