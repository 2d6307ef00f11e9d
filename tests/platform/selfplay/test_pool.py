"""Snapshots as opponents: who is picked, who plays, and what is learned from."""

import numpy as np
import pytest

from sparring.envs.protocol import EnvSpec
from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.planning.sampler import TrainingSampler
from sparring.platform.rollout.lineup import two_sides
from sparring.platform.selfplay.league import League
from sparring.platform.selfplay.pool import Pool, Snapshot
from sparring.policies.experience.transitions import END
from sparring.policies.trainers import build_trainer
from tests.support.games import EQUILIBRIUM, UNEQUAL_STAKES

ALWAYS_A_SNAPSHOT = {"opponents": "pool", "latest_share": 0}


@pytest.fixture(scope="module")
def opponent_weights(preferring):
    def opponent_weights(plan, action):
        return (Snapshot.of(preferring(plan, action), steps=action).opponent_weights,) * 2

    return opponent_weights


@pytest.fixture(scope="module")
def league_of_pure_players(plan_for, preferring):
    def league_of_pure_players(opponents):
        plan = plan_for(UNEQUAL_STAKES, self_play={"opponents": opponents, "snapshot_every": 1})
        league = League(plan)
        for action in range(3):
            league.admit(Snapshot.of(preferring(plan, action), action), 0)
        return plan, league

    return league_of_pure_players


def test_a_snapshots_moves_are_neither_learned_from_nor_reported(opponent_weights, plan_for, preferring):
    plan = plan_for(UNEQUAL_STAKES, self_play=ALWAYS_A_SNAPSHOT)
    sampler = TrainingSampler(plan, preferring(plan, 0), 0)
    sampler.sample(opponent_weights(plan, 1))
    rollout = sampler.sample(opponent_weights(plan, 1))
    table, returns = rollout.transitions["player"], rollout.episodes.returns
    assert table.ready.sum() == rollout.steps
    assert set(table.action[table.ready].ravel()) == {0}
    assert set(table.reward[table.ready]) == {-1}
    assert set(np.nansum(returns, 1)) == {-1}
    assert np.isnan(returns).mean(0) == pytest.approx([0.5, 0.5], abs=0.05)
    assert {tuple(row) for row in rollout.match_results} == {(0, 1, -2), (1, 1, -2)}


def test_an_opponent_stays_for_its_episode_while_the_offers_change(opponent_weights, plan_for, preferring):
    plan = plan_for(
        {"env": "connect-four", "algorithm": {"name": "ppo", "batch": 32}},
        self_play=ALWAYS_A_SNAPSHOT | {"openings": 0},
    )
    sampler, columns = TrainingSampler(plan, preferring(plan, 6), 0), set()
    for number in range(120):
        table = sampler.sample(opponent_weights(plan, number % 5)).transitions["player"]
        last_seen = table.observation[table.ready & (table.next == END)].reshape(-1, 6, 7, 2)
        for theirs in last_seen[..., 1].any(1) if number > 45 else ():
            columns.add(tuple(np.flatnonzero(theirs)))
    assert columns == {(column,) for column in range(5)}


def test_negamax_links_replies_only_in_games_against_itself(opponent_weights, plan_for):
    plan = plan_for(
        {"env": "tic-tac-toe", "algorithm": "ppo"}, self_play={"opponents": "pool", "openings": 0}
    )
    sampler = TrainingSampler(plan, plan.networks(), 0)
    table = sampler.sample(opponent_weights(plan, 0)).transitions["player"]
    rows = np.flatnonzero(table.next >= 0)
    stones = table.observation.sum((1, 2), int)
    assert set(zip(stones[table.next[rows]] - stones[rows], table.sign[rows], strict=True)) == {
        (1, -1),
        (2, 1),
    }


@pytest.mark.parametrize("algorithm", ["mappo", {"name": "qmix", "steps_per_update": 128}], ids=str)
def test_uneven_teams_both_learn_against_snapshots_that_never_change(plan_for, algorithm):
    plan = plan_for({"env": "tag", "algorithm": algorithm}, self_play=ALWAYS_A_SNAPSHOT, stop={"steps": 3000})
    networks, league = plan.networks(), League(plan)
    trainers = {name: build_trainer(network, 0) for name, network in networks.items()}
    sampler, steps, sides = TrainingSampler(plan, networks, 0), 0, set()
    while steps < 3000:
        if league.claim_snapshot(steps, steps / 3000):
            league.admit(Snapshot.of(networks, steps), 0)
        rollout = sampler.sample(league.opponents(steps))
        steps += rollout.steps
        sides |= set() if rollout.match_results is None else set(rollout.match_results[:, 0])
        for name, trainer in trainers.items():
            trainer.observe(rollout.transitions[name], rollout.steps)
            trainer.update(0)
    assert sides == {0, 1}
    for name, fresh in plan.networks().items():
        frozen, trained = league.pool[0].networks[name].state_dict(), networks[name].state_dict()
        assert all(frozen[key].equal(tensor) for key, tensor in fresh.state_dict().items())
        assert not all(trained[key].equal(tensor) for key, tensor in fresh.named_parameters())


def test_a_full_pool_still_spans_the_run():
    pool = Pool()
    for steps in range(100):
        pool.add(Snapshot(steps, {}), size=10)
    assert (len(pool), min(pool), max(pool)) == (10, 0, 99)
    assert np.diff(list(pool)).max() <= 22


def test_nash_picks_by_the_equilibrium_also_after_a_restore(league_of_pure_players):
    plan, league = league_of_pure_players("nash")
    restored = League(plan)
    restored.load_state(league.state())
    for side in (0, 1):
        assert restored.picker.weights(restored.pool, side) == pytest.approx(EQUILIBRIUM)


def test_prioritized_picks_whom_the_learner_loses_to(league_of_pure_players, opponent_weights, preferring):
    plan, league = league_of_pure_players("prioritized")
    scissors = preferring(plan, 2)
    sampler = TrainingSampler(plan, scissors, 0)
    for action in range(3):
        league.observe(sampler.sample(opponent_weights(plan, action)))
    for side in (0, 1):
        rock, paper, draws = league.picker.weights(league.pool, side)
        assert rock > 4 * draws > 8 * paper > 0


def test_a_pool_needs_two_teams(plan_for):
    with pytest.raises(InputError, match="two teams"):
        plan_for({"env": "spread"}, self_play={"opponents": "pool"})


def test_without_teams_two_families_are_the_sides():
    spec = EnvSpec(("hunter_0", "hunter_1", "prey_0"), ())
    assert two_sides(load_config({"env": "tag"}), spec) == ([0, 1], [2])
