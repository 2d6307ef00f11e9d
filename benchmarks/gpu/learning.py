"""Whole runs, which must learn."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.gpu.cases import CONNECT_FOUR
from benchmarks.gpu.checks import logged_complaints
from benchmarks.gpu.drift import MOVES, Drift
from benchmarks.gpu.training import Case, Training
from sparring.envs.builtin.connect_four import ConnectFour
from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.players import NetworkPlayer, Player, RandomPlayer
from sparring.platform.rollout.sampler import Sampler
from sparring.policies.experience.links import AgentStreams
from sparring.policies.networks import Network

LEAST_SCORE = 0.9


class Task(NamedTuple):
    case: Case
    steps: int
    score: Callable[[Network], float]


def against_random(network: Network) -> float:
    """As the second player; a draw is a half."""
    env = ConnectFour(Request(256, seed=1))
    returns = _returns(env, [RandomPlayer(env.spec.groups[0]), NetworkPlayer(network, "greedy")], 200)
    return float((returns[:, 1].mean() + 1) / 2)


def directions_named(network: Network) -> float:
    """A guess scores 0.25. The first move of an episode is one, so the best score is 0.95."""
    return float(_returns(Drift(Request(64, seed=1)), [NetworkPlayer(network, "greedy")], 64).mean() / MOVES)


def _returns(env: BatchedEnv, players: list[Player], moves: int) -> np.ndarray:
    known_as = {seat: seat for seat in range(len(players))}
    collectors = [
        TrajectoryCollector(env, player, AgentStreams.of([[seat]], known_as))
        for seat, player in enumerate(players)
    ]
    return Sampler(env, {}, collectors, [], np.random.default_rng(0)).sample(moves).episodes.returns


_BRIEF = {"gamma": 0.5, "lr": [5e-4, 0.0]}
TASKS = {
    "connect four against random play": Task(CONNECT_FOUR, 1_000_000, against_random),
    "pictures, ppo": Task(Case(Drift, "ppo", _BRIEF, copies=64, moves=16), 50_000, directions_named),
    "pictures, dqn": Task(
        Case(Drift, "dqn", {**_BRIEF, "warmup": 500, "replay": 5000, "target_every": 100}),
        20_000,
        directions_named,
    ),
}


def learn(task: Task, device: str, precision: str) -> tuple[float, list[str]]:
    """The score, and why any function ran without a graph."""
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = True, False  # torch's defaults
    training = Training(task.case, device, precision=precision)
    with logged_complaints() as complaints:
        while training.steps < task.steps:
            training.learn(training.sample(), training.steps / task.steps)
        score = task.score(training.network)
    return score, complaints
