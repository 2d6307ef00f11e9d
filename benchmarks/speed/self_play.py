"""What a pool costs in training, and the pace of tournaments and of search, all on connect four."""

import tempfile
import time

import numpy as np

import sparring
from benchmarks.speed.work import steps_per_second
from sparring.platform.competition.tournament.matches import Entrant, play_all
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.rollout.opponents import Trained
from sparring.policies.policy import Policy
from sparring.policies.search.searching import with_search

RECIPE = "connect-four"
SNAPSHOTS, GAMES_A_PAIR, SIMULATIONS = 20, 200, 200


def training(opponents: str, seconds: float) -> float:
    """The pool fills to 100 within the run, and the time that this takes counts."""
    with tempfile.TemporaryDirectory() as folder:
        run = sparring.train(
            RECIPE,
            self_play={"opponents": opponents, "pool_size": 100},
            stop={"seconds": seconds},
            evaluation={"episodes": 0},
            tracking=False,
            output=f"{folder}/run",
        )
    return run.summary["steps_per_second"]


def tournament(seconds: float) -> float:
    """Games a second."""
    plan = make_plan(load_config(RECIPE))
    entrants = [Entrant(str(number), Trained(plan.networks())) for number in range(SNAPSHOTS)]
    play_all(plan.config, entrants[:2], 2)  # compiles
    began = time.perf_counter()
    returns, _ = play_all(plan.config, entrants, GAMES_A_PAIR)
    return returns[..., 0].size / (time.perf_counter() - began)


def search(seconds: float) -> float:
    """Moves a second, one at a time, from an empty board, where nothing is proven early."""
    policy = Policy(with_search(make_plan(load_config(RECIPE)).networks(), SIMULATIONS))
    empty = {"observation": np.zeros((6, 7, 2), np.int8), "action_mask": np.ones(7, np.int8)}

    def move() -> int:
        policy.act(empty)
        return 1

    return steps_per_second(move, seconds)
