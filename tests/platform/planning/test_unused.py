"""A key that the user set takes effect, or they are told that it does not."""

import dataclasses

import gymnasium
import numpy as np
import pytest
import torch

import sparring
from sparring.errors import InputError
from sparring.platform.config import Config, dump_config, load_config, recipes
from sparring.platform.config.block import Block, spelling
from sparring.platform.config.unused import holding_warnings
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.platform.sweep.spec import read_sweep
from sparring.platform.sweep.unused import unused_in
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.settings import ModelSettings
from tests.support import toys
from tests.support.tasks import Graph

ENCODER = f"{__name__}:Encoder"
OTHER_VALUES = {
    "gamma": 0.5, "batch": 48, "lr": 0.05, "momentum": 0.5, "minibatch": 8, "epochs": 3,
    "max_grad_norm": 1e-4, "sequence": 2, "lambda": 0.3, "clip": 1e-3, "entropy": 0.5, "barrier": 0.5,
    "magnet": 0.9, "magnet_lag": 0.9, "baseline": False, "central": True, "updates": 7, "head": "quantile",
    "atoms": 5, "support": [-50, 70], "temperature": 0.7, "risk": 0.5, "epsilon": 0.6, "n_step": 3,
    "double": True, "dueling": False, "mixer": "monotonic", "replay": 20, "prioritized": True,
    "steps_per_update": 9, "warmup": 50, "symmetries": False, "target_every": 2, "sampler": "gaussian",
    "particles": 6, "target_entropy": -9, "softmax": 0.7, "initial": 3, "policy": "random", "replays": 2,
    "rule": "thompson", "confidence": 30, "context": "none", "hidden": [7],
    "conv": [{"channels": 2, "kernel": 2}], "activation": "tanh", "layer_norm": True, "memory": "gru",
    "seat": False, "network": ENCODER, "scale_observations": False, "precision": "bfloat16",
    "bins": 3, "bounds": [[-1, 0.01]] * 4, "critic_network": ENCODER, "network_args": {"width": 3},
    "board": [1, 2, 2],
    "simulations": 3, "considered": 2, "value_scale": 0.01, "window": 2,
}  # fmt: skip
SAME_RESULT = {"name", "compile"}
"""One names the family, and the other changes only the speed."""
NOT_TRIED = {*SAME_RESULT, "module"}
"""A module replaces the whole network, or is refused."""

MODEL = {"hidden": [8], "activation": "relu", "layer_norm": False}
ON_POLICY = {"compile": False, "batch": 32, "minibatch": 16, "epochs": 2}
REPLAY = {
    "compile": False,
    "batch": 32,
    "minibatch": 16,
    "warmup": 0,
    "steps_per_update": 16,
    "double": False,
}
CUE, POLE, BOX = "tests.support.toys:Cue", "CartPole-v1", "multi-goal"
SITUATIONS = {
    "ppo": (POLE, {"name": "ppo", **ON_POLICY}),
    "reinforce on a Box": (BOX, {"name": "reinforce", "compile": False, "batch": 32}),
    "mmd with no critic": (
        "tic-tac-toe",
        {"name": "mmd", **ON_POLICY, "baseline": False, "magnet_lag": 0.01},
    ),
    "dqn": (POLE, {"name": "dqn", "lr": 0.1, **REPLAY}),
    "soft-q with lambda": (
        "tic-tac-toe",
        {"name": "soft-q", **ON_POLICY, "lambda": 0.8, "head": "categorical"},
    ),
    "alphazero": ("tic-tac-toe", {"name": "alphazero", **ON_POLICY}),
    "sac": (BOX, {"name": "sac", **REPLAY}),
    "q-learning": (POLE, {"name": "q-learning", "batch": 32}),
    "td": ("gridworld", {"name": "td", "batch": 32, "initial": 1}),
    "ucb": ("bandit", {"name": "ucb", "batch": 32}),
    "epsilon-greedy": (CUE, {"name": "epsilon-greedy", "batch": 32}),
}


def keys_of(block):
    return [spelling(field.name) for field in dataclasses.fields(block)]


def unused(config, overrides=()):
    with holding_warnings() as held:
        make_plan(load_config(config, overrides))
    return held


def learned(config, overrides):
    """The weights after a few rounds, and the keys that were said to have no effect."""
    with holding_warnings() as held:
        plan = make_plan(load_config(config, overrides))
    np.random.seed(0)
    ((name, network),) = plan.networks().items()
    trainer, sampler = plan.trainer(name, network, 0), TrainingSampler(plan, {name: network}, 0)
    for number in range(4):
        rollout = sampler.sample()
        trainer.observe(rollout.transitions[name], rollout.steps)
        trainer.update(number / 4)
    state = network.state_dict()
    return {key: tensor.numpy().tobytes() for key, tensor in state.items() if key != "epsilon"}, held


def test_every_key_of_every_family_is_tried():
    keys = {key for block in (ModelSettings, *PRESETS.values()) for key in keys_of(block)}
    assert keys == OTHER_VALUES.keys() | NOT_TRIED


