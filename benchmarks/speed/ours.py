"""Sparring, through `sparring.train` and by the wall clock."""

import math
import tempfile
from typing import Any

import numpy as np
import torch

import sparring
from benchmarks.speed.work import DQNWork, PPOWork, SACWork, Work, steps_per_second
from benchmarks.timing import time_training


def _preset(work: DQNWork | SACWork) -> dict[str, Any]:
    if isinstance(work, SACWork):
        return {"name": "sac"}
    return (
        {"name": "c51", "atoms": work.atoms, "support": work.support} if work.atoms > 1 else {"name": "dqn"}
    )


def _config(work: Work) -> dict[str, Any]:
    if isinstance(work, PPOWork):
        algorithm = {"name": "ppo", "batch": work.batch, "epochs": work.epochs, "symmetries": False}
    else:
        replay = {"replay": work.replay, "warmup": work.warmup, "steps_per_update": work.steps_per_update}
        algorithm = _preset(work) | replay | {"n_step": 1, "double": True, "dueling": False}
    return {
        "env": work.env,
        "algorithm": algorithm | {"minibatch": work.minibatch},
        "self_play": {"openings": 0},
        "model": {
            "hidden": list(work.hidden),
            "activation": "tanh" if isinstance(work, PPOWork) else "relu",
            "conv": [],
            "layer_norm": False,
        },
    }


def training(work: Work, seconds: float, *, copies: int, **env_args: Any) -> float:
    torch.set_num_threads(1)
    resources = {"envs_per_runner": copies, "gpus_per_learner": 0}
    timing = time_training(_config(work) | {"env_args": env_args, "resources": resources}, seconds)
    if not math.isclose(timing.steps_per_update, work.steps_per_update, rel_tol=0.05):
        raise RuntimeError(
            f"An update every {timing.steps_per_update} steps is not the work asked for: {work}"
        )
    return timing.steps_per_second


def acting(seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        config = _config(PPOWork("CartPole-v1")) | {"stop": {"steps": 1}, "tracking": False}
        policy = sparring.load(sparring.train(**config, output=f"{folder}/run").path)
    observation = np.zeros(4, np.float32)
    return steps_per_second(lambda: len([policy.act(observation) for _ in range(100)]), seconds)
