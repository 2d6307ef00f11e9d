"""What a pool costs in training, and the pace of tournaments and of search."""

import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import sparring
from benchmarks.speed.work import steps_per_second
from examples.kalah import Kalah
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
    policy = _searching(RECIPE)
    empty = {"observation": np.zeros((6, 7, 2), np.int8), "action_mask": np.ones(7, np.int8)}
    return _moves_per_second(lambda: policy.act(empty), seconds)


def search_othello(seconds: float) -> float:
    import pyspiel

    policy = _searching({"env": "openspiel/othello", "algorithm": "soft-q"})
    state = pyspiel.load_game("othello").new_initial_state()
    seen = state.observation_tensor(), "player_0", state.legal_actions_mask()
    return _moves_per_second(lambda: policy.act(*seen, state=state), seconds)


def search_kalah(seconds: float) -> float:
    policy, env = _searching({"env": Kalah, "algorithm": "soft-q"}), Kalah()
    env.reset()
    return _moves_per_second(lambda: policy.act(env.observe("player_0"), "player_0", state=env), seconds)


def _searching(config: Any) -> Policy:
    return Policy(with_search(make_plan(load_config(config)).networks(), SIMULATIONS))


def _moves_per_second(act: Callable[[], Any], seconds: float) -> float:
    def move() -> int:
        act()
        return 1

    return steps_per_second(move, seconds)