@pytest.mark.parametrize("situation", SITUATIONS)
def test_a_key_changes_what_is_learned_exactly_if_nothing_is_said_of_it(situation):
    env, algorithm = SITUATIONS[situation]
    config = {"env": env, "algorithm": algorithm, "model": MODEL, "resources": {"envs_per_runner": 4}}
    (usual, _), wrong = learned(config, {}), []
    for block, settings in (("algorithm", PRESETS[algorithm["name"]]), ("model", ModelSettings)):
        for name in (name for name in keys_of(settings) if name not in NOT_TRIED):
            key, value = f"{block}.{name}", OTHER_VALUES[name]
            if value == config[block].get(name, getattr(settings, name, None)):
                continue
            try:
                weights, told = learned(config, {key: value})
            except InputError:
                continue
            if value is False:  # turning off what is absent needs no warning, but turning it on does
                told = unused(config, {key: True})
            if (usual.items() <= weights.items()) != any(f"{each}.".startswith(f"{key}.") for each in told):
                wrong.append((key, told.get(key, "no effect, and no warning")))
    assert not wrong


def vector():
    return gymnasium.make_vec("CartPole-v1", 2)


GAME, POOL = {"env": "tic-tac-toe"}, {"env": "tic-tac-toe", "self_play.opponents": "pool"}
RUNNERS, OFF = {"resources.runners": 1}, {"evaluation.episodes": 0}
OWN = {"env": "tag", "policies.a.agents": "adversary_*", "policies.b.agents": "agent_*"}
MIXED, DQN, BOARD = {**OWN, "policies.a.algorithm": "dqn"}, {"algorithm.name": "dqn"}, {"env": "connect-four"}
CASES = [  # a key, its value, where it has no effect, and where it has one
    ("teams", [["agent"]], {}, None),
    ("self_play.opponents", "pool", {**GAME, "self_play.latest_share": 1}, GAME),
    ("self_play.latest_share", 0, GAME, POOL),
    ("self_play.pool_size", 20, {}, GAME),
    ("self_play.snapshot_every", 100, {"env": "spread", "teams": [["agent_0", "agent_1", "agent_2"]]}, GAME),
    ("self_play.exploiters", 1, {**GAME, "self_play.latest_share": 1}, GAME),
    ("self_play.exploiter_steps", 9, GAME, {**GAME, "self_play.exploiters": 1}),
    ("self_play.nash_games", 4, POOL, {**GAME, "self_play.opponents": "nash"}),
    ("resources.envs_per_runner", 5, {"env": vector}, {}),
    ("resources.cpus_per_runner", 2, {}, RUNNERS),
    ("resources.gpus_per_runner", 1, {**RUNNERS, "algorithm": "q-learning"}, RUNNERS),
    ("resources.gpus_per_learner", 1, {"algorithm": "q-learning"}, {}),
    ("resources.synchronous", False, {}, RUNNERS),
    ("resources.max_staleness", 1, {**RUNNERS, "resources.synchronous": True}, RUNNERS),
    ("resources.address", "auto:6379", {}, RUNNERS),
    ("evaluation.every_seconds", 1, OFF, {}),
    ("evaluation.against", "random", {**GAME, **OFF}, GAME),
    ("checkpoint.replay", True, {}, {"algorithm": "dqn"}),
    ("algorithm.batch", 10, {"resources.envs_per_runner": 16}, {"resources.envs_per_runner": 4}),
    ("algorithm.lr", 0.1, {**MIXED, "policies.b.algorithm.lr": 1}, MIXED),
    ("algorithm.atoms", 5, {**OWN, **DQN}, {**OWN, **DQN, "policies.a.algorithm.head": "quantile"}),
    ("algorithm.mixer", "sum", DQN, {**DQN, "env": "spread"}),
    ("policies.a.algorithm.batch", 256, {**OWN, "policies.b.algorithm.batch": 512}, OWN),
    ("policies.a.model.bins", 3, OWN, None),
    ("algorithm.sequence", 4, {}, {"model.memory": "gru"}),
    ("algorithm.symmetries", True, {**GAME, **DQN, "model.memory": "gru"}, {**GAME, **DQN}),
    ("model.conv", [{"kernel": 3}], {**BOARD, "model.network": ENCODER}, BOARD),
    ("model.activation", "tanh", {"model.hidden": []}, {}),
]  # fmt: skip
ALWAYS_USED = {
    "env", "env_args", "wrappers", "init", "policies", "curiosity", "hindsight", "shaping", "demonstrations",
    "seed", "output", "tracking", "self_play.negamax", "self_play.openings", "resources.runners",
    "resources.learners", "resources.env_timeout", "evaluation.episodes", "evaluation.greedy",
    "evaluation.env_args", "evaluation.max_steps", "evaluation.openings", "checkpoint.every_seconds",
    "checkpoint.keep",
}  # fmt: skip
"""Or refused where they do not fit."""


