"""Observations are learned from whatever their offset and scale, and scaling keeps their structure."""

from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from torch import nn

from sparring import EnvError, InputError
from sparring.envs.adapters.rows import describe_space
from sparring.policies.export.standalone import Standalone
from sparring.policies.export.tracing import to_onnx
from sparring.policies.networks.preprocessor import ObservationPreprocessor
from sparring.policies.normalisation import bulk_of
from sparring.policies.settings import Convolution, ModelSettings
from sparring.policies.trainers.collective import ALONE
from sparring.policies.trainers.running_mean_std import RunningMeanStd
from tests.support.tasks import Cue

LEVELS = 3


class Sensor(Cue):
    """The first number shows one of three levels, which must be named. The second is noise."""

    def __init__(self, offset=0.0, scale=1.0, outliers=0.0, dtype="float64", declared=None, bounded=False):
        self.offset, self.scale, self.outliers, self.dtype = offset, scale, outliers, dtype
        low, high = (-np.inf, np.inf) if np.dtype(dtype).kind == "f" else (0, np.iinfo(dtype).max)
        if bounded:
            low, high = min(offset, 0), max(offset + LEVELS * scale, 1)
        super().__init__(
            spaces.Box(low, high, (2,), declared or dtype), self.reading, spaces.Discrete(LEVELS)
        )

    def reading(self, level, rng):
        levels = np.array([level, rng.integers(LEVELS)], np.float64)
        levels[rng.random(2) < self.outliers] = 1e4
        return (self.offset + self.scale * levels).astype(self.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(LEVELS))
        return self.reading(self.cue, self.np_random), {}


@pytest.fixture(scope="module")
def score(trained):
    """The chance of naming the level, on readings with no outlier."""

    def score(algorithm, seed, **sensor):
        policy = trained(partial(Sensor, **sensor), algorithm, 3000, seed=seed)
        clean, rng = Sensor(**sensor | {"outliers": 0}), np.random.default_rng(0)
        return np.mean([policy.probabilities(clean.reading(n, rng))[n] for n in [*range(LEVELS)] * 10])

    return score


def drawn_sensor(seed):
    rng = np.random.default_rng(seed)
    while True:
        dtype = str(rng.choice(["float32", "float64", "float64", "int64"]))
        offset, scale = 10 ** rng.uniform(0, 9) * (rng.random() < 0.8), 10 ** rng.uniform(-6, 6)
        if dtype == "int64":
            offset, scale = float(round(offset)), float(round(scale))
        elif rng.random() < 0.3:
            offset = -offset
        if scale > 4 * np.spacing(np.abs(offset), dtype=dtype if dtype != "int64" else None):
            outliers = float(rng.choice([0, 0.002, 0.02]))
            bounded = bool(not outliers and rng.random() < 0.5)
            return {
                "offset": offset,
                "scale": scale,
                "outliers": outliers,
                "dtype": dtype,
                "bounded": bounded,
            }


CORNERS = [
    {"offset": 1e4, "dtype": "float32"},
    {"offset": 987654321.123, "scale": 1e-6},
    {"offset": 1.7e9, "declared": "float32"},
    {"offset": 2**24, "dtype": "int64"},
    {"offset": 200, "dtype": "uint8"},
    {"offset": 0.5, "scale": 1e-6, "dtype": "float32", "bounded": True},
    {"offset": 1, "outliers": 0.002, "dtype": "float32"},
]


@pytest.fixture(scope="module", params=["ppo", "dqn"])
def plain(score, request):
    return request.param, score(request.param, 0)


@pytest.mark.parametrize(
    ("seed", "sensor"), list(enumerate(CORNERS + [drawn_sensor(seed) for seed in range(12)])), ids=str
)
def test_a_shifted_and_scaled_task_is_learned_as_well_as_the_plain_one(score, plain, seed, sensor):
    algorithm, reference = plain
    assert reference > 0.95
    assert score(algorithm, seed, **sensor) > reference - 0.04


@pytest.mark.parametrize("algorithm", ["q-learning", "thompson"])
def test_tables_and_bandits_tell_a_float64_clock_apart(trained, algorithm):
    space = spaces.Box(1.7e9, 1.7e9 + 1, (1,), np.float64)
    policy = trained(partial(Cue, space, lambda cue, rng: np.array([1.7e9 + cue])), algorithm, 500)
    assert [policy.act([1.7e9 + cue], greedy=True) for cue in (0, 1)] == [0, 1]


@pytest.mark.parametrize("sensor", [{"outliers": 0.02}, {"scale": 1e-6, "bounded": True}], ids=str)
def test_a_table_cuts_its_bins_where_the_usual_values_lie(score, sensor):
    assert score("q-learning", 0, **sensor) > 0.95


