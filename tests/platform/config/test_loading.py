import json
from pathlib import Path

import numpy as np
import pytest

from sparring.errors import InputError
from sparring.platform.config import Stop, load_config, recipes
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.settings import Convolution

TYPED = "env: CartPole-v1\nalgorithm:\n  name: soft_Q\n  lr: 1e-4\n  replay: 1e6\nstop:\n  steps: 1_000_000\n"
BASE = {
    "env": "tag",
    "env_args": {"a": 1, "nested": {"b": 2}},
    "algorithm": {"name": "c51", "atoms": 11, "gamma": 0.5},
    "stop": {"steps": 100, "seconds": 5},
}


@pytest.mark.parametrize(
    "content",
    [
        TYPED.encode(),
        TYPED.replace("\n", "\r\n").encode("utf-8-sig"),
        TYPED.encode("utf-16"),
        b"env: CartPole-v1\nalgorithm: SOFT-Q\nalgorithm.lr: .0001\nalgorithm.replay: 1000000\nmodel:\n",
        b"Env: CartPole-v1\nALGORITHM: {Name: soft-q, LR: '1e-4', Replay: 1E6}\nStop.Steps: 1e6\n",
    ],
    ids=["plain", "windows", "utf-16", "dotted", "capitals"],
)
def test_a_file_is_read_however_it_was_saved(content):
    Path("config.yaml").write_bytes(content)
    config = load_config("config.yaml")
    assert (config.env, config.algorithm.name, config.algorithm.lr) == ("CartPole-v1", "soft-q", 0.0001)
    assert repr((config.algorithm.replay, config.stop.steps)) == "(1000000, 1000000)"


def test_the_case_of_sparrings_own_words_does_not_matter_and_that_of_the_users_is_kept():
    own = ["env_args.Size=Auto", "stop.Apples=3", "policies.Red-Team.agents=Red", "tracking.tags.Who=Me"]
    clean = ["env=tic-tac-toe", "algorithm.head=quantile", "algorithm.n_step=2", "model.memory=gru"]
    clean += ["self_play.opponents=nash", "resources.synchronous=auto", "metrics.Apples=sum"]
    typed = ["env=Tic_Tac_Toe", "algorithm.Head=Quantile", "algorithm.n-step=2", "model.memory=GRU"]
    typed += ["Self-Play.opponents=Nash", "resources.synchronous=AUTO", "Metrics.Apples=Sum"]
    config = load_config(None, typed + own)
    assert config == load_config(None, clean + own)
    assert (config.env_args, config.stop.metrics) == ({"Size": "Auto"}, {"Apples": 3})
    assert (config.policies["Red-Team"].agents, config.tracking.tags) == (["Red"], {"Who": "Me"})


@pytest.mark.parametrize(
    "keys",
    [
        ["metrics.Stats.apples=sum", "stop.Stats.apples=5"],
        {"metrics": {"Stats.apples": "sum"}, "stop": {"Stats.apples": 5}},
        {"metrics": {"Stats": {"apples": "sum"}}, "stop": {"Stats": {"apples": 5}}},
    ],
)
def test_a_nested_metric_goes_by_its_dotted_name(keys):
    config = load_config(load_config(BASE, keys))
    assert (config.metrics, config.stop.metrics) == ({"Stats.apples": "sum"}, {"Stats.apples": 5})


def test_the_last_of_two_arguments_holds():
    assert load_config(BASE, ["seed=1", "Seed=2"]).seed == 2


def test_json_is_read_with_its_escapes_and_no_key_twice():
    Path("config.json").write_text(
        json.dumps({"env": "tag", "env_args": {"flag": "🏁"}}, indent="\t"), "utf-8-sig"
    )
    assert load_config("config.json").env_args == {"flag": "🏁"}
    Path("config.json").write_text('{"env": "tag", "env": "spread"}')
    with pytest.raises(InputError, match='duplicate key "env"'):
        load_config("config.json")


def test_arguments_and_python_mean_the_same():
    typed = load_config(
        None, ["algorithm.lambda=0.5", "env=tag", "algorithm=PPO", "model.conv=[{kernel: 2}]"]
    )
    written = {
        "algorithm": {"name": "ppo", "lambda_": np.float32(0.5)},
        "model": {"conv": [Convolution(kernel=2)]},
    }
    assert typed == load_config({"env": "tag"}, written)
    assert typed.algorithm.lambda_ == 0.5


def test_overrides_merge_key_by_key_but_stop_is_replaced_whole():
    config = load_config(
        BASE, ["env_args.nested.c=3", "algorithm.gamma=0.9", "stop.episodes=7", "stop.return=-2"]
    )
    assert config.env_args == {"a": 1, "nested": {"b": 2, "c": 3}}
    assert (config.algorithm.atoms, config.algorithm.gamma) == (11, 0.9)
    assert config.stop == Stop(episodes=7, return_=-2)
    assert BASE["env_args"] == {"a": 1, "nested": {"b": 2}}


def test_only_another_algorithm_replaces_the_block():
    assert load_config(BASE, ["algorithm=dqn"]).algorithm == PRESETS["dqn"]
    assert load_config(BASE, ["algorithm=C51"]).algorithm.atoms == 11


def test_an_empty_table_clears():
    assert load_config(BASE, ["env_args={}"]).env_args == {}


