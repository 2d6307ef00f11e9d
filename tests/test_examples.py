"""Algorithms, a network, a head and an opponent rule that lie outside the package."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import sparring
from examples.awr import AWR
from examples.histogram_head import HistogramHead
from examples.munchausen import Munchausen
from examples.recent_opponents import Recent
from examples.td3 import TD3
from sparring import InputError
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.selfplay.league import League
from sparring.platform.selfplay.pickers import Picker
from sparring.platform.selfplay.pool import Snapshot
from sparring.policies.experience import Batch
from sparring.policies.networks.heads import Head
from sparring.policies.trainers import build_trainer
from tests.support.toys import small

OWN_CLASSES = {
    "model.network": "examples.residual_tower:ResidualTower",
    "algorithm.head": "examples.histogram_head:HistogramHead",
    "self_play.opponents": "examples.recent_opponents:Recent",
}
EMPTY_BOARD = {"observation": np.zeros((3, 3, 2), np.int8), "action_mask": np.ones(9, np.int8)}


class Unfinished(Head):
    pass


class Nobody(Picker):
    def weights(self, pool, side):
        return np.zeros(len(pool))


def test_all_three_train_resume_and_load_on_trust(arrays_in, checkpoints):
    run = sparring.train(**small("dqn", 320, env="tic-tac-toe") | OWN_CLASSES)
    before = arrays_in(checkpoints(run.path)[-1])
    sparring.resume(run.path, stop={"steps": 640})
    after = arrays_in(checkpoints(run.path)[-1])
    stem = "policy:0.torso.encoder.module.stem.weight"
    assert 0 < np.abs(after[stem] - before[stem]).max() < 0.1

    policy = sparring.load(run.path, trust=True)
    assert isinstance(policy.networks["player"].head, HistogramHead)
    assert policy.return_distribution(EMPTY_BOARD, agent="player_1")[1].sum(1) == pytest.approx(np.ones(9))
    with pytest.raises(InputError, match=r"ResidualTower, .*HistogramHead.*trust=True"):
        sparring.load(run.path)


def test_load_imports_nothing_that_a_folder_names(checkpoints):
    Path("planted.py").write_text("from sparring.policies.networks.heads import ScalarHead")
    run = sparring.train(**small("dqn", 32))
    Path(run.path, "config.yaml").write_text("env: planted:make\nof_a_later_version: [")
    assert sparring.load(run.path).act([1, 0]) in (0, 1)

    file = checkpoints(run.path)[-1] / "policy.json"
    description = json.loads(file.read_text())
    description["policies"]["agent"]["settings"]["head"] = "planted:ScalarHead"
    file.write_text(json.dumps(description))
    with pytest.raises(InputError, match="trust=True"):
        sparring.load(file.parent)
    assert "planted" not in sys.modules


def test_the_histogram_is_a_gaussian_around_the_mean():
    head = HistogramHead(features=1, actions=1, atoms=5)
    target = head.target(torch.tensor([[-1.0, 1.0]]), torch.tensor([[0.5, 0.5]]))
    assert target[0].tolist() == pytest.approx([0.0152, 0.2188, 0.5321, 0.2188, 0.0152], abs=1e-4)


def test_the_histogram_head_learns_the_means_of_arms(trained):
    algorithm = {"name": "dqn", "head": HistogramHead, "epsilon": 1}
    policy = trained("bandit", algorithm, 3000, env_args={"means": [0.2, 0.8]})
    assert policy.q_values([1.0]) == pytest.approx([0.2, 0.8], abs=0.08)


@pytest.mark.parametrize("algorithm", [AWR, Munchausen])
def test_an_example_algorithm_finds_the_best_arm(algorithm, trained):
    policy = trained(
        "bandit", {"name": algorithm, "compile": False}, 1500, env_args={"means": [0.1, 0.9, 0.2]}
    )
    assert policy.probabilities([1.0])[1] > 0.8


def test_munchausens_target_is_the_soft_one_plus_the_clipped_log_policy():
    settings = Munchausen(temperature=0.5, alpha=0.9, floor=-0.5, dueling=False, n_step=1)
    config = load_config({"env": "bandit", "env_args": {"means": [0, 1]}, "algorithm": settings})
    network = make_plan(config).networks()["agent"]
    with torch.no_grad():
        network.head.layer.weight.zero_()
        network.head.layer.bias.copy_(torch.tensor([0.0, 0.5]))
    network.make_target_network()
    now = {
        "observation": torch.ones(2, 1),
        "mask": torch.ones(2, 0, dtype=torch.bool),
        "seat": torch.zeros(2, dtype=torch.long),
        "memory": torch.zeros(2, 0),
        "action": torch.tensor([[0], [1]]),
    }
    batch = Batch(
        now | {f"next_{name}": field for name, field in now.items()},
        rewards=torch.full((1, 2), 0.1),
        discounts=torch.full((1, 2), 0.5),
        reached=torch.tensor([[0, 1]]),
        linked=torch.ones(1, 2, dtype=torch.bool),
    )
    # V = 0.5 log(1 + e) = 0.6566. So Q - V is -0.6566, which is clipped to -0.5, and -0.1566.
    expected = [0.1 + 0.5 * 0.6566 - 0.9 * 0.5, 0.1 + 0.5 * 0.6566 - 0.9 * 0.1566]
    returns, _ = network.algorithm.target_returns(network, batch)
    assert returns[:, 0].tolist() == pytest.approx(expected, abs=1e-4)


class Aim(gymnasium.Env):
    """One step, whose best action is 3."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Box(0, 4, (1,))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, -abs(float(action[0]) - 3), True, False, {}


