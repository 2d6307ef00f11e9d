import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

from sparring.envs.adapters import aec, batch, multi_agent
from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from sparring.envs.random_play import RandomPlayer
from sparring.envs.spaces import ObservationLayout
from sparring.errors import EnvError, InputError
from tests.support.counters import Counter, Pair, Turns, variant
from tests.support.scripted import batched_episodes


def first_episode(env, steps):
    return batched_episodes(env, steps, RandomPlayer(env).actions)[0][0]


def endings(episode):
    return {agent: (len(moves), moves[-1].ending) for agent, moves in episode.transitions.items()}


def test_an_agent_that_leaves_without_a_flag_is_terminated_at_once(played):
    def bend(self, *results):
        self.agents = self.agents[:1]

    env = played(variant(Pair, bend=bend), steps=1)
    assert (env.terminated.tolist(), env.acting.tolist()) == ([[False, True]], [[True, False]])
    assert env.copies[0].violations == {multi_agent.LEFT_WITHOUT_FLAG}


def test_an_agent_that_stays_listed_after_its_end_ends_once_and_acts_no_more(played):
    def bend(self, observations, rewards, terminations, *rest):
        terminations["left"], self.agents = True, ["left", "right"]

    env = played(variant(Pair, bend=bend), steps=2)
    assert not env.terminated.any()
    assert endings(first_episode(env, 3)) == {"left": (1, "terminated"), "right": (3, "truncated")}


def test_an_agent_may_come_back_after_its_end(played):
    def bend(self, observations, rewards, terminations, *rest):
        if self.t == 1:
            terminations["left"], self.agents = True, ["right"]
        if self.t == 2:
            observations["left"], self.agents = [2], ["left", "right"]

    moves = first_episode(played(variant(Pair, bend=bend)), 3).transitions["left"]
    assert [(move.observation, move.ending) for move in moves] == [((0,), "terminated"), ((2,), "truncated")]


def test_a_truncated_agent_with_no_observation_keeps_its_last(played):
    env = played(variant(Pair, bend=lambda self, seen, *rest: self.t == 3 and seen.pop("left")), steps=3)
    assert env.final_observation[0].ravel().tolist() == [2, 3]
    assert env.copies[0].violations == {batch.NO_FINAL_OBSERVATION}


@pytest.mark.parametrize(
    ("bend", "message"),
    [
        (lambda self, seen, *rest: seen.pop("right"), r'"right", at step 1.*no observation'),
        (lambda self, seen, rewards, *rest: rewards.update(ghost=1), r'"ghost", at step 1.*possible_agents'),
        (lambda self, seen, rewards, *rest: rewards.update(left=None), r'"left", at step 1.*one number'),
    ],
)
def test_a_broken_dict_is_named_with_agent_and_step(played, bend, message):
    with pytest.raises(EnvError, match=message):
        played(variant(Pair, bend=bend), steps=1)


def test_agents_and_spaces_are_found_without_possible_agents_or_methods(played):
    class Bare(pettingzoo.ParallelEnv):
        observation_spaces = dict.fromkeys(["left", "right"], Counter.observation_space)
        action_spaces = {"left": spaces.Discrete(2), "right": spaces.Discrete(5)}  # noqa: RUF012
        reset, step, observations, bend = Pair.reset, Pair.step, Pair.observations, Pair.bend

    spec = played(Bare, steps=4).spec
    assert spec.agents == ("left", "right")
    assert [(group.seats, str(group.action)) for group in spec.groups] == [
        ((0,), "Discrete(2)"),
        ((1,), "Discrete(5)"),
    ]


def test_ids_that_are_the_same_as_text_are_refused(played):
    with pytest.raises(InputError, match="differ as text"):
        played(variant(Pair, possible_agents=[1, "1"]))


def test_a_metric_is_the_mean_over_the_agents_that_report_it(played):
    def bend(self, *results):
        results[-1].update(left={"charge": 1, "hits": True}, right={"charge": np.float32(4)}, shared=7)

    env = played(variant(Pair, bend=bend), steps=1, metrics=("charge", "hits", "shared", "absent"))
    np.testing.assert_equal(env.info, [[2.5, 1, 7, np.nan]])


