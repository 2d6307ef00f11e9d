"""Both kinds of batch, and the exact measures, against OpenSpiel itself."""

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import expected_game_score, exploitability

from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from sparring.envs.random_play import RandomPlayer
from sparring.envs.spiel import responses
from sparring.envs.spiel.batches import LiveGame, WalkedGame
from sparring.envs.spiel.tree import walk
from sparring.errors import InputError

both_batches = pytest.mark.parametrize("batch", [WalkedGame, LiveGame])
GOOFSPIEL = "goofspiel(num_cards=3,imp_info=True,points_order=descending)"


def uniform(tree):
    return tree.mask / tree.mask.sum(1, keepdims=True)


def nash_conv(tree, profile):
    best = [responses.best_response_return(tree, profile, player) for player in range(tree.returns.shape[1])]
    return sum(best) - responses.expected_returns(tree, profile).sum()


@both_batches
@pytest.mark.parametrize("name", [GOOFSPIEL, "nim(pile_sizes=1;2;3)", "cliff_walking(horizon=5)"])
def test_a_batch_shows_and_pays_what_openspiel_does(batch, name):
    game = pyspiel.load_game(name)
    env = batch(game, Request(copies=3))
    env.reset()
    player, states, ended = RandomPlayer(env), [game.new_initial_state() for _ in range(3)], 0
    tensor = (
        "information_state_tensor"
        if game.get_type().provides_information_state_tensor
        else "observation_tensor"
    )
    for _ in range(30):
        actions = player.actions()
        for copy, state in enumerate(states):
            movers = [0, 1] if state.is_simultaneous_node() else [state.current_player()]
            assert np.flatnonzero(env.acting[copy]).tolist() == movers
            for mover in movers:
                assert env.observation[0][copy, mover].tolist() == getattr(state, tensor)(mover)
                assert env.mask[0][copy, mover].tolist() == state.legal_actions_mask(mover)
        env.step(actions)
        for copy, state in enumerate(states):
            chosen = actions[0][copy, :, 0].tolist()
            if state.is_simultaneous_node():
                state.apply_actions(chosen)
            else:
                state.apply_action(chosen[state.current_player()])
            assert env.reward[copy].tolist() == state.rewards()
            assert env.done[copy] == env.terminated[copy].all() == state.is_terminal()
            if state.is_terminal():
                states[copy], ended = game.new_initial_state(), ended + 1
    assert ended > 10


@both_batches
def test_chance_follows_its_probabilities(batch):
    # Here chance hands out private values from 1 to 4 and breaks ties between bids.
    game = pyspiel.load_game("first_sealed_auction(max_value=4)")
    env = batch(game, Request(copies=2000))
    env.reset()
    player = RandomPlayer(env)
    for _ in range(2):
        env.step(player.actions())
    everyone = [spiel_policy.UniformRandomPolicy(game)] * 2
    assert env.done.all()
    assert env.reward.mean(0) == pytest.approx(
        expected_game_score.policy_value(game.new_initial_state(), everyone), abs=0.07
    )


@pytest.mark.parametrize(("name", "known"), [("kuhn_poker", 0.458333), ("leduc_poker", 2.373611)])
def test_uniform_play_has_its_known_exploitability(name, known):
    tree = walk(name)
    assert nash_conv(tree, uniform(tree)) / 2 == pytest.approx(known, abs=1e-6)


@pytest.mark.parametrize(
    "name", ["kuhn_poker(players=3)", "liars_dice(dice_sides=3)", GOOFSPIEL, "matrix_pd"]
)
def test_nash_conv_agrees_with_openspiel_on_an_uneven_profile(name):
    game = pyspiel.load_game(name)
    tree = walk(name)
    profile = uniform(tree) * np.arange(1, 1 + tree.mask.shape[1]) ** (1 + tree.owner[:, None])
    in_turns = pyspiel.convert_to_turn_based(game) if "goof" in name or "matrix" in name else game
    table = spiel_policy.TabularPolicy(in_turns)
    owners = np.array([state.current_player() for state in table.states])
    table.action_probability_array *= np.arange(1, 1 + tree.mask.shape[1]) ** (1 + owners[:, None])
    table.action_probability_array /= table.action_probability_array.sum(1, keepdims=True)
    assert nash_conv(tree, profile / profile.sum(1, keepdims=True)) == pytest.approx(
        exploitability.nash_conv(in_turns, table)
    )


def test_only_a_small_game_is_walked_and_arguments_reach_it():
    assert isinstance(make_env("openspiel/chess", {}, Request()), LiveGame)
    kuhn = make_env("openspiel/kuhn_poker", {"players": 3}, Request())
    assert isinstance(kuhn, WalkedGame)
    assert kuhn.spec.agents == ("player_0", "player_1", "player_2")


@pytest.mark.parametrize(("openings", "stones"), [((0, 3), {0, 1, 2, 3}), ((7, 7), {7})])
def test_a_walked_game_starts_after_random_moves_that_do_not_end_it(openings, stones):
    env = make_env("openspiel/tic_tac_toe", {}, Request(copies=200, openings=openings))
    env.reset()
    states = env.live_states(range(200))
    assert env.spec.walked_game
    assert {state.move_number() for state in states} == stones
    assert [state.current_player() for state in states] == env.acting.argmax(1).tolist()
    assert len({str(state) for state in states}) > 50


def test_openings_are_played():
    env = make_env("openspiel/connect_four", {}, Request(copies=4, openings=(3, 3)))
    env.reset()
    assert env.acting.tolist() == [[False, True]] * 4


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("kuhn", {}, 'no game "kuhn"'),
        ("leduc_pocker", {}, 'Did you mean "leduc_poker"'),
        ("kuhn_poker", {"player": 3}, 'Did you mean "players"'),
        ("kuhn_poker", {"players": "many"}, "cannot load"),
        ("kuhn_poker(players=", {}, "cannot load"),
        ("mfg_crowd_modelling", {}, "mean-field"),
    ],
)
def test_a_wrong_game_is_explained(name, arguments, message):
    with pytest.raises(InputError, match=message):
        make_env(f"openspiel/{name}", arguments, Request())
