"""Arguments for the user's code come back as they were given, or are asked for again."""

import enum
from collections import OrderedDict, defaultdict, namedtuple
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import sparring
from sparring import InputError
from sparring.platform.cli import main
from sparring.platform.config import config_data, dump_config, load_config
from sparring.platform.config.restoring import parse_saved_config
from sparring.platform.rllib import SparringAlgorithm
from tests.support.toys import Cue, small

LOOKALIKES = [
    "1e3",
    "007",
    "1_0",
    "0x1f",
    "no",
    "null",
    "~",
    "1:30",
    "2024-01-01",
    ".nan",
    "<<",
    "=",
    "",
    " a ",
]
LOOKALIKES += ["<unsaved set>", "py/tuple", "py/str", "a.b", "? a", "a: b", "#", "x" * 300]
# Without letters, which might spell the name of a secret.
TEXT = st.text(st.characters(exclude_categories=["Ll", "Lu"]), max_size=8) | st.sampled_from(LOOKALIKES)
DTYPES = st.sampled_from(["?", "u1", "i4", ">i2", "u8", "f2", "f4", "f8", "c8", "U3", "S2", "M8[s]"]).map(
    np.dtype
)
HASHABLE = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.floats(allow_nan=False),
        TEXT,
        st.binary(max_size=4),
        st.sampled_from(
            [Path("a/b"), Path("/"), range(1, 7, 2), 1 - 2j, np.int8(3), np.float32(0.1), np.str_("a")]
        ),
    ),
    lambda inner: st.lists(inner, max_size=3).map(tuple) | st.frozensets(inner, max_size=3),
    max_leaves=4,
)
ARRAYS = hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, min_side=0, max_side=3))
VALUES = st.recursive(
    HASHABLE | st.floats() | ARRAYS | st.sets(HASHABLE, max_size=3),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.dictionaries(TEXT | HASHABLE, inner, max_size=3),
        st.dictionaries(TEXT, inner, max_size=3).map(OrderedDict),
    ),
    max_leaves=6,
)
Point = namedtuple("Point", "x y")
Level = enum.IntEnum("Level", "EASY HARD")


def exactly(value):
    """Equal only for values of the same types throughout."""
    if isinstance(value, np.ndarray):
        return "array", value.dtype, value.shape, repr(value.tolist())
    if isinstance(value, set | frozenset):
        return type(value), sorted(repr(exactly(member)) for member in value)
    if isinstance(value, dict | list | tuple):
        return type(value), [exactly(part) for part in (value.items() if isinstance(value, dict) else value)]
    return type(value), repr(value)


@settings(max_examples=60, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=2))
def test_any_arguments_come_back_with_their_types(everywhere, tables_of, arguments):
    saved = parse_saved_config(dump_config(load_config(everywhere(arguments))).encode(), "config.yaml")
    assert [exactly(table) for table in tables_of(load_config(saved))] == [exactly(arguments)] * 4


def test_they_survive_another_yaml_library(everywhere):
    arguments = {"words": [*LOOKALIKES, "<secret>"], "goal": (2, 1), "noise": 1e-5, "far": float("inf")}
    saved = yaml.safe_load(dump_config(load_config(everywhere(arguments))))
    assert exactly(load_config(saved).env_args) == exactly(arguments)
    assert exactly(load_config(None, saved).env_args) == exactly(arguments)


def test_a_large_array_is_packed_and_a_huge_one_is_asked_for_again():
    maze = np.random.default_rng(0).integers(0, 2, (300, 300), np.uint8)
    Path("saved.yaml").write_text(dump_config(load_config({"env": "tag", "env_args.maze": maze})))
    assert exactly(load_config("saved.yaml").env_args["maze"]) == exactly(maze)
    prices = np.random.default_rng(0).random(10**5)
    Path("saved.yaml").write_text(dump_config(load_config({"env": "tag", "env_args.prices": prices})))
    with pytest.raises(InputError, match=r"Give env_args\.prices again"):
        load_config("saved.yaml")