def test_the_state_is_kept_on_request_and_at_truncation(played):
    with_state = variant(Pair, state=lambda self: np.array([10.0 * self.t, 1]))
    assert played(with_state).state.shape == (1, 0)
    env = played(with_state, steps=3, state=True)
    assert (env.state.tolist(), env.final_state.tolist()) == ([[0, 1]], [[30, 1]])
    assert played(Pair, state=True).spec.state is None


def test_a_state_built_from_the_live_agents_falls_back_at_the_end(played):
    env = played(
        variant(Pair, state=lambda self: np.concatenate([*self.observations().values()])), 3, state=True
    )
    assert env.final_state.tolist() == [[2, 2]]


def test_a_move_is_paid_and_reported_in_its_own_step(played):
    env = played(Turns, steps=3, metrics=("moves",))
    assert (env.reward.tolist(), env.info.item(), env.acting.tolist()) == ([[1, 0]], 1, [[False, True]])


def drops_everyone(self, action):
    Turns.step(self, action)
    self.agents = [] if self.t == 6 else self.agents


@pytest.mark.parametrize("paid_at_once", [0, 2])
@pytest.mark.parametrize(
    "attributes", [{"step": drops_everyone}, {"_was_dead_step": lambda self, action: None}]
)
def test_an_episode_ends_rightly_without_dead_steps(played, attributes, paid_at_once, monkeypatch):
    monkeypatch.setattr(aec, "MOST_AGENTS_PAID_AT_ONCE", paid_at_once)
    episode = first_episode(played(variant(Turns, **attributes)), 6)
    assert episode.returns == {"first": 3, "second": 3}
    assert endings(episode) == {"first": (3, "truncated"), "second": (3, "truncated")}


def test_rewards_that_never_reach_last_are_warned_of(played):
    with pytest.warns(UserWarning, match="_accumulate_rewards"):
        played(variant(Turns, _accumulate_rewards=lambda self: None), steps=6)


def test_rllib_steps_in_which_nobody_acts_are_joined_to_the_move_before(played):
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    class Slow(MultiAgentEnv):
        observation_space, action_space = Counter.observation_space, Counter.action_space

        def __init__(self, config):
            self.agents, self.wait = ["a", "b"], config["wait"]
            super().__init__()

        def reset(self, *, seed=None, options=None):
            self.t = 0
            return {"a": [0]}, {}

        def step(self, actions):
            self.t += 1
            seen = {"b": [self.t]} if self.t >= self.wait else {}
            return seen, {"a": 1}, {"__all__": False}, {"__all__": self.t > self.wait}, {}

    episode = first_episode(played(Slow, env_args={"wait": 3}), 2)
    assert episode.returns == {"a": 4, "b": 0}
    assert endings(episode) == {"a": (1, "truncated"), "b": (1, "truncated")}


def test_pettingzoos_own_connect_four_is_played_move_for_move(played):
    env = played("classic/connect_four-v3")
    layout, player = ObservationLayout(env.spec.groups[0].observation), RandomPlayer(env)
    for _ in range(5):
        original = pettingzoo.make("aec", "classic/connect_four-v3")
        original.reset()
        while not any(original.terminations.values()):
            seat = original.agents.index(original.agent_selection)
            seen, actions = original.last()[0], player.actions()
            assert np.flatnonzero(env.acting).tolist() == [seat]
            assert (layout.unpack(env.observation[0][0, seat])["observation"] == seen["observation"]).all()
            assert (env.mask[0][0, seat] == seen["action_mask"]).all()
            original.step(actions[0][0, seat, 0])
            env.step(actions)
            assert env.reward[0].tolist() == list(original.rewards.values())
        assert env.done.all()
        assert env.terminated.all()


@pytest.mark.parametrize("name", ["classic/hanabi-v5", "classic/leduc_holdem-v4", "mpe/simple_tag-v4"])
def test_a_seed_repeats_over_several_episodes(name):
    def observations(seed):
        env = make_env(name, {}, Request(seed=seed))
        return batched_episodes(env, 60, RandomPlayer(env).actions)[0]

    assert len(observations(0)) > 1
    assert observations(0) == observations(0) != observations(1)
