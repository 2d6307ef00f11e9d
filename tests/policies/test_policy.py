"""The object that `sparring.load` returns."""

import json
from functools import partial

import numpy as np
import pettingzoo
import pytest

from sparring.errors import InputError
from sparring.platform.loading import find_policy
from sparring.policies.files import load_policy, save_policy
from sparring.policies.policy import Policy
from tests.support.tasks import Graph, Recall


@pytest.fixture(scope="module")
def board_policy(trained):
    return trained("tic-tac-toe", "soft-q", 500)


@pytest.fixture
def position():
    env = pettingzoo.make("aec", "classic/tictactoe-v3")
    env.reset()
    env.step(4)
    return env.observe("player_2")


@pytest.mark.parametrize("algorithm", ["ppo", "soft-q"])
def test_a_loaded_policy_has_the_probabilities_of_training(trainer_and_batches, algorithm, tmp_path):
    model = {"hidden": [8], "memory": "gru"}
    trainer, _ = trainer_and_batches({"env": "CartPole-v1", "algorithm": algorithm, "model": model})
    assert trainer.network.preprocessor.mean.any()
    save_policy(tmp_path, {"agent": trainer.network})
    policies = Policy({"agent": trainer.network}), load_policy(tmp_path)
    for observation in np.random.default_rng(0).normal(0, 0.1, (5, 4)):
        live, loaded = (policy.probabilities(observation) for policy in policies)
        assert loaded == pytest.approx(live, abs=1e-7)
        for policy in policies:
            policy.act(observation)


def test_it_takes_pettingzoos_own_observation_and_plays_legally(board_policy, position):
    probabilities = board_policy.probabilities(position, agent="player_2")
    assert probabilities[4] == 0
    assert probabilities.sum() == pytest.approx(1, abs=1e-12)
    actions = [board_policy.act(position, agent="player_2") for _ in range(50)]
    assert {type(action) for action in actions} == {int}
    assert 4 not in actions
    assert (
        board_policy.act(position, "player_2", greedy=True)
        == board_policy.q_values(position, "player_2").argmax()
    )


def test_a_batch_may_be_a_list_or_stacked(board_policy, position):
    stacked = {key: np.stack([value] * 3) for key, value in position.items()}
    best = board_policy.act(position, "player_2", greedy=True)
    for batch in ([position] * 3, stacked):
        assert board_policy.act_batch(batch, "player_2", greedy=True).tolist() == [best] * 3
    for batch, message in (([], "no observations"), ({"board": stacked["observation"]}, "no part")):
        with pytest.raises(InputError, match=message):
            board_policy.act_batch(batch, "player_2")


@pytest.mark.parametrize(
    ("change", "agent", "message"),
    [
        ({}, None, "which agent"),
        ({}, "player2", 'Did you mean "player_2"'),
        ({"action_mask": np.zeros(9)}, "player_2", "mask is empty"),
        ({"action_mask": np.ones(8)}, "player_2", "8 entries"),
        ({"observation": np.zeros((3, 3))}, "player_2", r"shape \(3, 3\)"),
    ],
)
def test_wrong_input_is_named(board_policy, position, change, agent, message):
    with pytest.raises(InputError, match=message):
        board_policy.act(position | change, agent)


def test_a_policy_trained_with_masks_needs_one_and_any_other_obeys_one(trained, board_policy, position):
    with pytest.raises(InputError, match="mask is needed"):
        board_policy.act({"observation": position["observation"]}, "player_2")
    for algorithm in ("ppo", "dqn"):
        policy = trained(partial(Graph, [{0: (1, None), 1: (0, None)}]), algorithm, 500)
        assert policy.probabilities(0, mask=[0, 1]).tolist() == [0, 1]


def test_forks_and_batched_games_each_keep_their_own_memory(trained):
    policy = trained(partial(Recall, 1), {"name": "ppo", "sequence": 2}, 4000, model={"memory": "gru"})
    tables = [policy.fork(seed) for seed in range(2)]
    for cue, table in enumerate(tables):
        table.act(cue)
    assert [table.act(Recall.ASKED, greedy=True) for table in tables] == [0, 1]

    policy.act_batch([1, 0, 1])
    policy.reset((0, 2))
    assert policy._memories["agent"].any(1).tolist() == [False, True, False]
    policy.act_batch([Recall.BLANK, Recall.BLANK, 0])
    alone = policy.fork()
    alone.act(0)
    assert policy._memories["agent"][2] == pytest.approx(alone._memories["agent"][0], abs=1e-6)
    with pytest.raises(InputError, match="remembers 3 games"):
        policy.act(0)
    policy.reset()
    policy.act_batch([1, 0, 1])
    assert policy.act_batch([Recall.ASKED] * 3, greedy=True).tolist() == [1, 0, 1]


def test_a_newer_format_is_refused(trained):
    trained("bandit", "ppo", 100, output="run")
    _, folder = find_policy("run")
    (folder / "policy.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer Sparring"):
        load_policy(folder)