class Encoder(torch.nn.Module):
    def forward(self, seen):
        return (seen["observation"] if isinstance(seen, dict) else seen).flatten(1).tanh()


def test_every_other_key_is_accounted_for():
    keys = set()
    for name, field in Config.model_fields.items():
        is_block = isinstance(field.default, Block) and name not in ("stop", "tracking")
        keys |= {f"{name}.{key}" for key in field.default.config_keys()} if is_block else {name}
    tried_elsewhere = {"algorithm", "model", "metrics", "stop", "curriculum"}
    assert keys - ALWAYS_USED - tried_elsewhere <= {key for key, *_ in CASES}


@pytest.mark.parametrize(("key", "value", "idle", "working"), CASES, ids=[key for key, *_ in CASES])
def test_a_key_is_named_only_where_it_has_no_effect(key, value, idle, working):
    assert key in unused({"env": CUE} | idle, {key: value})
    assert working is None or key not in unused({"env": CUE} | working, {key: value})


@pytest.mark.parametrize(
    "source", [*recipes(), {"env": "classic/tictactoe-v3"}, {"env": CUE, "algorithm": "ucb"}], ids=str
)
def test_recipes_defaults_and_saved_configs_are_quiet(source, tmp_path):
    with holding_warnings() as held:
        (tmp_path / "config.yaml").write_text(dump_config(make_plan(load_config(source)).config))
    assert held == unused(tmp_path / "config.yaml") == {}


class Mirrored(toys.Cue):
    metadata = {"symmetries": [(np.flip, [1, 0])]}  # noqa: RUF012


def test_an_environments_symmetries_are_used_or_named(caplog):
    for algorithm in ("dqn", "ppo"):
        make_plan(load_config({"env": Mirrored, "algorithm": algorithm}))
    assert not caplog.messages
    make_plan(load_config({"env": Mirrored, "algorithm": "q-learning"}))
    (message,) = caplog.messages
    assert 'metadata["symmetries"] has no effect' in message
    assert "q-learning" in message


def test_a_run_names_each_unused_key_once(caplog):
    stages = [{"after": {"steps": 64}}, {"after": {"rihgt": 1}}, {"after": {"steps": 1}}]
    keys = {
        "metrics": {"right": "sum", "rihgt": "sum"},
        "curriculum": stages,
        "model": {"conv": [{"kernel": 2}]},
    }
    sparring.train(**toys.small(steps=1280, **keys))
    assert [message.split()[0] for message in caplog.messages] == [
        "model.conv",
        "metrics.rihgt",
        "curriculum.1.after.rihgt",
        "curriculum.1",
        "curriculum.2",
    ]
    assert caplog.messages[1].endswith('Did you mean "right"?')


def test_goals_that_need_episodes_are_named_when_too_few_end(caplog):
    keys = {"env": lambda: Graph([{0: (1, 0)}]), "stop": {"steps": 128, "return": 1}, "metrics": {"x": "sum"}}
    sparring.train(**toys.small() | keys)
    assert caplog.messages == [
        "metrics.x has no effect: it is reduced over an episode, and none has ended.",
        "stop.return has no effect: it is judged on the last 100 episodes, and only 0 have ended.",
    ]


def test_solving_names_the_keys_of_training(caplog):
    sparring.solve("gridworld", tracking=False, stop={"steps": 5}, algorithm={"epsilon": 0.5})
    assert [message.split()[0] for message in caplog.messages] == ["algorithm.epsilon", "stop.steps"]


def test_a_sweep_names_what_no_variant_uses(tmp_path):
    (tmp_path / "sweep.yaml").write_text(
        f"""
        env: {CUE}
        model: {{hidden: [8]}}
        seed: 1
        sweep:
          seeds: [5]
          variants:
            table: {{algorithm: q-learning}}
            slow: {{algorithm: {{name: dqn, atoms: 5, lr: 0.001}}}}
            fast: {{algorithm: {{name: dqn, atoms: 5, lr: 0.01}}}}
            c51: {{algorithm: {{name: c51, atoms: 11}}}}
        """
    )
    sweep = read_sweep(str(tmp_path / "sweep.yaml"), ["algorithm.lr=0.1"])
    by_cell = [unused(cell.config) for cell in sweep.cells]
    assert list(unused_in(sweep, by_cell)) == ["algorithm.atoms", "seed", 'The variant "fast"']


def test_a_run_that_can_never_reach_its_goal_says_so(caplog):
    keys = {"env": lambda: Graph([{0: (1, 0)}]), "stop": {"return": 1}, "algorithm": "ppo"}
    algorithm = sparring.rllib_config(**toys.small() | keys).build_algo()
    algorithm.run_metrics.steps = 1_019_999
    algorithm.train()
    algorithm.stop()
    named = [message.partition(" has no effect")[0] for message in caplog.messages if "no effect" in message]
    assert named == ["stop.return", "Further training"]
