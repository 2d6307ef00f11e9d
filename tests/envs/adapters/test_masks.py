import warnings
from collections import OrderedDict
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

from sparring.envs.adapters.copy import EnvWarning
from sparring.envs.check import check_env
from sparring.envs.views import GymnasiumView, OneCopy
from sparring.errors import EnvError
from tests.support.counters import Counter, Pair, Turns, variant

pytestmark = pytest.mark.filterwarnings("error::sparring.envs.adapters.copy.EnvWarning")

TWO, THREE = spaces.Discrete(2), spaces.Discrete(3)
ORDER = spaces.Dict(unit=TWO, target=THREE)


def giving(mask, key="action_mask", **attributes):
    return variant(Counter, info=lambda self: {key: mask}, **attributes)


def vector(env, mode=AutoresetMode.NEXT_STEP, lengths=(2, 3)):
    return lambda: SyncVectorEnv([partial(env, length) for length in lengths], autoreset_mode=mode)


def only(action):
    return np.arange(3) == action % 3


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("space", "mask", "legal"),
    [
        (ORDER, np.int8([1, 0, 0, 0, 1]), {"unit": 0, "target": 2}),
        (ORDER, {"target": np.int8([0, 0, 1]), "unit": np.int8([1, 0])}, {"unit": 0, "target": 2}),
        (ORDER, (np.int8([1, 0]), np.int8([0, 0, 1])), {"unit": 0, "target": 2}),
        (spaces.Dict([("unit", TWO), ("target", THREE)]), [1, 0, 0, 0, 1], {"unit": 0, "target": 2}),
        (spaces.Dict(OrderedDict(unit=TWO, target=THREE)), [1, 0, 0, 0, 1], {"unit": 0, "target": 2}),
        (spaces.Dict({"unit": TWO, "target": THREE}), [1, 0, 0, 0, 1], {"unit": 1, "target": 0}),
        (spaces.Dict({10: TWO, 9: THREE}), [1, 0, 0, 0, 1], {9: 0, 10: 1}),
        (
            spaces.Dict(z=spaces.Tuple([ORDER]), push=spaces.Box(1, 1, (), int), a=TWO),
            [0, 1, 0, 1, 0, 1, 0],
            {"z": ({"unit": 1, "target": 1},), "push": 1, "a": 0},
        ),
    ],
)
def test_a_flat_mask_follows_the_order_of_the_spaces_own_keys(played, space, mask, legal, batched):
    env = giving(mask, action_space=space)
    batch = played(vector(env, lengths=(9,)) if batched else env, steps=2)
    assert batch.attribute("actions")[-2:] == [legal] * 2


def test_agents_whose_dicts_differ_only_in_order_are_one_group_and_each_has_its_own_order(played):
    def action_space(self, agent):
        return ORDER if agent == "left" else spaces.Dict(target=THREE, unit=TWO)

    def step(self, actions):
        self.played = actions
        return Pair.step(self, actions)

    env = variant(Pair, action_space=action_space, step=step, action_masks=lambda self: [1, 0, 0, 0, 1])
    batch = played(env, steps=1)
    assert len(batch.spec.groups) == 1
    assert batch.attribute("played") == {"left": {"unit": 0, "target": 2}, "right": {"target": 0, "unit": 1}}


def test_a_view_gives_back_the_space_and_the_mask_in_their_own_order(played):
    view = GymnasiumView(OneCopy(lambda request: played(giving([1, 0, 0, 0, 1], action_space=ORDER))))
    assert list(view.action_space) == ["unit", "target"]
    assert view.reset()[1]["action_mask"].tolist() == [1, 0, 0, 0, 1]


class ActionMasker(gymnasium.Wrapper):
    def action_masks(self):
        return only(self.unwrapped.t)


def with_attribute(self):
    self.action_mask = only(self.t)
    return {}


