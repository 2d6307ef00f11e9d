"""Defaults by the kind of game."""

from pathlib import Path

import numpy as np
import pytest

import sparring
from benchmarks.plain_games import Joust, Reversi
from sparring.errors import InputError
from sparring.platform.cli import main
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from tests.support.turn_games import Row

pytestmark = pytest.mark.usefixtures("no_pictures")
QUIET = {"tracking": False, "evaluation": {"episodes": 0}}
TAKES = "tests.support.turn_games:Row"


def planned(env, **keys):
    return make_plan(load_config({"env": env, **keys}))


class Together(Row):
    def move(self, seat, action):
        rewards, following = super().move(seat, action)
        return [max(rewards)] * 2, following


class Unpunished(Row):
    def move(self, seat, action):
        rewards, following = super().move(seat, action)
        return [max(reward, 0) for reward in rewards], following


def declaring(**metadata):
    def make(base=Row):
        env = base()
        env.metadata = metadata
        return env

    return make


@pytest.mark.parametrize(
    ("env", "algorithm", "said"),
    [
        ("tic-tac-toe", "soft-q-lambda", "nothing hidden"),
        ("openspiel/mancala", "soft-q-lambda", "algorithm=mmd"),
        (Row, "soft-q-lambda", 'metadata["hidden_information"] = True'),
        (lambda: Row(seats=3), "soft-q-lambda", "nothing hidden"),
        (declaring(hidden_information=True), "mmd", "hidden information"),
        (declaring(), "mmd", 'metadata["negamax"] = True'),
        ("openspiel/kuhn_poker(players=3)", "mmd", "hidden information"),
        ("rock-paper-scissors", "mmd", "simultaneous"),
        ("classic/rps-v2", "mmd", "simultaneous"),
        (lambda: declaring()(Together), "ppo", None),
        (lambda: declaring(negamax=True)(Together), "soft-q-lambda", "nothing hidden"),
        (lambda: declaring()(Unpunished), "ppo", 'declare metadata["hidden_information"] = False'),
        ("openspiel/tiny_hanabi", "ppo", None),
        ("spread", "ppo", None),
        ("tag", "ppo", None),
        ("CartPole-v1", "ppo", None),
    ],
)
def test_each_kind_of_game_gets_its_algorithm(env, algorithm, said):
    plan = planned(env)
    assert plan.config.algorithm.name == algorithm
    assert said in plan.game if said else plan.game is None
    assert bool(plan.config.self_play.openings) == (algorithm == "soft-q-lambda")


@pytest.mark.parametrize(
    ("keys", "algorithm"),
    [
        ({"algorithm": "ppo"}, "ppo"),
        ({"algorithm.entropy": 0.01}, "ppo"),
        ({"algorithm.replay": 1000}, "dqn"),
        ({"algorithm.lr": 0.01}, "soft-q-lambda"),
        ({"algorithm.gamma": 0.99, "algorithm.temperature": 0.3}, "soft-q-lambda"),
        ({"policies": {"a": {"agents": "player_0"}, "b": {"agents": "player_1", "fixed": "random"}}}, "ppo"),
    ],
)
def test_the_users_keys_stand(keys, algorithm):
    chosen = planned(Row, **keys).config.algorithm
    assert chosen.name == algorithm
    for key, value in keys.items():
        assert not key.startswith("algorithm.") or getattr(chosen, key.partition(".")[2]) == value


def test_a_declaration_of_negamax_that_the_rewards_belie_is_warned_of(caplog):
    assert planned(Row).config.self_play.negamax
    assert not caplog.text
    assert not planned(Unpunished).config.self_play.negamax
    assert "rewards do not sum to zero" in caplog.text


def test_the_temperature_follows_the_stakes():
    usual, high = (planned(lambda k=k: Row([k * coin for coin in (2, 5, 9, 3, 4)])) for k in (1, 100))
    assert high.config.algorithm.temperature == pytest.approx(100 * usual.config.algorithm.temperature)