@pytest.mark.parametrize(
    ("shape", "dtype"), [((2, 2, 2), "float64"), ((5, 5, 1), "int32"), ((24, 24, 3), "int64")]
)
def test_a_leaf_of_three_axes_keeps_its_precision(trained, shape, dtype):
    space = spaces.Box(0, 2**30, shape, dtype)
    task = partial(Cue, space, lambda cue, rng: np.full(shape, 10**9 + cue, dtype))
    policy = trained(task, "ppo", 300)
    assert policy.value(np.full(shape, 10**9, dtype)) != policy.value(np.full(shape, 10**9 + 1, dtype))


def fitted(space, observations, later=(), **model):
    """What a reader makes of an observation, after a first round and a later one."""
    reader = ObservationPreprocessor(
        describe_space(space, ""), ModelSettings(**{"conv": [], "scale_observations": True} | model)
    )
    moments = RunningMeanStd(reader, ALONE)
    for progress, seen in ((0.0, observations), (0.5, later)):
        if len(seen):
            moments.observe(reader.layout.pack_many(list(seen)), np.ones(len(seen), bool))
            moments.apply(progress)

    def read(observation):
        leaves = reader(torch.from_numpy(reader.layout.pack_many([observation])))
        return torch.cat(leaves, 1)[0].numpy()

    return read


ONE_NUMBER = spaces.Box(-np.inf, np.inf, (1,))


def test_plain_numbers_are_standardised():
    numbers = np.random.default_rng(0).normal(10_000, 0.5, (2000, 1)).astype(np.float32)
    expected = (10_001 - numbers.mean(dtype=float)) / numbers.std(dtype=float)
    assert fitted(ONE_NUMBER, numbers)([10_001]) == pytest.approx(expected, abs=0.002)


def test_the_bulk_is_measured_among_the_values_that_differ():
    sample = np.array([[1.0] * 91 + [2.0] * 8 + [1e4], [0.0] * 100, [0.0] * 99 + [7.0]]).T
    np.testing.assert_equal(bulk_of(sample), ([1, 0, 0], [1, 0, 7]))


def test_rare_large_values_stay_apart_beside_a_jittering_rest():
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random(4000) < 0.05, rng.uniform(0, 1, 4000), rng.normal(0, 1e-6, 4000))
    read = fitted(ONE_NUMBER, numbers[:, None])
    assert read([0.8]) - read([0.4]) == pytest.approx(0.4 / numbers.std(), rel=0.01)


@pytest.mark.parametrize(("usual", "code", "share"), [(1, -9999, 0.2), (1e6, 0, 0.2), (0, 1e4, 0.3)])
def test_a_frequent_code_for_missing_does_not_flatten_the_readings(usual, code, share):
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((2000, 1)) < share, code, usual + rng.integers(2, size=(2000, 1)))
    read = fitted(ONE_NUMBER, numbers)
    assert read([usual + 1]) - read([usual]) > 1


def test_rows_of_padding_do_not_flatten_entities_that_lie_far_from_zero():
    rng = np.random.default_rng(0)
    present = np.arange(5) < rng.integers(1, 5, (2000, 1))
    rows = np.stack([present, present * (1e4 + rng.integers(2, size=present.shape))], -1)
    read = fitted(spaces.Box(-np.inf, np.inf, (5, 2)), rows, network="own:Network")
    flags, numbers = read([[1, 1e4], [1, 1e4 + 1], *[[0, 0]] * 3]).reshape(5, 2).T
    assert flags.tolist() == [1, 1, 0, 0, 0]
    assert numbers[1] - numbers[0] > 1


def test_a_late_outlier_leaves_the_usual_values_as_they_were_read():
    usual = np.array([[2.0], [4.0]] * 500)
    read = fitted(ONE_NUMBER, usual, later=[*usual, [1e5], [2e5]])
    assert [read([x])[0] for x in (2, 4)] == pytest.approx([-1, 1])
    assert read([2e4]) > read([1e4]) + 1


def test_a_number_that_begins_to_vary_late_gets_its_scale_then():
    read = fitted(ONE_NUMBER, [[1e4]] * 100, later=[[1e4 + 1]] * 100)
    assert [read([x])[0] for x in (1e4, 1e4 + 1)] == [-1, 1]


def entities(rng):
    """Up to five rows of presence, place and speed, the first being the farthest; then zeros."""
    present = np.arange(5) < rng.integers(2, 6)
    return (
        np.column_stack([np.ones(5), np.sort(rng.uniform(0, 100, 5))[::-1], rng.normal(size=5)])
        * present[:, None]
    )


def test_the_users_network_gets_flags_padding_and_rows_that_are_alike():
    rng = np.random.default_rng(0)
    seen = [entities(rng) for _ in range(500)]
    read = fitted(spaces.Box(-np.inf, np.inf, (5, 3)), seen, network="mine:Attention")
    rows = next(each for each in seen if each[:, 0].sum() == 3)
    scaled = read(rows).reshape(5, 3)
    assert scaled[:, 0].tolist() == [1, 1, 1, 0, 0]
    assert not scaled[3:].any()
    np.testing.assert_allclose(scaled[:, 1:], rows[:, 1:] / np.std(seen, (0, 1))[1:], rtol=1e-5)


