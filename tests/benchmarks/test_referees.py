import functools

import numpy as np
import pytest

from benchmarks import referees
from sparring.envs.builtin.boards import CONNECT_FOUR, TIC_TAC_TOE
from sparring.envs.lookahead.boards import BoardSimulator
from sparring.policies.search.mcts import random_playout_search


class Scripted:
    def __init__(self, choose):
        self.choose = choose

    def act(self, observation, *, agent, greedy):
        return int(self.choose(observation))


def search(game, simulations, observation):
    row = observation["observation"].reshape(1, -1).view(np.uint8)
    return random_playout_search(BoardSimulator(game), row, simulations, np.random.default_rng(0)).actions[0]


FIRST_LEGAL = Scripted(lambda observation: observation["action_mask"].argmax())


def test_tic_tac_toe_tells_perfect_play_from_poor():
    assert referees.tic_tac_toe(Scripted(functools.partial(search, TIC_TAC_TOE, 20_000)))["losing lines"] == 0
    assert referees.tic_tac_toe(FIRST_LEGAL)["losing lines"] > 100


def test_connect_four_tells_strong_play_from_poor():
    strong = referees.connect_four(Scripted(functools.partial(search, CONNECT_FOUR, 3000)), games=20)
    assert min(strong.values()) >= 0.85
    assert referees.connect_four(FIRST_LEGAL, games=20)["score against MCTS"] <= 0.15


def test_random_play_scores_its_known_return():
    rng = np.random.default_rng(0)
    pole = referees.single_agent("CartPole-v1", Scripted(lambda _: rng.integers(2)))
    spread = referees.spread(Scripted(lambda _: rng.integers(5)), episodes=25)
    assert pole["sampled return"] == pytest.approx(22, abs=3)
    assert spread["sampled return"] == pytest.approx(-26.8, abs=4)
