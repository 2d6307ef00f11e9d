import inspect

import numpy as np
import pytest
from mpe2 import simple_spread_v4, simple_tag_v4

from sparring.envs.builtin.spread import Spread
from sparring.envs.builtin.tag import Tag
from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from sparring.errors import InputError

ORIGINALS = {Spread: simple_spread_v4, Tag: simple_tag_v4}


def started(twin_class, request, **arguments):
    env = twin_class(request, **arguments)
    env.reset()
    return env


def restart_as(original, twin):
    """Put the original's bodies where those of the twin's last copy are."""
    original.reset()
    for body, position in zip(original.unwrapped.world.entities, twin.position[-1], strict=True):
        body.state.p_pos = position.copy()


def assert_sees(original, observations, state):
    rows = [row for group in observations for row in group[-1]]
    for agent, row in zip(original.possible_agents, rows, strict=True):
        np.testing.assert_allclose(row, original.unwrapped.observe(agent), atol=1e-5)
    np.testing.assert_allclose(state[-1], original.state(), atol=1e-5)


def chase(twin, rng, continuous):
    """Mostly towards the last body that counts, since random play seldom touches anything."""
    agents = len(twin.spec.agents)
    goal = twin.position[:, [-1 if isinstance(twin, Spread) else agents - 1]]
    x, y = np.moveaxis(goal - twin.position[:, :agents] - 0.3 * twin.velocity, -1, 0)
    liking = 4 * np.stack([0 * x, -x, x, -y, y], -1) + rng.random((*x.shape, 5))
    actions = liking.astype(np.float32) if continuous else liking.argmax(-1)[..., None]
    return [actions[:, group.seats] for group in twin.spec.groups]


@pytest.mark.parametrize(
    ("twin_class", "arguments"),
    [
        (Spread, {}),
        (Spread, {"N": 6, "local_ratio": 0.2, "max_cycles": 9, "continuous_actions": True}),
        (Spread, {"N": 1, "terminate_on_success": True}),
        (Spread, {"N": 5, "num_agent_neighbors": 2, "num_landmark_neighbors": 7}),
        (Tag, {}),
        (Tag, {"num_good": 3, "num_adversaries": 2, "num_obstacles": 0, "continuous_actions": True}),
        (Tag, {"num_obstacles": 4, "terminate_on_success": True}),
        (Tag, {"num_good": 2, "num_agent_neighbors": 2, "num_landmark_neighbors": 1}),
        (Tag, {"num_good": 2, "num_agent_neighbors": 6, "max_cycles": 50}),
    ],
)
def test_twin_moves_as_mpe2_does(twin_class, arguments):
    twin = started(twin_class, Request(copies=2, state=True), **arguments)
    original, rng = ORIGINALS[twin_class].parallel_env(**arguments), np.random.default_rng(0)
    agents, continuous = original.possible_agents, arguments.get("continuous_actions", False)
    spec = make_env(ORIGINALS[twin_class].parallel_env, arguments, Request()).spec
    assert (twin.spec.agents, twin.spec.groups) == (spec.agents, spec.groups)
    restart_as(original, twin)
    successes = 0
    for _ in range(100):
        assert_sees(original, twin.observation, twin.state)
        actions = chase(twin, rng, continuous)
        twin.step(actions)
        moves = [row.clip(0, 1) if continuous else row[0] for group in actions for row in group[-1]]
        _, reward, terminated, truncated, _ = original.step(dict(zip(agents, moves, strict=True)))
        np.testing.assert_allclose(twin.reward[-1], [reward[agent] for agent in agents], atol=1e-5)
        assert twin.terminated[-1].tolist() == [terminated[agent] for agent in agents]
        assert twin.truncated[-1].tolist() == [truncated[agent] for agent in agents]
        assert twin.done[-1] == (not original.agents)
        if twin.done[-1]:
            assert_sees(original, twin.final_observation, twin.final_state)
            successes += twin.terminated[-1, 0]
            restart_as(original, twin)
    assert bool(successes) == arguments.get("terminate_on_success", False)


@pytest.mark.parametrize("twin_class", ORIGINALS)
def test_arguments_have_mpe2s_names_and_defaults(twin_class):
    _, *ours = inspect.signature(twin_class).parameters.values()
    theirs = inspect.signature(ORIGINALS[twin_class].raw_env).parameters
    assert [p.default for p in ours] == [theirs[p.name].default for p in ours]


@pytest.mark.parametrize(("twin_class", "landmark_range"), [(Spread, 1.0), (Tag, 0.9)])
def test_bodies_start_anywhere_in_their_range(twin_class, landmark_range):
    env = started(twin_class, Request(copies=2000))
    agents, landmarks = np.split(env.position, [len(env.spec.agents)], axis=1)
    assert (agents.min(), agents.max()) == pytest.approx((-1, 1), abs=0.01)
    assert (landmarks.min(), landmarks.max()) == pytest.approx((-landmark_range, landmark_range), abs=0.01)


def test_starts_follow_the_seed():
    a, b, c = (started(Spread, Request(copies=4, seed=seed)).position for seed in (1, 1, 2))
    assert (a == b).all()
    assert not np.isin(a, c).any()


def test_teams_are_declared():
    assert Spread(Request(), N=2).spec.teams == (("agent_0", "agent_1"),)
    assert Tag(Request(), num_adversaries=2).spec.teams == (("adversary_0", "adversary_1"), ("agent_0",))


@pytest.mark.parametrize("continuous", [False, True])
def test_openings_are_paid_for_and_use_up_cycles(continuous):
    request = Request(copies=100, openings=(1, 2))
    env = started(Spread, request, N=1, local_ratio=0, max_cycles=3, continuous_actions=continuous)
    distance, paid = np.linalg.norm(env.observation[0][:, 0, 4:6], axis=-1), env.opening_reward[:, 0].copy()
    assert env.velocity.any()
    env.step(chase(env, np.random.default_rng(0), continuous))
    assert 30 < env.done.sum() < 70
    np.testing.assert_allclose(paid, -distance * np.where(env.done, 2, 1), atol=0.07)


@pytest.mark.parametrize(
    ("twin_class", "arguments", "message"),
    [
        (Spread, {"N": 0}, "N must be a number from 1 to 1000"),
        (Spread, {"N": 10**9}, "N must be a number from 1 to 1000"),
        (Spread, {"N": 2.5}, "N must be a whole number"),
        (Spread, {"local_ratio": 2}, "local_ratio"),
        (Spread, {"continuous_actions": "no"}, "true or false"),
        (Tag, {"max_cycles": 0}, "max_cycles"),
        (Tag, {"num_good": True}, "num_good"),
        (Tag, {"num_agent_neighbors": 0}, "num_agent_neighbors"),
    ],
)
def test_bad_arguments_are_named(twin_class, arguments, message):
    with pytest.raises(InputError, match=message):
        twin_class(Request(), **arguments)