@pytest.mark.parametrize(
    "value",
    [
        Level.HARD,
        Point(2, 1),
        defaultdict(int),
        abs,
        {Level.EASY: 1},
        {Level.EASY},
        (1, object()),
        np.array([None]),
    ],
)
@pytest.mark.parametrize("place", ["env_args", "wrappers", "curriculum", "evaluation"])
def test_what_text_cannot_hold_is_asked_for_again(everywhere, value, place):
    keys = {place: everywhere({"level": value})[place]}
    Path("saved.yaml").write_text(dump_config(load_config({"env": "tag"}, keys)))
    with pytest.raises(InputError, match=f"level.* was a Python object.* Give {place}"):
        load_config("saved.yaml")
    assert config_data(load_config("saved.yaml", keys)) == config_data(load_config({"env": "tag"}, keys))


def test_files_and_arguments_may_name_a_type():
    Path("mine.yaml").write_text("env: tag\nenv_args: {goal: {py/tuple: [2, 1]}}")
    assert load_config("mine.yaml", ["env_args.walls={py/set: [3]}"]).env_args == {
        "goal": (2, 1),
        "walls": {3},
    }
    with pytest.raises(InputError, match="not a valid py/array"):
        load_config("mine.yaml", ["env_args.walls={py/array: {dtype: object, values: [1]}}"])


def test_a_list_that_holds_itself_is_refused():
    Path("mine.yaml").write_text("env: tag\nenv_args: {a: &a [*a]}")
    with pytest.raises(InputError, match="contains itself"):
        load_config("mine.yaml")


def counting(log, grid):
    log.append(len(log))
    grid["cells"] += 1
    return Cue()


def counting_wrapper(env, **arguments):
    counting(**arguments)
    return gymnasium.Wrapper(env)


def test_the_users_code_gets_their_own_objects_and_they_are_saved_as_given():
    log, grid = [], {"cells": np.zeros(2, int)}
    arguments = {"log": log, "grid": grid}
    keys = small(steps=64, env=counting, env_args=arguments, wrappers=[{counting_wrapper: arguments}])
    run = sparring.train(**keys)
    assert len(log) > 4
    assert grid["cells"].tolist() == [len(log)] * 2
    saved = load_config(f"{run.path}/config.yaml")
    for own in (saved.env_args, *saved.wrappers[0].values()):
        assert (own["log"], own["grid"]["cells"].tolist()) == ([], [0, 0])


def picky(goal, scale, rewards):
    is_as_given = goal == (2, 1) and scale.dtype == np.float32 and rewards[0, 1] != rewards[0, 1]
    return Cue(pay=0.0, base=float(is_as_given))


def test_every_command_gets_the_environment_that_was_trained(checkpoints, capfd):
    arguments = {"goal": (2, 1), "scale": np.ones(2, np.float32), "rewards": {(0, 1): float("nan")}}
    keys = small(steps=64, env=picky, env_args=arguments, output="run")
    runs = [sparring.train(**keys), sparring.train(**keys | {"stop": {"steps": 128}})]
    runs += [sparring.resume("run", stop={"steps": 192}), sparring.train("run/config.yaml")]
    assert [(run.summary["steps"], run.summary["return"]["agent"]) for run in runs] == [
        (steps, 4) for steps in (64, 128, 192, 192)
    ]
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", "run", "--episodes", "2", "--json"])
    assert yaml.safe_load(capfd.readouterr().out)["return"] == {"agent": 4}
    restored = SparringAlgorithm.from_checkpoint(checkpoints("run")[-1])
    restored.stop()
    assert exactly(restored.plan.config.env_args) == exactly(arguments)
    with pytest.raises(InputError, match=r"another env_args\.goal"):
        sparring.train(**keys | {"env_args": arguments | {"goal": [2, 1]}})
