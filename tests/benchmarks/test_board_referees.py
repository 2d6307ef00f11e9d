import numpy as np
import pyspiel

from benchmarks.board_referees import WIN, against_alpha_beta, against_mcts, alpha_beta
from benchmarks.plain_games import Joust, Reversi
from benchmarks.solved_positions import mistakes
from examples.kalah import Kalah


class Scripted:
    def __init__(self, choose):
        self.choose = choose

    def act(self, observation, *, agent, greedy, mask=None, state=None):
        return self.choose(state, agent)


def test_reversi_has_the_known_numbers_of_opening_lines():
    def lines(moves, depth):
        env = Reversi()
        env.reset()
        for move in moves:
            env.step(move)
        return sum(lines([*moves, move], depth - 1) for move in env.legal) if depth else 1

    assert [lines([], depth) for depth in (1, 2, 3, 4)] == [4, 12, 56, 244]


def test_alpha_beta_finds_a_win_that_takes_two_moves_in_a_row():
    env = Kalah(pits=2)
    env.reset()
    env.rows = {"player_0": [1, 1, 0], "player_1": [2, 1, 0]}  # sow into the store, and then capture the 2
    assert alpha_beta(env, "player_0", 2, lambda *_: 0, np.random.default_rng(0)) == (WIN, 1)


def test_the_referees_beat_a_player_who_takes_the_first_legal_move():
    assert against_alpha_beta(Joust, Joust.lead, 2, Scripted(lambda env, _: env.legal[0])) == 0
    first = Scripted(lambda state, _: state.legal_actions()[0])
    assert against_mcts("hex(board_size=5)", 300, 6, first) < 0.2
    game = pyspiel.load_game("hex(board_size=5)")
    bot = pyspiel.MCTSBot(game, pyspiel.RandomRolloutEvaluator(1, 0), 2, 1000, 99, True, 0, False)
    assert against_mcts("hex(board_size=5)", 5, 6, Scripted(lambda state, _: bot.step(state))) > 0.8


def test_a_mistake_is_a_move_that_is_not_listed():
    lines = ["# a comment", "easy 010101 0", "easy 343434 3", "hard 3 0123456"]
    assert mistakes(Scripted(lambda *_: 3), lines) == {"easy": [True, False], "hard": [False]}
