from functools import partial

import gymnasium
import numpy as np
import pytest
from scipy.special import logsumexp

import sparring
from sparring.envs import FiniteMDP
from sparring.errors import InputError

both_methods = pytest.mark.parametrize("method", ["value-iteration", "policy-iteration"])
solve = partial(sparring.solve, tracking=False)

pytestmark = pytest.mark.usefixtures("no_pictures")


def dense(env_id):
    table = gymnasium.make(env_id).unwrapped.P
    moves, rewards = np.zeros((len(table), len(table[0]), len(table))), np.zeros((len(table), len(table[0])))
    for state, action in np.ndindex(rewards.shape):
        for probability, successor, reward, terminated in table[state][action]:
            moves[state, action, successor] += probability * (not terminated)
            rewards[state, action] += probability * reward
    return moves, rewards


def random_mdp(seed):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.full(30, 0.1), (30, 4)), rng.normal(0, 10, (30, 4))


def assert_optimal(values, q_values, policy, moves, rewards, gamma):
    """The policy's values by a direct linear solution are those given, and no action improves on them."""
    states = np.arange(len(rewards))
    direct = np.linalg.solve(np.eye(len(states)) - gamma * moves[states, policy], rewards[states, policy])
    np.testing.assert_allclose(values, direct, atol=1e-7, rtol=0)
    np.testing.assert_allclose(q_values, rewards + gamma * moves @ direct, atol=1e-7, rtol=0)
    np.testing.assert_allclose(np.max(q_values, 1), direct, atol=1e-7, rtol=0)


@both_methods
@pytest.mark.parametrize(
    ("env", "gamma"),
    [("FrozenLake8x8-v1", 0.99), ("CliffWalking-v1", 0.9), ("CliffWalking-v1", 1), ("Taxi-v3", 0)],
)
def test_gymnasiums_tables(method, env, gamma):
    solved = solve(env, method=method, gamma=gamma)
    assert_optimal(solved.values, solved.q_values, solved.policy, *dense(env), gamma)


@both_methods
@pytest.mark.parametrize(("seed", "gamma"), [(0, 0.5), (1, 0.99), (2, 0.999)])
def test_random_mdps(method, seed, gamma):
    arrays = random_mdp(seed)
    solved = solve(partial(FiniteMDP.from_arrays, *arrays), method=method, gamma=gamma)
    assert_optimal(solved.values, solved.q_values, solved.policy, *arrays, gamma)


@both_methods
def test_soft_values_satisfy_the_soft_bellman_equation(method):
    moves, rewards = random_mdp(3)
    solved = solve(partial(FiniteMDP.from_arrays, moves, rewards), method=method, gamma=0.95, temperature=4)
    np.testing.assert_allclose(solved.values, 4 * logsumexp(solved.q_values / 4, 1), atol=1e-7, rtol=0)
    np.testing.assert_allclose(solved.q_values, rewards + 0.95 * moves @ solved.values, atol=1e-7, rtol=0)
    expected = np.exp((solved.q_values[7] - solved.values[7]) / 4)
    np.testing.assert_allclose(sparring.load(solved.path).probabilities(7), expected)


def test_the_command_gives_a_run_that_can_be_evaluated(sparring_json):
    solved = sparring_json("solve", "CliffWalking-v1", "--gamma", "0.9", "tracking=false")
    assert_optimal(solved["values"], solved["q_values"], solved["policy"], *dense("CliffWalking-v1"), 0.9)
    assert sparring_json("evaluate", solved["run"], "--episodes", "2")["return"] == {"agent": -13}


@pytest.mark.parametrize(("name", "temperature"), [("dqn", 0), ("soft-q", 0.3)])
def test_deep_learners_agree_on_a_gridworld(trained, name, temperature):
    env_args, states = {"map": "S.#/.../#.G"}, [0, 1, 3, 4, 5, 7]
    exact = solve("gridworld", gamma=0.9, temperature=temperature, env_args=env_args).q_values
    algorithm = {
        "name": name,
        "gamma": 0.9,
        "temperature": temperature,
        "epsilon": 0.5,
        "steps_per_update": 8,
    }
    policy = trained("gridworld", algorithm, 6000, env_args=env_args, model={"hidden": [32]})
    np.testing.assert_allclose([policy.q_values(state) for state in states], exact[states], atol=0.05)


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("CartPole-v1", {}, "a table P"),
        ("gridworld", {"method": "value-iterations"}, 'Did you mean "value-iteration"'),
        ("gridworld", {"gamma": 1.5}, "gamma"),
        ("gridworld", {"gamma": 1, "env_args": {"map": "S#G"}}, "do not settle"),
        (
            "gridworld",
            {"gamma": 1, "env_args": {"map": "S#G"}, "method": "policy-iteration"},
            "do not settle",
        ),
    ],
)
def test_what_cannot_be_solved_is_refused(env, arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        solve(env, **arguments)
    assert not list(tmp_path.iterdir())
