"""The links between decisions, from real samplers, against plain loops over the same environments."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.policies.experience.replay import Replay
from sparring.policies.experience.transitions import ABSENT, CUT, END
from tests.support.scripted import Beat, Script, Transition, plain_loop, scripts
from tests.support.turn_games import Row

COPIES, EPISODES = 2, 3
thorough = settings(max_examples=120, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def play(rollouts):
    def play(script, moves, **config):
        return rollouts(script.make, moves, -(-EPISODES * len(script.beats) // moves), **config)

    return play


def transition(columns, row):
    after = columns["next"][row]
    ending = "terminated" if after == END else "truncated" if columns["next"][after] == CUT else None
    seen, then = (tuple(columns["observation"][index, 0].tolist()) for index in (row, after))
    return Transition(seen, float(columns["reward"][row]), ending, None if after == END else then)


@thorough
@given(
    scripts(), st.integers(1, 10), st.sampled_from(["ppo", "dqn", {"name": "reinforce", "baseline": False}])
)
def test_each_seats_transitions_and_return_are_those_of_a_plain_loop(play, script, moves, algorithm):
    expected = plain_loop(script)
    plan, sampled = play(script, moves, algorithm=algorithm)
    streams = defaultdict(list)
    for table in (rollout.transitions["all"] for rollout in sampled):
        for row in np.flatnonzero(table.ready):
            streams[plan.agents[table.seat[row, 0]], table.stream[row]].append(
                transition(table.columns(), row)
            )
    for agent, own in expected.transitions.items():
        found = [stream[: EPISODES * len(own)] for (name, _), stream in streams.items() if name == agent]
        assert found == ([EPISODES * own] * COPIES if own else [])

    returns = np.concatenate([rollout.episodes.returns for rollout in sampled])
    assert len(returns) >= COPIES * EPISODES
    assert (np.nan_to_num(returns) == [expected.returns.get(agent, 0) for agent in plan.agents]).all()
    assert {length for rollout in sampled for length in rollout.episodes.lengths} == {expected.steps}


@thorough
@given(scripts(), st.integers(1, 10), st.sampled_from([17, 10_000]))
def test_replay_joins_rollouts_and_stores_each_decision_once(play, script, moves, capacity):
    expected, replay = plain_loop(script), Replay(capacity)
    plan, sampled = play(script, moves)
    for rollout in sampled:
        replay.add(rollout.transitions["all"])
    known = np.flatnonzero(replay.columns["next"][: len(replay)] >= END)
    for row in known:
        agent = plan.agents[replay.columns["seat"][row, 0]]
        assert transition(replay.columns, row) in expected.transitions[agent]
    if capacity > 17:
        tables = [rollout.transitions["all"] for rollout in sampled]
        assert len(known) == sum(table.ready.sum() for table in tables)
        assert len(replay) == sum((~table.carried).sum() for table in tables)


@thorough
@given(scripts(), st.integers(1, 10))
def test_a_teams_rows_hold_its_movers_and_all_of_its_reward(play, script, moves):
    _, sampled = play(script, moves, algorithm="mappo", copies=1)
    tables = [rollout.transitions["all"] for rollout in sampled]
    rows = [(table, row) for table in tables for row in np.flatnonzero(table.ready)]
    for beat, (table, row) in zip(EPISODES * script.beats, rows, strict=False):
        assert {script.agents[seat] for seat in table.seat[row] if seat != ABSENT} == set(beat.movers)
        assert table.reward[row] == pytest.approx(sum(beat.rewards.values()) / len(script.agents))
    assert len(rows) >= EPISODES * len(script.beats)


@pytest.mark.parametrize("moves", [1, 2, 3])
def test_the_losers_last_move_gets_its_loss_exactly_once(rollouts, moves):
    over = dict.fromkeys("ab", "terminated")
    beats = Beat(("a",), {}, {}), Beat(("b",), {}, {}), Beat(("a",), {"a": 1.0, "b": -1.0}, over)
    script = Script("aec", ("a", "b"), {"a": 0, "b": 0}, beats)
    _, sampled = rollouts(script.make, moves, 6 // moves, copies=1)
    tables = [rollout.transitions["all"] for rollout in sampled]
    paid = [table.reward[table.ready & (table.seat[:, 0] == 1)] for table in tables]
    assert np.concatenate(paid).tolist() == [-1, -1]


@pytest.mark.parametrize("moves", [1, 4])
def test_negamax_links_to_the_reply_and_keeps_the_sign_of_an_extra_turn(rollouts, moves):
    beats = [Beat((mover,), {}, {}) for mover in "abb"]
    beats.append(Beat(("a",), {"a": 2.0, "b": -2.0}, dict.fromkeys("ab", "truncated")))
    script = Script("aec", ("a", "b"), {"a": 0, "b": 0}, tuple(beats))
    _, sampled = rollouts(script.make, moves, 4 // moves, copies=1, self_play={"negamax": True})
    tables = [rollout.transitions["all"] for rollout in sampled]
    links = [
        (table.reward[row], table.sign[row], table.observation[table.next[row], 0].tolist())
        for table in tables
        for row in np.flatnonzero(table.ready)
    ]
    assert links == [(0, -1, [1, 1]), (0, 1, [2, 1]), (0, -1, [3, 0]), (2, -1, [4, 1])]


class CutShort(Row):
    def step(self, action):
        if self.truncations[self.agent_selection]:
            return self._was_dead_step(action)
        super().step(0)
        self.truncations = dict.fromkeys(self.agents, len(self.coins) == 1)
        return None


@pytest.mark.parametrize(("last_coin", "sign", "next_seat"), [(1, 1, 1), (2, -1, 0)])
def test_a_truncated_game_is_valued_by_whoever_was_to_move(rollouts, last_coin, sign, next_seat):
    _, (rollout,) = rollouts(lambda: CutShort((1, 3, last_coin, 5)), 3, 1, copies=1)
    table = rollout.transitions["all"]
    assert (table.reward[:3].tolist(), table.sign[:3].tolist()) == ([1, 3, last_coin], [1, -1, sign])
    assert (table.next[table.next[2]], table.seat[table.next[2], 0]) == (CUT, next_seat)
