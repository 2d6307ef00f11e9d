"""Players that search, in the commands that play whole games."""

import json
import re
import threading
from pathlib import Path

import pytest
from gymnasium.spaces import MultiDiscrete

import sparring
from examples.kalah import Kalah
from sparring.errors import InputError
from sparring.platform.cli import main
from tests.support.toys import small
from tests.support.turn_games import Row

KALAH = {"env": "examples.kalah:Kalah", "env_args": {"pits": 3, "seeds": 2}}


@pytest.fixture
def command(capsys):
    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return out + err

    return command


@pytest.mark.parametrize("keys", [KALAH, {"env": "openspiel/hex(board_size=3)"}], ids=str)
def test_search_and_mcts_beat_what_does_not_look_ahead(command, keys):
    run = sparring.train(**small("ppo", 32, **keys)).path

    def score(*options):
        return float(re.search(r"score (\S+)", command("evaluate", run, "--episodes", "32", *options))[1])

    assert score("--against", "random", "--search", "200") > 0.8
    assert score("--against", "mcts:50") < 0.25


def test_a_tournament_lets_its_trained_players_search(command):
    run = sparring.train(**small("ppo", 32, env="tic-tac-toe")).path

    def against_perfect(*options):
        command("tournament", run, "perfect", "--snapshots", "1", "--games", "20", *options)
        return json.loads(Path(run, "tournament", "results.json").read_text())["score"][1][2]

    assert against_perfect() < 0.3 < 0.5 == against_perfect("--search", "2000")
    untrained = "perfect", "random", "--snapshots", "0", "--search", "5"
    assert "Use mcts:N" in command("tournament", run, *untrained, status=2)


def test_search_is_refused_in_a_game_with_secrets(command):
    run = sparring.train(**small("ppo", 32, env="openspiel/kuhn_poker")).path
    for options in (["--search", "5"], ["--against", "mcts:5"]):
        assert "hidden information" in command("evaluate", run, *options, status=2)


class Locked(Row):
    def begin(self, seed):
        super().begin(seed)
        self.lock = threading.Lock()


class Secretive(Kalah):
    metadata = {"hidden_information": True}  # noqa: RUF012


@pytest.mark.parametrize(("env", "reason"), [(Locked, "lock cannot be copied"), (Secretive, "hidden")])
def test_an_opponent_that_could_not_search_is_refused_before_training(env, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        sparring.train(**small(env=env, evaluation={"against": "mcts:5"}, output=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


def test_a_table_learns_the_minimax_values_of_a_game_with_extra_turns(trained):
    class Counted(Row):
        def observation_space(self, agent):
            return MultiDiscrete([5, 10, 10])

        def observe(self, agent):
            return super().observe(agent).astype(int)

    algorithm = {"name": "q-learning", "gamma": 1, "epsilon": 1, "lr": 1}
    policy = trained(lambda: Counted((1, 9, 2, 4)), algorithm, 1000)
    # After the 1: 9 - 4 + 2. After the 4, the other takes 1 and 9, and leaves 2.
    assert policy.q_values([4, 1, 4], "player_0") == pytest.approx([1 + 7, 4 - 8])