def test_td3_finds_the_best_action(trained):
    policy = trained(Aim, {"name": TD3, "minibatch": 32}, 800, model={"hidden": [8]})
    assert policy.act(0, greedy=True)[0] == pytest.approx(3, abs=0.3)


def test_td3s_target_averages_parameters_and_copies_buffers():
    network = make_plan(load_config({"env": Aim, "algorithm": TD3(tau=0.25)})).networks()["agent"]
    trainer = build_trainer(network, 0)
    with torch.no_grad():
        network.actor.layer.bias += 4
        network.noise.fill_(7)
    trainer.update_target_network()
    assert (network.target_network.actor.layer.bias.item(), network.target_network.noise.item()) == (1, 7)


def league_with(picker):
    plan = make_plan(load_config(small(env="tic-tac-toe", self_play={"opponents": picker})))
    return League(plan), plan.networks()


def test_the_opponent_rule_decides_who_is_met():
    league, networks = league_with(Recent)
    for steps in range(3):
        league.admit(Snapshot.of(networks, steps), stage=0)
    met = [each.steps for steps in range(3, 700) for each in league.opponents(steps)]
    assert np.bincount(met) / len(met) == pytest.approx([1 / 7, 2 / 7, 4 / 7], abs=0.04)


def test_a_rule_that_picks_nobody_is_named():
    league, networks = league_with(Nobody)
    league.admit(Snapshot.of(networks, 0), stage=0)
    with pytest.raises(InputError, match=r"Nobody.weights gave \[0.0\]"):
        league.opponents(0)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("algorithm.head", "categoricl", "quantile, implicit or module:Class"),
        ("algorithm.head", Recent, "subclass of sparring.policies.networks.heads.Head"),
        ("algorithm.head", Unfinished, "must define _adjust, distribution, loss, predict, target"),
        ("self_play.opponents", "examples.recent_opponents:Resent", 'Did you mean "Recent"'),
        ("self_play.opponents", HistogramHead, "subclass of sparring.platform.selfplay.pickers.Picker"),
        ("model.network", lambda: None, "must be module:Class or null"),
    ],
)
def test_a_wrong_class_is_refused_before_there_is_a_run(key, value, message):
    with pytest.raises(InputError, match=message):
        sparring.train(**small("dqn", env="tic-tac-toe") | {key: value})
    assert not Path("runs").exists()


def test_klent_learns_a_game_in_which_a_player_moves_twice(trained):
    """Of the coins 1, 9 and 2, the 1 earns another turn, and so the 9."""
    keys = {"env_args": {"coins": [1, 9, 2]}}
    policy = trained("tests.support.turn_games:Row", "examples.klent:Klent", 6000, **keys)
    assert policy.probabilities(np.float32([3, 1, 2]), agent="player_0")[0] > 0.9
    assert policy.value(np.float32([3, 1, 2]), agent="player_0") == pytest.approx(8, abs=1)
