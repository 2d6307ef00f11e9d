"""Makes each saved run that is missing, and leaves the others alone: python -m tests.saved_runs.make"""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np

import sparring
from sparring.platform.rllib.checkpoint import FORMAT

FOLDER = Path(__file__).parent / f"format-{FORMAT}"
REPLAY = {"replay": 64, "warmup": 32, "minibatch": 8, "steps_per_update": 4}
FRESH = {"batch": 64, "minibatch": 32, "lr": 0.02}
BOARD = {
    "observation": [[[0, 1], [0, 0], [0, 0]], [[0, 0], [1, 0], [0, 0]], [[0, 0], [0, 0], [0, 1]]],
    "action_mask": [0, 1, 1, 1, 0, 1, 1, 1, 0],
}
ON_BOARD = "probabilities", {"observation": BOARD, "agent": "player_2"}
IN_CROWD = "probabilities", {"observation": [i / 10 for i in range(12)], "agent": "agent_1"}
IN_PLANE = "q_values", {"observation": [1.0, -2.0], "actions": [[0.5, 0.0], [-1.0, 1.0]]}
IN_GRID = "q_values", {"observation": 0}
POOL = {"opponents": "prioritized", "pool_size": 2}
GRID, CROWD = {"env": "gridworld", "env_args": {"size": 3}}, {"env": "spread", "env_args": {"N": 2}}

RUNS = {
    "policy-gradient": (
        {"env": "CartPole-v1", "algorithm": {"name": "ppo", **FRESH}, "model.memory": "gru"},
        ("probabilities", {"observation": [0.1, -0.5, 0.05, 1.0]}),
    ),
    "central-critic": ({**CROWD, "algorithm": {"name": "mappo", **FRESH}}, IN_CROWD),
    "q-from-replay": (
        {
            "env": "tic-tac-toe",
            "algorithm": {"name": "soft-q", "head": "categorical", "atoms": 5, **REPLAY},
            "self_play": POOL,
        },
        ON_BOARD,
    ),
    "from-search": ({"env": "tic-tac-toe", "algorithm": {"name": "alphazero", **FRESH}}, ON_BOARD),
    "q-with-mixer": (
        {**CROWD, "algorithm": {"name": "qmix", "lambda": 0.5, "temperature": 0.5, **FRESH}},
        IN_CROWD,
    ),
    "quantiles": ({**GRID, "algorithm": {"name": "iqn", "atoms": 4, "prioritized": True, **REPLAY}}, IN_GRID),
    "stein": ({"env": "multi-goal", "algorithm": {"name": "soft-q", "particles": 4, **REPLAY}}, IN_PLANE),
    "sac": ({"env": "multi-goal", "algorithm": {"name": "sac", **REPLAY}}, IN_PLANE),
    "cloning": (
        {**GRID, "algorithm": {"name": "bc", "updates": 20, "minibatch": 8}, "demonstrations": "shown.npz"},
        ("probabilities", {"observation": 0}),
    ),
    "table": ({**GRID, "algorithm": "q-learning"}, IN_GRID),
    "model-based": ({**GRID, "algorithm": "model-based"}, IN_GRID),
    "bandit": ({"env": "bandit", "algorithm": "thompson"}, ("q_values", {"observation": [1.0]})),
}
SMALL = {
    "resources": {"envs_per_runner": 4},
    "stop": {"steps": 256},
    "evaluation": {"episodes": 0},
    "tracking": False,
    "output": "run",
}


def answer(run, method, arguments):
    return np.asarray(getattr(sparring.load(run), method)(**arguments)).tolist()


def make(config, method, arguments):
    """In the working folder: the run, and a question to its policy with the answer."""
    if "demonstrations" in config:
        np.savez(config["demonstrations"], observations=[0, 1, 2, 5], actions=[1, 1, 2, 2])
    run = sparring.train(SMALL | {"model": {"hidden": [8]}}, **config)
    shutil.rmtree("run/pictures", ignore_errors=True)
    Path("run/.lock").unlink()
    expected = {"method": method, "arguments": arguments, "answer": answer(run.path, method, arguments)}
    Path("expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    for name, (config, question) in RUNS.items():
        if not (FOLDER / name / "expected.json").exists():
            (FOLDER / name).mkdir(parents=True, exist_ok=True)
            with contextlib.chdir(FOLDER / name):
                make(config, *question)
