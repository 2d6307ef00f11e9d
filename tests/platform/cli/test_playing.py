"""`sparring play`, with a person who types from a script."""

import io
import re

import numpy as np
import pettingzoo
import pyspiel
import pytest
from rich.console import Console

import sparring
from examples.kalah import Kalah
from sparring.platform.cli import main
from sparring.platform.cli.terminal_game.screen import ASCII_BARS, _histogram, drawn
from tests.support.turn_games import Row, started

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


@pytest.fixture(scope="module")
def kalah(tmp_path_factory):
    return run_of(tmp_path_factory.mktemp("kalah"), "examples.kalah:Kalah", "c51")


def test_a_game_of_ones_own_is_played_by_the_names_of_its_moves(play, kalah):
    out = play("z\n?\n" + "A\nb\nc\nd\n" * 40, kalah, "--search", "10")
    game, replies = started(Kalah()), re.findall(r"plays (\w)", out)
    typed = iter("abcd" * 40)
    while not game.terminations["player_0"]:
        legal = [name for name, seeds in zip("abcd", game.rows[game.agent_selection], strict=False) if seeds]
        is_person = game.agent_selection == "player_0"
        game.step(
            "abcd".index(next(name for name in typed if name in legal) if is_person else replies.pop(0))
        )
    assert (replies, game.render() in out, "these moves: a, b, c, d." in out) == ([], True, True)
    assert out.splitlines()[-1] == ["It is a draw.", "You win.", "The policy wins."][game.rewards["player_0"]]


def test_a_temperature_varies_the_policys_moves_and_a_seed_repeats_them(play, kalah):
    def openings(*options):
        outs = (play("", kalah, "--second", f"seed={seed}", *options) for seed in range(6))
        return [re.search(r"plays (\w)", out)[1] for out in outs]

    assert len(set(openings())) == 1 < len(set(openings("--temperature", "9")))
    assert openings("--temperature", "9") == openings("--temperature", "9")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--temperature", "2", "--greedy"], "either --temperature"),
        (["--temperature", "inf"], "0 or more"),
        (["--agent", "player_1", "--first"], "either --agent"),
        (["--agent", "player1"], 'Did you mean "player_1"'),
        (["env_args.pits=5"], "was trained on observations"),
    ],
)
def test_options_that_cannot_hold_are_refused(play, kalah, options, message):
    assert message in play("", kalah, *options, status=2)


def test_openspiels_moves_have_its_names(play):
    out = play("B 2\nq\n", run_of("run", "openspiel/hex(board_size=4)", "ppo"), "--search", "5")
    state = pyspiel.load_game("hex(board_size=4)").new_initial_state()
    for name in ("b2", re.search(r"plays (\w+)", out)[1]):
        state.apply_action(state.string_to_action(name))
    assert str(state).rstrip() in out
    assert play("5\nq\n", "run", "--search", "5") == out


def test_the_policys_card_stays_hidden_until_the_end(play):
    run = run_of("run", "openspiel/kuhn_poker", "ppo", env_args={"players": 3})
    out = play("bet\n", run, "--agent", "player_1")
    before, after = out.split("Your move:")
    cards = re.search(r"^(\d) (\d) (\d)", after, re.MULTILINE)
    assert re.fullmatch(
        rf"You are .*\s+The policy \(player_0\) has moved.\s+{cards[2]}[pb]\s+Moves: .*\s+", before
    )
    assert "hidden information" in play("", run, "--search", "5", status=2)


class Printing(Row):
    def render(self):
        print("coins", *self.coins)


class ForHumans(Row):
    render_mode = None

    def begin(self, seed):
        super().begin(seed)
        self.metadata = {"render_modes": ["human"]}

    def render(self):
        return Printing.render(self) if self.render_mode == "human" else None


@pytest.mark.parametrize("game", [Printing, ForHumans])
def test_a_game_may_print_itself_and_leave_its_moves_unnamed(play, game):
    out = play("1\n", run_of("run", f"{__name__}:{game.__name__}", "ppo"))
    assert "coins 2 1 9 3 1 4 2\n\nMoves: 0, 1\n" in out


def test_a_game_that_does_not_render_is_refused(play):
    assert "a game that renders" in play("", run_of("run", "tests.support.turn_games:Row", "ppo"), status=2)


def test_an_image_is_drawn_in_half_blocks_or_else_in_shades():
    image = np.zeros((2, 2, 3), np.uint8)
    image[0] = [[255, 0, 0], [255, 255, 255]]
    coloured = drawn(image, Console(color_system="truecolor", no_color=False))
    assert [span.style for span in coloured.spans if span.style] == [
        "#ff0000 on #000000",
        "#ffffff on #000000",
    ]
    assert drawn(image, Console(color_system=None)).plain == ":@"


def test_a_histogram_puts_each_return_at_its_place():
    bars = _histogram(np.array([-7, 0.02, 0.5, 0.53]), np.array([1, 0, 24, 24]) / 49, ASCII_BARS)
    assert bars == "." + " " * 14 + "@" + " " * 5
