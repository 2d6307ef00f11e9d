import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from sparring.envs.catalog import BUILT_IN, ORIGINALS
from sparring.envs.random_play import RandomPlayer
from sparring.errors import InputError
from tests.support.counters import Counter, variant

COUNTER = "tests.support.counters:Counter"


@pytest.mark.parametrize(
    "name",
    [
        *BUILT_IN,
        COUNTER,
        "Blackjack-v1",
        "Pendulum-v1",
        "Taxi-v3",
        "LunarLander-v3",
        "classic/rps_v2",
        "classic/texas_holdem-v4",
        "butterfly/knights_archers_zombies-v11",
        "sisl/multiwalker-v10",
        "mpe/simple_speaker_listener-v4",
        "mpe2.simple_spread_v4:env",
    ],
)
def test_every_form_of_env_plays_to_the_end_of_an_episode(played, name):
    env = played(name, copies=2, state=True)
    player = RandomPlayer(env)
    for _ in range(1000):
        env.step(player.actions())
        if env.done.any():
            break
    assert (env.terminated | env.truncated)[env.done].any()
    assert env.acting.any(1).all()


def test_importing_the_catalog_loads_no_library_and_playing_prints_nothing():
    code = """
import sys
from sparring.envs.catalog import make_env
assert not {"gymnasium", "numba", "numpy", "ray"} & set(sys.modules)
from sparring.envs.protocol import Request
from sparring.envs.random_play import RandomPlayer
for name in (
    "ALE/Pong-v5", "CartPole-v0", "mpe/simple_spread-v4", "sisl/multiwalker-v10",
    "butterfly/cooperative_pong-v6",
):
    batch = make_env(name, {}, Request(), ())
    batch.reset()
    for _ in range(2):
        batch.step(RandomPlayer(batch).actions())
assert batch.observation[0].any()
assert "ray" not in sys.modules
"""
    root = __file__.removesuffix("tests/envs/test_catalog.py")
    result = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_module_may_register_the_id_that_follows_it(played, tmp_path):
    (tmp_path / "registers_one.py").write_text(
        f"import gymnasium\ngymnasium.register('Count-v0', '{COUNTER}')"
    )
    assert played("registers_one:Count-v0", 2, {"length": 2}).done.item()


def test_a_callable_gets_the_request_if_it_asks_for_it(played):
    assert played(lambda request: Counter(length=request.copies), steps=2, copies=2).done.all()


ONE_COUNTER = Counter()


@pytest.mark.parametrize(
    ("env", "env_args", "message"),
    [
        ("conect-four", {}, 'Did you mean "connect-four"'),
        ("cartpole-v1", {}, 'Did you mean "CartPole-v1"'),
        ("mpe/simple_spread-v3", {}, 'Did you mean "mpe/simple_spread-v4"'),
        ("", {}, "no environment"),
        ("maze.py", {}, "file.py:Name"),
        (COUNTER, {"lenght": 2}, 'no argument "lenght". Did you mean "length"'),
        ("bandit", {"mean": [1]}, 'Did you mean "means"'),
        ("FrozenLake-v1", {"slippery": False}, 'Did you mean "is_slippery"'),
        ("CartPole-v1", {"zzz": 1}, 'no argument "zzz". It takes: sutton_barto_reward'),
        ("mpe/simple_spread-v4", {"max_cycle": 5}, 'Did you mean "max_cycles"'),
        ("FrozenLake-v1", {"map_name": "5x5"}, "refused env_args"),
        (lambda size: Counter(), {}, "missing 1 required.*size"),
        (lambda: 3, {}, "returned 3"),
        (lambda: Counter, {}, "returned <class"),
        (lambda: ONE_COUNTER, {}, "same object"),
        (ONE_COUNTER, {}, "function or a class"),
        (variant(Counter, reset=lambda self: None), {}, "takes no seed"),
        ("atari/pong-v3", {}, r"pip install 'pettingzoo\[atari\]'"),
    ],
)
def test_wrong_input_is_named(played, env, env_args, message):
    with pytest.raises(InputError, match=message):
        played(env, env_args=env_args, copies=4)


@pytest.mark.parametrize(
    ("env", "missing", "extra"),
    [
        ("classic/chess-v6", "pettingzoo.classic.chess", "classic"),
        ("LunarLander-v3", "gymnasium.envs.box2d", "box2d"),
        ("sisl/multiwalker-v10", "pettingzoo.sisl.multiwalker", "sisl"),
        ("ALE/Pong-v5", "ale_py", "atari"),
        ("openspiel/kuhn_poker", "pyspiel", "openspiel"),
    ],
)
def test_a_missing_extra_is_named_by_its_packages(played, env, missing, extra, monkeypatch):
    for module in [name for name in sys.modules if name.startswith((missing, "sparring.envs.spiel."))]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(InputError, match="pip install") as refused:
        played(env)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    building = ["swig", "setuptools", "&&", "pip", "install", "--no-build-isolation"]
    assert shlex.split(str(refused.value).partition("pip install")[2]) == [
        *(building if extra in ("box2d", "sisl") else []),
        *project["optional-dependencies"][extra],
    ]


@pytest.mark.parametrize("make", [lambda size: size + "x", lambda size: Counter(size=size)])
def test_a_fault_in_the_users_own_code_keeps_its_traceback(played, make):
    with pytest.raises(TypeError):
        played(make, env_args={"size": 1})


def scaled(env, by=2):
    return gymnasium.wrappers.TransformReward(env, lambda reward: by * reward)


def shifted(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: reward + 1)


@pytest.mark.parametrize(
    ("env", "env_args"), [(Counter, {}), ("CartPole-v1", {}), ("bandit", {"means": [1, 1]})]
)
def test_wrappers_apply_in_order_with_their_arguments(played, env, env_args):
    wrappers = [{scaled: {"by": 10}}, shifted, {"gymnasium.wrappers:ClipReward": {"max_reward": 15}}]
    batch = played(env, 2, env_args, wrappers, copies=4)
    assert batch.reward.ravel().tolist() == [11] * 4
    assert not batch.spec.vectorised


@pytest.mark.parametrize("twin", ORIGINALS)
def test_wrappers_on_a_twin_wrap_its_original(played, twin):
    wrapped = []
    spec = played(twin, wrappers=[lambda env: wrapped.append(env) or env]).spec
    assert (spec.agents, spec.groups) == (played(twin).spec.agents, played(twin).spec.groups)
    assert tuple(wrapped[0].possible_agents) == spec.agents
    assert not spec.symmetries


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        ({scaled: {"bye": 1}}, 'Did you mean "by"'),
        (lambda env: None, "returned None"),
        ({scaled: 3}, "A wrapper is"),
    ],
)
def test_a_wrong_wrapper_is_named(played, wrapper, message):
    with pytest.raises(InputError, match=message):
        played(Counter, wrappers=[wrapper])


def test_atari_is_four_grey_frames_with_its_own_rewards(played):
    env = played("ALE/SpaceInvaders-v5")
    assert (env.spec.frames, env.spec.clip_rewards) == (4, True)
    assert (env.spec.groups[0].observation.shape, env.observation[0].dtype) == ((4, 84, 84), np.uint8)
    frames = env.observation[0].reshape(4, 84, 84)
    assert frames.any()
    assert (frames == frames[0]).all()
    for _ in range(300):
        before = frames.copy()
        env.step([np.ones((1, 1, 1), int)])
        assert (frames[:3] == before[1:]).all()
        if env.reward.any():
            break
    assert env.reward.item() >= 5
