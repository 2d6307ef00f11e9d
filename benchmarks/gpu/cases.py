"""What is checked, and what is timed."""

from functools import partial

from benchmarks.gpu.drift import Drift
from benchmarks.gpu.training import Case
from sparring.envs.builtin.connect_four import ConnectFour
from sparring.envs.builtin.multi_goal import MultiGoal
from sparring.envs.builtin.spread import Spread
from sparring.policies.settings import Convolution

REPLAY = {"warmup": 0, "steps_per_update": 8.0, "replay": 2000, "target_every": 5}
EPOCHS = {"epochs": 4, "minibatch": 32}
MEMORY = {"memory": "gru"}

FAMILIES = {
    "ppo, boards": Case(ConnectFour, "ppo", EPOCHS),
    "ppo, pictures": Case(Drift, "ppo", EPOCHS),
    "ppo, continuous": Case(partial(Spread, continuous_actions=True), "ppo", EPOCHS),
    "mmd": Case(ConnectFour, "mmd", EPOCHS),
    "mappo, memory": Case(Spread, "mappo", {**EPOCHS, "sequence": 4}, MEMORY),
    "dqn, pictures": Case(Drift, "dqn", {**REPLAY, "n_step": 3, "prioritized": True}),
    "dqn, memory": Case(Spread, "dqn", {**REPLAY, "sequence": 4}, MEMORY),
    "dqn, curiosity": Case(Spread, "dqn", REPLAY, curiosity=0.1),
    "c51": Case(ConnectFour, "c51", REPLAY),
    "qr-dqn": Case(Spread, "qr-dqn", {**REPLAY, "risk": 0.5, "temperature": 0.1}),
    "iqn": Case(Spread, "iqn", REPLAY),
    "qmix": Case(Spread, "qmix", {**REPLAY, "n_step": 2}),
    "q(lambda), categorical": Case(ConnectFour, "soft-q", {**EPOCHS, "lambda_": 0.6, "head": "categorical"}),
    "q(lambda), mixer": Case(Spread, "qmix", {**EPOCHS, "lambda_": 0.6}),
    "sac": Case(MultiGoal, "sac", REPLAY),
    "soft-q, stein": Case(MultiGoal, "soft-q", REPLAY),
    "cloning": Case(Spread, "bc", {"updates": 1000}),
}

_BOARDS = {
    "head": "categorical", "atoms": 11, "support": (-1, 1), "gamma": 1, "temperature": 0.05, "epsilon": 0,
    "dueling": False, "lambda_": 0.65, "epochs": 1, "minibatch": 512,
    "lr": [(0, 0.001), (0.01, 0.004), (1, 0)],
}  # fmt: skip
CONNECT_FOUR = Case(
    ConnectFour,
    "soft-q",
    _BOARDS,
    {"conv": [Convolution(64, 4)], "hidden": [256], "seat": False},
    copies=1024,
    openings=14,
)
"""As in the recipe."""
DEEP = {"conv": [Convolution(128, 3, padding=1)] * 4, "hidden": [256], "seat": False}

WORKLOADS = {
    "connect four, the recipe": CONNECT_FOUR,
    "connect four, 4 x 128 channels": Case(
        ConnectFour, "soft-q", _BOARDS | {"minibatch": 2048}, DEEP, copies=2048, openings=14
    ),
    "pictures, ppo": Case(Drift, "ppo", {"epochs": 4, "minibatch": 256}, copies=64, moves=16),
    "pictures, dqn": Case(Drift, "dqn", {"warmup": 0, "replay": 100_000}),
    "spread, mappo, 2 x 512": Case(
        Spread, "mappo", {"epochs": 4, "minibatch": 4096}, {"hidden": [512, 512]}, copies=1024
    ),
    "spread, ppo, 2 x 128": Case(Spread, "ppo", {"epochs": 4, "minibatch": 1024}, copies=256),
    "spread, dqn, 2 x 128": Case(Spread, "dqn", {"warmup": 0}),
}