def test_without_a_name_the_keys_choose_the_algorithm():
    assert load_config({"env": "tag"}).algorithm.name == "ppo"
    assert load_config({"env": "tag"}, ["algorithm.n_step=3"]).algorithm.name == "dqn"


def test_a_policy_entry_builds_on_the_top_level_blocks():
    policies = {
        "same": {"agents": "a_*", "algorithm": {"atoms": 21}, "model": {"seat": False}},
        "other": {"agents": [0, ("red", 1)], "algorithm": "ppo"},
    }
    config = load_config(BASE, {"policies": policies, "model.hidden": [8]})
    assert (config.algorithm_for("same").atoms, config.algorithm_for("same").gamma) == (21, 0.5)
    assert (config.model_for("same").hidden, config.model_for("same").seat) == ([8], False)
    assert config.algorithm_for("other") == PRESETS["ppo"]
    assert config.policies["other"].agents == ["0", "('red', 1)"]


@pytest.mark.parametrize("text", ["007", "1e3", "a: b #c", "[draft] one", "*", "2024-01-01", "x=y", "true"])
def test_names_and_paths_stay_text(text):
    config = load_config(BASE, [f"output={text}", f"tracking.name={text}"])
    assert config.output == config.tracking.name == text


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("algoritm=ppo", 'algoritm is not a known key. Did you mean "algorithm"?'),
        ("lr=0.1", 'Did you mean "algorithm.lr"?'),
        ("algorithm.gama=1", 'algorithm.gama is not a known key. Did you mean "gamma"?'),
        ("algorithm=pop", 'Did you mean "ppo"?'),
        ("algorithm=ppo algorithm.atoms=3", "algorithm.atoms is not a setting of ppo. These have it: dqn,"),
        (
            "algorithm.gamma=1.5",
            "algorithm.gamma must be a number (at least 0, at most 1) or auto, not 1.5.",
        ),
        ("algorithm.gamma=true", "not true"),
        ("algorithm.lr=.nan", "not nan"),
        ("algorithm.lr=[0.1,-1]", "(at least 0) or auto, not [0.1, -1]"),
        ("algorithm.lr=[]", "empty schedule"),
        ("algorithm.epsilon=[[0.5,1],[0.2,0]]", "shares rise from 0 to 1"),
        ("algorithm.support=[3,3]", "[lowest, highest]"),
        ("model.hidden=[64,0]", "model.hidden must be"),
        ("model.conv=[{chanels:\t3}]", 'model.conv.0.chanels is not a known key. Did you mean "channels"?'),
        ("stop.steps=1.5", "stop.steps must be a whole number"),
        ("stop.step=5", 'stop.step is not a known key. Did you mean "steps"?'),
        ("stop={}", "stop needs steps"),
        ("tracking.url=x", 'tracking.url is not a known key. Did you mean "uri"?'),
        ("tracking.uri=./mlruns", "tracking.uri must be a server or a database"),
        (
            "policies.p.agents=a policies.p.algorithm.clip=1",
            "policies.p.algorithm.clip is not a setting of c51",
        ),
        ("policies.p.agents=a policies.p.fixed=random policies.p.algorithm=ppo", "policies.p is fixed"),
        ("teams=[[a,b],[b]]", "an agent twice"),
        ("resources.runners=1e9", "at most 10,000"),
        ("env=null", "env is missing"),
        ("seed", "Expected key=value"),
    ],
)
def test_a_wrong_value_is_named_in_one_line(assignments, message):
    with pytest.raises(InputError) as refused:
        load_config(BASE, assignments.split(" "))
    assert message in str(refused.value)
    assert "\n" not in str(refused.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"env: tag\nseed: 1\nseed: 2\n", 'bad.yaml, line 3: found duplicate key "seed"'),
        (b"env: tag\nseed: 1\nSeed: 2\n", 'bad.yaml: found duplicate key "seed"'),
        (b"env: tag\nstop: {steps: 1}\nstop.steps: 2\n", 'duplicate key "stop.steps"'),
        (b"env: tag\nalgorithm: ppo\nalgorithm.name: dqn\n", 'duplicate key "algorithm.name"'),
        (b"env: tag\nalgorithm: {lambda: 1, lambda_: 0}\n", 'duplicate key "lambda"'),
        (b"env: [tag\nseed: 1\n", "bad.yaml, line 2"),
        (b"- env\n", "must hold keys and values"),
        (b"", "must hold keys and values"),
        (b"env: caf\xe9\n", "bad.yaml"),
        (b"env: !!python/name:os.getcwd ''\n", "could not determine a constructor"),
        (b"env: tag\nsweep: {seeds: 2}\n", "sparring sweep"),
    ],
)
def test_a_wrong_file_is_named(content, message):
    Path("bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_config("bad.yaml")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("conect-four", 'Did you mean "connect-four"'),
        ("Pong-v5", "env=Pong-v5"),
        ("gone.yaml", "No such file"),
    ],
)
def test_an_unknown_source_is_named(source, message):
    with pytest.raises(InputError, match=message):
        load_config(source)


def test_every_recipe_loads_and_has_a_description():
    assert "connect-four" in recipes()
    for name, description in recipes().items():
        assert load_config(name).env
        assert len(description.split()) > 2
