"""`sparring play`, with a person who types from a script."""

import io
import re

import numpy as np
import pettingzoo
import pytest

import sparring
from sparring.platform.cli import main
from sparring.platform.cli.terminal_game.screen import ASCII_BARS, _histogram

EVERY_CELL = "".join(f"{cell}\n" for cell in range(1, 10))


def run_of(folder, env, algorithm, **keys):
    quiet = {
        "tracking": False,
        "evaluation": {"episodes": 0},
        "model": {"hidden": [8]},
        "stop": {"steps": 100},
    }
    return sparring.train(env=env, algorithm=algorithm, output=folder, **quiet | keys).path


@pytest.fixture(scope="module")
def c51(tmp_path_factory):
    return run_of(tmp_path_factory.mktemp("c51"), "connect-four", "c51")


@pytest.fixture
def play(capsys, monkeypatch):
    def play(typed, *arguments, status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main(["play", *arguments])
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return out + err

    return play


def test_it_shows_what_the_policy_thinks_of_pettingzoos_own_position(play, c51):
    out = play("4\n", c51)
    env = pettingzoo.make("aec", "classic/connect_four-v3")
    env.reset()
    env.step(3)
    q = sparring.load(c51).q_values(env.observe("player_1"), "player_1")
    assert re.findall(r"% +(\S+) +\|.{21}\|", out) == [f"{each:+.2f}" for each in q]
    assert f"The policy plays {q.argmax() + 1}." in out
    env.step(q.argmax())
    stones = env.observe("player_0")["observation"] @ [1, 2]
    assert [line.split() for line in out.splitlines()[-9:-3]] == np.array([".", "X", "O"])[stones].tolist()


def test_a_mistyped_move_is_asked_for_again(play, c51):
    out = play("\n0\n8\n-1\nfour\n²\n1 2\n?\n 4 \nq\n1\n", c51, "--search", "5")
    assert (out.count("Choose a column"), out.count("The policy plays"), out.count("chance")) == (7, 1, 2)


def test_ctrl_c_ends_it_cleanly(play, c51, monkeypatch):
    def interrupt(prompt):
        raise KeyboardInterrupt

    monkeypatch.setattr("builtins.input", interrupt)
    assert play("", c51, "--second", status=130).count("The policy plays") == 1


@pytest.mark.parametrize(
    ("env", "algorithm", "keys", "shown"),
    [
        ("classic/tictactoe-v3", "ppo", {"model": {"hidden": [8], "memory": "gru"}}, "value"),
        ("tic-tac-toe", "q-learning", {}, " Q"),
        (
            "tic-tac-toe",
            "reinforce",
            {"policies": {"o": {"agents": "player_2", "fixed": "random"}, "x": {"agents": "player_1"}}},
            "You are O",
        ),
    ],
)
def test_any_policy_plays_to_the_end_that_pettingzoo_finds(play, env, algorithm, keys, shown):
    out = play("?\n" + EVERY_CELL, run_of("run", env, algorithm, **keys))
    game = pettingzoo.make("aec", "classic/tictactoe-v3")
    game.reset()
    replies = [int(move) - 1 for move in re.findall(r"plays (\d)", out)]
    person = game.agents["You are O" in out]
    while not any(game.terminations.values()):
        free = game.observe(game.agent_selection)["action_mask"]
        game.step(free.argmax() if game.agent_selection == person else replies.pop(0))
    assert out.splitlines()[-1] == ["It is a draw.", "You win.", "The policy wins."][game.rewards[person]]
    assert shown in out


def test_another_game_is_pointed_to_record(play):
    assert "sparring record" in play("", run_of("run", "bandit", "ucb", model={}), status=2)


def test_a_histogram_puts_each_return_at_its_place():
    drawn = _histogram(np.array([-7, 0.02, 0.5, 0.53]), np.array([1, 0, 24, 24]) / 49, ASCII_BARS)
    assert drawn == "." + " " * 14 + "@" + " " * 5
