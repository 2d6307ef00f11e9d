from unittest.mock import patch

from hypothesis import given, settings

from sparring.envs.adapters import aec
from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from sparring.envs.random_play import RandomPlayer
from tests.support.scripted import batched_episodes, plain_loop, scripts


def assert_equal_to_a_plain_loop(script):
    env = make_env(script.make, {}, Request(copies=2))
    played = batched_episodes(env, 2 * len(script.beats), RandomPlayer(env).actions)
    assert played == [[plain_loop(script)] * 2] * 2
    assert not any(copy.violations for copy in env.copies)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(scripts())
def test_each_seats_transitions_and_return_equal_a_plain_loops(script):
    assert_equal_to_a_plain_loop(script)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(scripts(apis=["aec"]))
def test_so_do_those_of_a_crowd_that_is_paid_only_on_its_turns(script):
    with patch.object(aec, "MOST_AGENTS_PAID_AT_ONCE", 0):
        assert_equal_to_a_plain_loop(script)