def test_entities_in_a_tuple_share_a_scale():
    rng = np.random.default_rng(0)
    seen = [(rng.normal(5, 1, 1), rng.normal(50, 10, 1)) for _ in range(200)]
    first, second = fitted(spaces.Tuple([ONE_NUMBER] * 2), seen, network="mine:Attention")(([7], [7]))
    assert first == second


def test_the_cells_of_a_convolved_board_share_a_scale():
    boards = np.random.default_rng(0).normal(size=(200, 5, 5, 2)) * np.arange(1, 51).reshape(5, 5, 2)
    read = fitted(spaces.Box(-np.inf, np.inf, (5, 5, 2)), boards, conv=[Convolution()])
    cells = read(np.full((5, 5, 2), 9.0)).reshape(25, 2)
    assert (cells == cells[0]).all()
    assert cells[0, 0] != cells[0, 1]


def test_goals_that_are_equal_are_read_as_equal():
    rng = np.random.default_rng(0)
    space = spaces.Dict(achieved_goal=ONE_NUMBER, desired_goal=ONE_NUMBER)
    seen = [{"achieved_goal": rng.normal(0, 1, 1), "desired_goal": rng.normal(9, 3, 1)} for _ in range(200)]
    achieved, desired = fitted(space, seen)(dict.fromkeys(space, np.array([5.0])))
    assert achieved == desired


class Pooling(nn.Linear):
    def __init__(self):
        super().__init__(3, 8)

    def forward(self, rows):
        return (super().forward(rows).tanh() * rows[..., :1]).sum(1)


def test_a_trained_policy_does_not_mind_the_order_of_entities(trained):
    task = partial(Cue, spaces.Box(-np.inf, np.inf, (5, 3)), lambda cue, rng: entities(rng) * (1, 1 + cue, 1))
    policy = trained(task, "ppo", 600, model={"network": f"{__name__}:Pooling"})
    rows = entities(np.random.default_rng(0))
    np.testing.assert_allclose(policy.probabilities(rows[::-1]), policy.probabilities(rows), atol=1e-5)


def test_a_float64_clock_beside_bytes_is_learned_replayed_and_exported(trained):
    space = spaces.Dict(clock=spaces.Box(0, 2e9, (1,), np.float64), lamps=spaces.MultiBinary(3))

    def show(cue, rng):
        return {"clock": np.array([1.7e9 + cue]), "lamps": rng.integers(2, size=3, dtype=np.int8)}

    policy, rng = trained(partial(Cue, space, show), "dqn", 1000), np.random.default_rng(0)
    assert [policy.act(show(cue, rng), greedy=True) for cue in [0, 1] * 5] == [0, 1] * 5
    model = onnxruntime.InferenceSession(to_onnx(Standalone(policy.network_of(None))))
    given = {
        "observation.clock": np.array([[1.7e9], [1.7e9 + 1]]),
        "observation.lamps": np.ones((2, 3), np.int8),
    }
    assert model.run(["action"], given)[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("leaf", "good", "bad", "message"),
    [
        (spaces.Box(0, 255, (1,), np.uint8), [3.0], [0.5], "0.5"),
        (spaces.Box(0, 255, (1,), np.uint8), [255], [256], "256"),
        (spaces.Box(0, 5, (1,), np.int8), np.int8([5]), np.int8([-1]), "-1"),
        (spaces.MultiBinary(1), [True], [0.25], "0.25"),
        (spaces.Discrete(3), 2, 3, "3, which is not in Discrete"),
        (spaces.Discrete(3, start=5), 5, 4, "4, which is not in Discrete"),
        (spaces.Discrete(3), 1.0, 1.5, "1.5, which is not in Discrete"),
        (spaces.MultiDiscrete([9, 2]), [8, 1], [1, 2], "2, which is not in MultiDiscrete"),
    ],
)
def test_a_value_that_its_leaf_cannot_hold_is_named(trained, leaf, good, bad, message):
    space = spaces.Dict(a=ONE_NUMBER, dial=leaf)

    def task(values):
        return partial(Cue, space, lambda cue, rng: {"a": [0.0], "dial": values[cue]})

    policy = trained(task([good, good]), "ppo", 50)
    with pytest.raises(InputError, match=f'"agent".*dial.* holds {message}'):
        policy.act({"a": [0.0], "dial": bad})
    with pytest.raises(EnvError, match=f'"agent".*dial.* holds {message}'):
        trained(task([good, bad]), "ppo", 50)


def test_a_million_states_are_refused_for_a_network_and_taken_by_a_table(trained):
    task = partial(Cue, spaces.Discrete(10**6), lambda cue, rng: cue * 999_999)
    with pytest.raises(InputError, match=r"1,000,000 one-hot inputs.*q-learning"):
        trained(task, "ppo")
    policy = trained(task, "q-learning", 200)
    assert [policy.act(state, greedy=True) for state in (0, 999_999)] == [0, 1]
