"""It learns games whose answers are known, and is refused where search cannot play."""

from functools import partial

import numpy as np
import pyspiel
import pytest

import sparring
from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from tests.support.turn_games import Bet, Row, started


def test_it_learns_for_three_seats_from_searches_that_never_reach_its_next_turn(trained):
    """Taking the 7 leads to 10 in all, and taking the 3 to 15."""
    game = partial(Row, (7, 5, 12, 2, 3), 3)
    algorithm = {"name": "alphazero", "simulations": 2, "considered": 2, "gamma": 1, "epsilon": 0.3}
    policy = trained(game, algorithm, 1500)
    observation = started(game()).observe("player_0")
    assert policy.probabilities(observation, "player_0")[1] > 0.8
    assert policy.value(observation, "player_0") == pytest.approx(15, abs=1.5)


@pytest.mark.parametrize(("sides", "best"), [(20, 0), (3, 1)])
def test_it_weighs_the_outcomes_of_chance(trained, sides, best):
    """Against a sure 0.2, a die of 20 sides is worth -0.26, and one of 3 sides 0.53."""

    class Die(Bet):
        def roll(self):
            return int(self.rng.integers(sides)) + 1

    policy = trained(Die, "alphazero", 300)
    assert policy.act(started(Die()).observe("player_0"), "player_0", greedy=True) == best


def test_it_learns_to_win_an_openspiel_game(trained):
    """In nim, the one winning move from piles of 1, 2 and 4 leaves 1, 2 and 3."""
    name = "nim(pile_sizes=1;2;4,is_misere=False)"
    policy, state = (
        trained(f"openspiel/{name}", "alphazero", 3000),
        pyspiel.load_game(name).new_initial_state(),
    )
    seen = {"agent": "player_0", "mask": state.legal_actions_mask()}
    action = policy.act(state.observation_tensor(), **seen, greedy=True)
    assert str(state.child(action)).endswith("1 2 3")
    assert policy.value(state.observation_tensor(), **seen) > 0.5


def test_values_mix_those_of_search_with_the_result_up_to_a_random_move(rollouts):
    algorithm = {"name": "alphazero", "lambda": 0.5, "gamma": 1}
    plan, (rollout,) = rollouts(partial(Row, (2, 3, 4, 5)), 4, 1, copies=1, algorithm=algorithm)
    trainer, transitions = plan.trainer("all", plan.networks()["all"], 0), rollout.transitions["all"]
    transitions.reward[:4] = 0, 0, 0, 1
    transitions.extras[:4, 0, :2] = [[1, 0.2], [0, -0.4], [1, 0.6], [1, 0.8]]  # followed search, and value
    targets = trainer.with_columns(transitions).added["value_targets"][:4, 0]
    assert targets == pytest.approx([(0.2 + 0.4) / 2, -0.4, (0.6 - 0.9) / 2, (0.8 + 1) / 2])


def test_mirror_images_turn_the_target_with_the_board(rollouts):
    plan, (rollout,) = rollouts("tic-tac-toe", 8, 1, copies=16, algorithm="alphazero")
    trainer = plan.trainer("all", plan.networks()["all"], 0)
    transitions = trainer.with_columns(rollout.transitions["all"])
    rows = np.flatnonzero(transitions.ready)[None, None]
    batch = trainer.gather(transitions, rows, rows >= 0)
    assert (batch["mask"][0] != transitions.mask[rows.ravel(), 0]).any()
    assert (batch["search_policy"] * batch["mask"]).sum(2) == pytest.approx(1)


def test_it_trains_against_a_pool_and_resumes_exports_and_searches(no_pictures, exported_agrees):
    keys = {"self_play": {"opponents": "pool"}, "evaluation": {"episodes": 0}, "tracking": False}
    run = sparring.train(env="tic-tac-toe", algorithm="alphazero", stop={"steps": 300}, **keys)
    resumed = sparring.resume(run.path, stop={"steps": 600})
    assert resumed.summary["updates"] > run.summary["updates"]
    assert exported_agrees(sparring.load(run.path), values=True)
    board = np.zeros((9, 2), np.int8)
    board[[0, 8], 1] = board[4, 0] = 1
    seen = {"observation": board.reshape(3, 3, 2), "action_mask": 1 - board.sum(1)}
    assert sparring.load(run.path, search=2000).act(seen, "player_2") % 2, "a corner loses to a fork"


class Undeclared(Bet):
    metadata = {}  # noqa: RUF012

    def view(self, seat):
        return [0, 0, 0]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"env": "CartPole-v1"}, "needs a game of turns"),
        ({"env": "Pendulum-v1"}, "needs Discrete actions"),
        ({"env": "openspiel/kuhn_poker"}, "alphazero cannot play .* hidden information"),
        ({"env": "openspiel/oshi_zumo"}, "at the same time"),
        ({"env": Undeclared}, "may have hidden information"),
        ({"env": "tic-tac-toe", "model": {"memory": "gru"}}, "without memory"),
        ({"env": "tic-tac-toe", "curiosity": 1}, "takes no curiosity"),
    ],
)
def test_what_search_cannot_play_is_refused_before_training(keys, reason):
    with pytest.raises(InputError, match=reason):
        make_plan(load_config({"algorithm": "alphazero", **keys}))
