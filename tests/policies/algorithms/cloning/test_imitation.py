from functools import partial

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.errors import InputError
from sparring.platform.cli import main
from tests.support.tasks import Cue, Graph

QUIET = {"tracking": False, "evaluation": {"episodes": 0}}
BRIEF = {"name": "bc", "updates": 200}


def record(run, *options):
    with pytest.raises(SystemExit) as ended:
        main(["record", run.path, "--to", "shown.npz", *options])
    assert ended.value.code == 0
    return dict(np.load("shown.npz"))


def test_a_recording_holds_whole_episodes_in_the_environments_terms():
    teacher = sparring.solve("gridworld", env_args={"map": "S./#G"}, tracking=False)
    arrays = record(teacher, "--episodes", "3")
    assert {name: array.tolist() for name, array in arrays.items()} == {
        "agents": ["agent"] * 6,
        "observations": [0, 1] * 3,
        "actions": [1, 2] * 3,
        "rewards": [-1] * 6,
        "terminated": [False, True] * 3,
        "truncated": [False] * 6,
        "final_observations": [],
    }
    for limit in ("env_args.max_steps=1", "evaluation.max_steps=1"):
        cut = record(teacher, "--episodes", "2", limit)
        assert (cut["truncated"].tolist(), cut["final_observations"].tolist()) == ([True] * 2, [1, 1])


def test_bc_copies_a_teacher_from_50_episodes(trained):
    teacher = sparring.solve("FrozenLake-v1", tracking=False)
    seen = np.unique(record(teacher, "--episodes", "50")["observations"])
    pupil = trained("FrozenLake-v1", BRIEF, 2000, demonstrations="shown.npz")
    assert all(pupil.probabilities(state)[teacher.policy[state]] > 0.95 for state in seen)


@pytest.mark.parametrize("env", ["tic-tac-toe", "tag"])
@pytest.mark.parametrize(
    "algorithm", [BRIEF | {"updates": 5}, {"name": "dqn", "steps_per_update": 200}], ids=str
)
def test_games_with_masks_or_unlike_agents_go_round(trained, env, algorithm):
    teacher = sparring.train(env=env, stop={"steps": 100}, **QUIET)
    arrays = record(teacher, "--episodes", "2")
    recorded = {agent for name, array in arrays.items() if name.endswith("agents") for agent in array}
    assert recorded == set(trained(env, algorithm, 200, demonstrations="shown.npz").agents)


def test_bc_reads_a_file_of_ones_own_with_nested_observations_and_box_actions(trained):
    space, wheel = (
        gymnasium.spaces.Dict(side=gymnasium.spaces.Discrete(2, start=3)),
        gymnasium.spaces.Box(10, 30, (1,)),
    )
    steer = partial(Cue, space, lambda cue, rng: {"side": 3 + cue}, wheel, lambda cue, action: 0)
    np.savez("own.npz", **{"observations/side": [3, 4], "actions": [12.0, 25.0]})
    pupil = trained(steer, BRIEF, 200, demonstrations="own.npz")
    assert [pupil.act({"side": side}, greedy=True)[0] for side in (3, 4)] == pytest.approx([12, 25], abs=0.3)


@pytest.mark.parametrize(
    "algorithm", ["q-learning", "model-based", {"name": "dqn", "steps_per_update": 8}], ids=str
)
def test_demonstrations_lead_to_a_treasure_that_chance_never_finds(algorithm):
    env_args = {"size": 14}
    record(sparring.solve("deep-sea", env_args=env_args, tracking=False), "--episodes", "5")
    config = {"env": "deep-sea", "env_args": env_args, "algorithm": algorithm, "stop": {"steps": 10_000}}
    assert sparring.train(**config, demonstrations="shown.npz", **QUIET).summary["return"]["agent"] > 0.6


def test_a_learner_goes_on_to_beat_its_teacher(trained):
    np.savez("poor.npz", observations=[0] * 9, actions=[0] * 9, rewards=[1] * 9, terminated=[True] * 9)
    arms = partial(Graph, [{0: (1, None), 1: (2, None)}])
    assert trained(arms, "q-learning", 500, demonstrations="poor.npz").q_values(0).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("algorithm", "changes", "message"),
    [
        ("ppo", {}, "These do: bc, dqn"),
        ("dqn", {"rewards": None}, 'no array "rewards"'),
        ("bc", {"actions": [0, 4]}, r'"actions" holds values outside Discrete\(4\)'),
        ("bc", {"actions": [0]}, r'"actions" has shape \(1,\), and should have \(2,\)'),
        ("bc", {"observations": [0, np.nan]}, "finite numbers"),
        ("bc", {"observations": [], "actions": []}, "no decisions"),
        ("bc", {"agents": ["other"] * 2}, 'decisions of "agent"'),
        ("bc", {"observations": [{}, {}]}, "cannot be read"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(algorithm, changes, message):
    arrays = {"observations": [0, 1], "actions": [1, 2], "rewards": [0, 1], "terminated": [0, 1]} | changes
    np.savez("file.npz", **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(InputError, match=message):
        sparring.train(env="gridworld", algorithm=algorithm, demonstrations="file.npz")


@pytest.mark.parametrize(
    ("path", "message"), [(None, "bc needs demonstrations"), ("gone.npz", "cannot be read")]
)
def test_bc_needs_a_file(path, message):
    with pytest.raises(InputError, match=message):
        sparring.train(env="gridworld", algorithm="bc", demonstrations=path)
