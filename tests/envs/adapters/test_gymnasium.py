import numpy as np
import pytest
from gymnasium import spaces

from sparring.envs.spaces import ActionLayout, ObservationLayout, Space
from sparring.errors import EnvError, InputError
from tests.support.counters import Counter, variant


def test_a_truncated_copy_keeps_its_last_observation_and_starts_again_in_the_same_step(played):
    env = played(Counter, steps=3)
    assert env.spec.agents == ("agent",)
    assert (env.done.item(), env.truncated.item(), env.terminated.item()) == (True, True, False)
    assert (env.final_observation[0].item(), env.observation[0].item(), env.acting.item()) == (3, 0, True)


def test_no_two_episodes_copies_or_batches_share_a_seed_and_a_seed_repeats(played):
    def seeds(seed):
        return [s for copy in played(Counter, steps=6, copies=4, seed=seed).copies for s in copy.env.seeds]

    assert len({*seeds(0), *seeds(1)}) == 2 * 4 * 3
    assert seeds(0) == seeds(0)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, 1], [0, -2]], dtype=np.int32),
        spaces.MultiBinary(3),
        spaces.Box(0.1, 0.7, (2, 2), np.float64),
        spaces.Box(np.float32([-np.inf, 2]), np.float32([0.1, np.inf])),
        spaces.Box(-1, 1, ()),
        spaces.Box(-2, 2, (2,), np.int64),
        spaces.Dict(turn=spaces.Discrete(2, start=5), push=spaces.Tuple([spaces.Box(0, 1, (2,))])),
    ],
    ids=str,
)
def test_every_action_is_inside_its_space_with_its_dtype(played, space):
    env = played(variant(Counter, action_space=space), steps=5)
    layout = ActionLayout(env.spec.groups[0].action)
    for extreme in (-9, 9):
        env.step([np.where(layout.is_choice, 1, extreme).astype(layout.dtype)[None, None]])
    for action in env.copies[0].env.actions:
        assert space.contains(action)
        assert space.dtype is None or np.asarray(action).dtype == space.dtype


def test_a_nested_observation_is_matched_by_key_and_survives_the_row(played):
    space = spaces.Dict(
        picture=spaces.Box(0, 255, (2, 2), np.uint8),
        parts=spaces.Tuple([spaces.Discrete(3, start=4), spaces.Box(-9, 9, (1,), np.float64)]),
    )
    shown = {"picture": np.uint8([[1, 2], [3, 250]]), "parts": (6, [2.5])}
    env = played(variant(Counter, observation_space=space, observe=lambda self: shown))
    seen = ObservationLayout(env.spec.groups[0].observation).unpack(env.observation[0][0, 0])
    np.testing.assert_equal(seen, shown)


@pytest.mark.parametrize("shown", [6, np.int8(6), np.array([6])])
def test_a_discrete_observation_counts_from_its_start(played, shown):
    env = played(variant(Counter, observation_space=spaces.Discrete(3, start=4), observe=lambda self: shown))
    assert env.observation[0].item() == 2


def masked(self):
    return {"action_mask": np.int8([0, 1, self.t % 2]), "board": np.float32([self.t])}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict(board=Counter.observation_space, action_mask=spaces.MultiBinary(3)),
        spaces.Dict(board=Counter.observation_space),
        Counter.observation_space,
    ],
    ids=["declared", "undeclared", "space of the board alone"],
)
def test_a_mask_in_the_observation_is_no_part_of_its_space(played, space):
    env = played(variant(Counter, observation_space=space, observe=masked), steps=1)
    (group,) = env.spec.groups
    assert (group.mask, group.observation) == (
        "observation",
        Space.dict_of({"board": Space.box(0, 100, (1,))}),
    )
    assert (env.mask[0].ravel().tolist(), env.observation[0].item()) == ([False, True, True], 1)


def masked_from(step, **attributes):
    return variant(
        Counter, info=lambda self: {"action_mask": [1, 0, 0]} if self.t >= step else {}, **attributes
    )


def test_a_mask_in_the_info_may_first_come_after_the_reset(played):
    assert played(masked_from(1)).mask[0].all()
    assert played(masked_from(1), steps=1).mask[0].ravel().tolist() == [True, False, False]


def test_a_mask_that_comes_much_later_is_never_ignored(played):
    with pytest.raises(EnvError, match=r"step 90.*metadata"):
        played(masked_from(90), 90, {"length": 100})
    declared = masked_from(90, metadata={"action_mask": "info"})
    assert played(declared, 90, {"length": 100}).mask[0].ravel().tolist() == [True, False, False]


@pytest.mark.parametrize("reward", [np.float32(2), np.array([2.0]), np.array(2), [2], 2])
def test_a_reward_may_be_any_single_number(played, reward):
    env = variant(Counter, step=lambda self, action: (self.observe(), reward, np.False_, False, None))
    assert played(env, steps=1).reward.item() == 2


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"observe": lambda self: np.zeros(1 + (self.t == 2))}, r'"agent", at step 2.*shape \(2,\).*\(1,\)'),
        ({"observe": lambda self: None if self.t == 2 else [0]}, r'"agent", at step 2.*no observation'),
        ({"step": lambda self, a: ([0], np.ones(2), False, False, {})}, r'"agent", at step 1.*one number'),
        ({"step": lambda self, a: ([0], 1, False, {})}, "terminated, truncated, info"),
        ({"reset": lambda self, seed: np.zeros(2)}, r"reset must return \(observation, info\)"),
        ({"info": lambda self: {"action_mask": [1, 1]}}, r'"agent".*2 entries, not 3'),
    ],
)
def test_a_broken_result_is_named_with_agent_and_step(played, attributes, message):
    with pytest.raises(EnvError, match=message):
        played(variant(Counter, **attributes), steps=2)


@pytest.mark.parametrize(
    "space", [spaces.Text(5), spaces.Sequence(spaces.Discrete(2)), spaces.Graph(spaces.Discrete(2), None)]
)
def test_a_space_that_has_no_fixed_size_is_refused_by_name(played, space):
    with pytest.raises(
        InputError, match=f'observation space of agent "agent" holds a {type(space).__name__}'
    ):
        played(variant(Counter, observation_space=spaces.Dict(part=space)))


def test_an_opening_is_played_legally_and_its_reward_kept(played):
    env = played(masked_from(0), 0, {"length": 9}, copies=40, openings=(1, 3))
    moves = env.observation[0].ravel()
    assert set(moves) == {1, 2, 3}
    assert (env.opening_reward.ravel() == moves).all()
    assert {action for copy in env.copies for action in copy.env.actions} == {0}


def test_an_opening_that_ends_the_episode_is_drawn_again_or_refused(played):
    assert played(Counter, copies=20, openings=(2, 5)).observation[0].ravel().tolist() == [2] * 20
    with pytest.raises(InputError, match="opening of 3"):
        played(Counter, openings=(3, 3))
