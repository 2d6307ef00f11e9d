from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.envs import FiniteMDP
from sparring.errors import InputError
from tests.support.tasks import CLIFF, Cue, Graph

CONTROL = [
    "q-learning",
    "sarsa",
    "monte-carlo",
    "model-based",
    {"name": "sarsa", "n_step": 3},
    {"name": "q-learning", "replay": 500},
    {"name": "q-learning", "epsilon": 0, "softmax": 2},
]
every_method = pytest.mark.parametrize("algorithm", CONTROL, ids=str)
QUIET = {"tracking": False, "evaluation": {"episodes": 0}}


def settings(algorithm, **changes):
    return ({"name": algorithm} if isinstance(algorithm, str) else algorithm) | changes


def random_walk():
    """Five states between two ends, of which the right one pays 1. Action 1 goes right."""
    moves, rewards = np.zeros((7, 2, 7)), np.zeros((7, 2))
    inner = np.arange(1, 6)
    moves[inner, 0, inner - 1] = moves[inner, 1, inner + 1] = rewards[5, 1] = 1
    return FiniteMDP.from_arrays(moves, rewards, terminal=[0, 6], initial=3)


@pytest.mark.parametrize(
    "algorithm", ["td", {"name": "td", "n_step": 4}, {"name": "monte-carlo", "policy": "random"}], ids=str
)
def test_prediction_matches_the_values_of_a_random_walk(trained, algorithm):
    policy = trained(random_walk, settings(algorithm, gamma=1), 200_000)
    assert [policy.value(state) for state in range(1, 6)] == pytest.approx(np.arange(1, 6) / 6, abs=0.02)
    assert policy.probabilities(3).tolist() == [0.5, 0.5]


def test_td_predicts_the_policy_of_another_run(trained):
    teacher = sparring.solve(random_walk, gamma=0.9, tracking=False)
    policy = trained(random_walk, {"name": "td", "policy": teacher.path, "gamma": 0.5}, 500)
    assert [policy.value(state) for state in (3, 4, 5)] == pytest.approx([0.25, 0.5, 1], abs=1e-3)
    assert policy.act(3) == 1


@every_method
def test_a_truncation_is_no_end_and_an_illegal_action_has_no_value(trained, algorithm):
    loop = partial(Graph, [{1: (-1, 0)}], limit=5)
    policy = trained(loop, settings(algorithm, gamma=0.9, batch=8), 3000)
    assert policy.q_values(0, mask=[0, 1]).tolist() == [-np.inf, pytest.approx(-10, abs=0.05)]


@every_method
def test_control_finds_the_way_through_the_default_maze(algorithm):
    run = sparring.train(env="gridworld", algorithm=algorithm, stop={"steps": 60_000}, **QUIET)
    policy, state, steps = sparring.load(run.path), 0, 0
    while state != 39 and steps < 20:
        state, steps = state + (-8, 1, 8, -1)[policy.act(state)], steps + 1
    # Monte Carlo only values what it follows to the end, so it may keep to the longer of the two ways.
    assert steps in ((11, 15) if algorithm == "monte-carlo" else (11,))
    assert Path(run.path, "pictures", "gridworld.png").stat().st_size


@pytest.mark.parametrize("name", ["q-learning", "model-based"])
def test_a_temperature_gives_soft_values(trained, name):
    exits = [{0: (0, 1), 1: (0, 2)}, dict.fromkeys(range(4), (0, None)), {0: (0, None)}]
    policy = trained(partial(Graph, exits), {"name": name, "gamma": 1, "temperature": 1}, 500)
    assert policy.q_values(0, mask=[1, 1, 0, 0])[:2] == pytest.approx([np.log(4), 0], abs=1e-3)
    assert policy.probabilities(0, mask=[1, 1, 0, 0]) == pytest.approx([0.8, 0.2, 0, 0], abs=1e-3)


def test_on_the_cliff_sarsa_keeps_away_from_the_edge_and_earns_more():
    def learn(name):
        config = {"env": "gridworld", "env_args": {"map": CLIFF}, "stop": {"steps": 100_000}}
        run = sparring.train(**config, algorithm={"name": name, "epsilon": 0.1}, **QUIET)
        above_the_start = sparring.load(run.path).act(24)
        return above_the_start, np.mean([record["return"]["agent"] for record in run.history[25:]])

    (sarsa_move, sarsa_return), (q_move, q_return) = learn("sarsa"), learn("q-learning")
    assert (sarsa_move, q_move) == (0, 1)
    assert sarsa_return > q_return + 15


def test_self_play_learns_tic_tac_toe(trained):
    from benchmarks.referees import tic_tac_toe

    algorithm = {"name": "q-learning", "epsilon": 0.7}
    policy = trained("tic-tac-toe", algorithm, 600_000, model={"seat": False}, self_play={"pool_size": 1})
    assert tic_tac_toe(policy)["losing lines"] == 0


@pytest.mark.parametrize("leaf", ["speed", "gear", "lamp"])
def test_a_cue_in_any_leaf_of_an_observation_is_a_state(trained, leaf):
    space = gymnasium.spaces.Dict(
        lamp=gymnasium.spaces.MultiBinary(2),
        speed=gymnasium.spaces.Box(-np.inf, np.inf, (1,)),
        gear=gymnasium.spaces.Discrete(2, start=-1),
    )

    def show(cue, rng):
        bit = {name: cue if name == leaf else int(rng.integers(2)) for name in space}
        return {"lamp": np.int8([1, bit["lamp"]]), "speed": [900.0 + bit["speed"]], "gear": bit["gear"] - 1}

    policy, rng = trained(partial(Cue, space, show), "q-learning", 600), np.random.default_rng(0)
    assert [policy.act(show(cue, rng)) for cue in (0, 1) * 5] == [0, 1] * 5


@pytest.mark.parametrize(
    "algorithm", [{"name": "q-learning", "replay": 300}, "model-based", "thompson"], ids=str
)
def test_a_checkpoint_restores_everything(arrays_in, checkpoints, algorithm):
    config = {"env": "deep-sea", "algorithm": algorithm, "curiosity": float(algorithm != "thompson")}
    first = sparring.train(**config, stop={"steps": 800}, **QUIET)
    restored = sparring.rllib_config(Path(first.path, "config.yaml")).build_algo()
    restored.restore_from_path(checkpoints(first.path)[-1])
    np.testing.assert_equal(arrays_in(restored.save_to_path("again")), arrays_in(checkpoints(first.path)[-1]))
    restored.stop()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"env": "connect-four"}, r"3\.9e\+25 states x 7 actions"),
        ({"env": "CartPole-v1", "model": {"bins": 100}}, "100,000,000 states x 2 actions = 200,000,000"),
        ({"env": "CartPole-v1", "model": {"bins": [4, 4]}}, "model.bins has 2 entries"),
        ({"env": "Pendulum-v1"}, "needs discrete actions"),
        ({"env": "gridworld", "model": {"memory": "gru"}}, "no neural network"),
        ({"env": "gridworld", "resources": {"learners": 2}}, "at most 1"),
    ],
)
def test_what_a_table_cannot_do_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        sparring.train(**config, algorithm="q-learning")