@pytest.mark.parametrize("algorithm", ["soft-q-lambda", "ppo"])
@pytest.mark.parametrize(
    ("env", "board", "is_spatial"),
    [
        ("openspiel/othello", [3, 8, 8], True),  # with a pass
        ("openspiel/hex(board_size=9)", [9, 9, 9], True),
        ("openspiel/hex(num_rows=5,num_cols=6)", [9, 5, 6], True),
        ("openspiel/breakthrough(rows=6,columns=5)", [3, 6, 5], True),
        ("connect-four", [2, 6, 7], False),
        (Reversi, [2, 6, 6], True),
        (Joust, [1, 6, 6], True),
        ("openspiel/mancala", None, False),
    ],
)
def test_a_board_is_convolved_in_both_families(env, board, is_spatial, algorithm):
    plan = planned(env, algorithm=algorithm)
    (network,) = plan.networks().values()
    assert (plan.config.model.board, bool(plan.config.model.conv)) == (board, bool(board))
    assert any("spatial" in name for name in network.state_dict()) == is_spatial
    assert plan.config.self_play.openings > 0


def test_a_board_that_is_not_in_the_observation_is_refused():
    with pytest.raises(InputError, match=r"model\.board is \[2, 5, 5\]"):
        planned("connect-four", model={"board": [2, 5, 5]})


def test_a_chosen_algorithm_stays_with_its_run_and_is_chosen_again_for_another_game(capsys):
    with pytest.raises(SystemExit):
        main(["train", f"env={TAKES}", "algorithm.lr=0.01", "stop.steps=200", "tracking=false", "output=run"])
    assert "game: turns with nothing hidden, trained by soft-q-lambda" in capsys.readouterr().err
    saved = Path("run/config.yaml")
    first = load_config(saved)
    assert make_plan(first).config == first
    again = {"env": TAKES, "stop": {"steps": 200}, "tracking": False, "output": "run"}
    sparring.train(**again, algorithm={"lr": 0.01})
    with pytest.raises(InputError, match=r"another algorithm\.name"):
        sparring.train(**again, algorithm={"name": "ppo", "lr": 0.01})
    sparring.resume("run", stop={"steps": 400}, **QUIET)
    assert load_config(saved).algorithm == first.algorithm
    for env, name in (("CartPole-v1", "ppo"), ("rock-paper-scissors", "mmd")):
        config = make_plan(load_config(saved, {"env": env})).config
        assert (config.algorithm.name, config.algorithm.lr, config.self_play.openings) == (name, 0.01, 0)
    assert make_plan(load_config(saved, {"algorithm": "ppo"})).config.algorithm.lambda_ == 0.95


class Colours(Row):
    def __init__(self):
        super().__init__()
        self.possible_agents = ["black", "white"]

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.agent_selection = "black"


def test_sides_with_unlike_names_share_a_policy_unless_told_otherwise():
    env = f"{__name__}:Colours"
    run = sparring.train(env=env, stop={"steps": 100}, **QUIET)
    sparring.resume(run.path, stop={"steps": 200})
    saved = Path(run.path, "config.yaml")
    plan = make_plan(load_config(saved))
    assert plan.config.self_play.negamax
    assert [spec.agents for spec in plan.policy_specs.values()] == [("black", "white")]
    assert make_plan(load_config(saved, {"env": "tag"})).policy_specs.keys() == {"adversary", "agent"}
    assert len(planned(env, policies="separate").policy_specs) == 2
    assert planned(lambda: declaring()(Colours), self_play={"negamax": True}).config.self_play.negamax


def test_a_run_that_starts_from_a_policy_gradient_stays_one():
    earlier = sparring.train(env=TAKES, algorithm="ppo", stop={"steps": 100}, **QUIET)
    assert planned(TAKES, init=earlier.path).config.algorithm.name == "ppo"


def test_the_defaults_learn_a_game_in_which_a_player_moves_twice():
    """Of 1, 9, 2, the 1 is worth 1 + 9 - 2, as it earns another turn, and the 2 is worth 2 - 1 - 9."""
    run = sparring.train(env=TAKES, env_args={"coins": [1, 9, 2]}, stop={"steps": 8000}, **QUIET)
    values = sparring.load(run.path).q_values(np.float32([3, 1, 2]), agent="player_0")
    assert values[0] == pytest.approx(8, abs=1)
    assert values[1] < 4