@pytest.mark.parametrize(
    "env",
    [
        variant(Counter, action_masks=lambda self: only(self.t)),
        variant(Counter, action_masks=lambda self: only(self.t).tolist()),
        variant(Counter, action_masks=lambda self: np.eye(3)[self.t]),  # it fails once the episode is over
        variant(Counter, action_masks=property(lambda self: only(self.t))),
        variant(Counter, action_mask=lambda self: only(self.t)),
        variant(Counter, info=with_attribute),
        lambda length=3: gymnasium.wrappers.TimeLimit(ActionMasker(Counter(length)), 9),
        variant(Counter, info=lambda self: {"action_masks": only(self.t)}),
        variant(Counter, info=lambda self: {"legal_moves": only(self.t).astype(int).tolist()}),
        variant(Counter, info=lambda self: {"action_mask": only(self.t) * 0.25}),
        variant(
            Counter,
            observation_space=spaces.Dict(avail_actions=spaces.MultiBinary(3)),
            observe=lambda self: {"avail_actions": only(self.t).astype(np.int8)},
        ),
    ],
)
@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_every_usual_form_of_mask_is_obeyed(played, env, mode):
    batch = played(vector(env, mode, (3, 2)) if mode else env, steps=8)
    assert batch.attribute("actions")[-6:] in ([2, 0, 1, 2, 0, 1], [0, 1, 2, 0, 1, 2])


def test_a_truncated_agent_gets_the_mask_of_its_last_observation(played):
    batch = played(lambda: ActionMasker(Counter(2)), steps=2)
    assert (batch.final_mask[0].argmax(), batch.final_mask[0].sum(), batch.mask[0].argmax()) == (2, 1, 0)


@pytest.mark.parametrize(
    ("space", "mask", "legal"),
    [(spaces.MultiDiscrete([2, 3]), [0, 1, 0, 0, 1], [1, 2]), (spaces.MultiBinary(2), [0, 1, 1, 0], [1, 0])],
)
def test_several_choices_are_masked_as_in_sb3_contrib(played, space, mask, legal):
    batch = played(variant(Counter, action_space=space, action_masks=lambda self: mask), steps=4)
    assert np.array(batch.attribute("actions")).tolist() == [legal] * 4


class Masking(VectorWrapper):
    def action_masks(self):
        return np.array([only(1), only(2)])


@pytest.mark.parametrize(
    "env",
    [
        lambda: Masking(vector(Counter)()),
        lambda: AsyncVectorEnv(
            [variant(Counter, action_masks=lambda self, legal=legal: only(legal)) for legal in (1, 2)]
        ),
    ],
)
def test_a_vector_environment_may_have_the_method_itself_or_in_other_processes(played, env):
    batch = played(env, steps=1)
    batch.close()
    assert batch.mask[0][:, 0].tolist() == [only(1).tolist(), only(2).tolist()]


@pytest.mark.parametrize(
    "method",
    [
        lambda self, agent: only(1 + (agent == "right")),
        lambda self: {"right": only(2), "left": only(1)},
        lambda self: np.array([only(1), only(2)]),
    ],
)
def test_each_agent_gets_its_own_mask_from_the_method(played, method):
    batch = played(variant(Pair, action_masks=method), steps=4)
    assert batch.mask[0][0].tolist() == [only(1).tolist(), only(2).tolist()]


def test_in_turns_the_method_speaks_of_the_mover(played):
    batch = played(variant(Turns, action_masks=lambda self: only(self.t)), steps=1)
    assert batch.mask[0][0, 1].tolist() == only(1).tolist()


def late(self):
    return {"action_mask": only(1)} if self.t >= 20 else {}


LATE = {
    "info": {"info": late},
    "other key": {"info": lambda self: {"avail_actions": only(1)} if late(self) else {}},
    "method": {"action_masks": lambda self: late(self).get("action_mask")},
    "observation": {
        "observation_space": spaces.Dict(t=Counter.observation_space),
        "observe": lambda self: {"t": Counter.observe(self), **late(self)},
    },
}


@pytest.mark.parametrize(
    ("place", "batched"), [(place, False) for place in LATE] + [(place, True) for place in list(LATE)[:3]]
)
def test_a_late_mask_stops_the_run_unless_it_is_declared(played, place, batched):
    def play(**more):
        env = variant(Counter, **LATE[place], **more)
        return played(vector(env, lengths=(30,)) if batched else partial(env, 30), steps=20)

    with pytest.raises(EnvError, match=r"step 20.*metadata"):
        play()
    declared = play(metadata={"action_mask": place.replace("other key", "info")})
    assert declared.mask[0].ravel().tolist() == only(1).tolist()


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("mask", "space", "message"),
    [
        (np.float32([0, -np.inf, 0]), THREE, "holds -inf"),
        (np.float32([1, np.nan, 0]), THREE, "holds nan"),
        (np.array([0, 1, 2]), THREE, "holds 2.*not a list of actions"),
        ([1], THREE, "1 entries, not 3"),
        ({"unti": np.int8([1, 0])}, ORDER, "'unti'.*Did you mean \"unit\""),
        ({"unit": np.ones(3), "target": np.ones(2)}, ORDER, r"\['unit'\] has 3 entries, not 2"),
        ({"push": np.ones(2)}, spaces.Dict(a=TWO, push=spaces.Box(0, 1, (2,))), "a Box cannot be masked"),
    ],
)
def test_a_mask_that_would_be_misread_stops_the_run(played, mask, space, message, batched):
    env = giving(mask, action_space=space)
    with pytest.raises(EnvError, match=f'"agent".*{message}'):
        played(vector(env) if batched else env)


@pytest.mark.parametrize(
    ("env", "place"),
    [
        (giving([0, 2], "legal_moves"), "info['legal_moves']"),
        (giving([0, 1], "legal_actions", action_space=TWO), "info['legal_actions']"),
        (vector(giving([0, 2], "legal_moves")), "info['legal_moves']"),
        (giving([0, -np.inf, 0], "action_masks"), "info['action_masks']"),
        (giving(only(1), "actionMask"), "info['actionMask']"),
        (giving(only(1), "mask"), "info['mask']"),
        (giving({"action_mask": only(1)}, "rules"), "info['rules']['action_mask']"),
        (giving([1, 0], action_space=spaces.Box(0, 1, (2,))), "the actions are a Box"),
        (variant(Counter, action_space=spaces.Box(0, 1, (2,)), action_masks=lambda self: [1, 0]), "a Box"),
        (variant(Counter, get_avail_actions=lambda self: only(1)), "env.get_avail_actions"),
        (variant(Counter, action_mask=lambda self, state: only(state)), "env.action_mask"),
        (
            variant(Pair, bend=lambda self, *results: results[4].update(action_mask={"left": only(1)})),
            "infos[",
        ),
        (
            partial(variant(Counter, info=lambda self: {"legal_moves": [2]} if self.t > 20 else {}), 30),
            "legal",
        ),
    ],
)
def test_what_looks_like_a_mask_and_is_not_used_is_reported(played, env, place):
    with pytest.warns(EnvWarning) as caught:
        played(env, steps=25)
    assert all(place in str(each.message) for each in caught)


@pytest.mark.parametrize(
    "env",
    [
        giving(2, "legal_moves"),
        giving(np.ones(7), "mask"),
        variant(Counter, available_actions=("left", "stay", "right"), is_valid_action=lambda self, a: True),
        giving([0, 2], "legal_moves", metadata={"action_mask": False}, action_masks=lambda self: 1 / 0),
    ],
)
def test_what_is_no_mask_is_left_alone(played, env):
    with warnings.catch_warnings(action="error"):
        assert played(env, steps=4).spec.groups[0].mask is None


def test_check_shows_the_method_as_the_masks_source_and_lists_an_unused_mask(monkeypatch):
    monkeypatch.setattr("sparring.envs.check.MOST_STEPS", 20)
    report = check_env(Counter, {}, [ActionMasker])
    assert (report.spec.groups[0].mask, report.violations) == ("method", [])
    (violation,) = check_env(giving([0, 2], "legal_moves"), {}).violations
    assert "info['legal_moves'] looks like an action mask" in violation.problem
