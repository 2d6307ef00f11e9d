from mlflow.utils.validation import _validate_metric_name, _validate_param

from sparring.platform.config import Tracking, config_data, load_config
from sparring.platform.tracking import store_uri
from sparring.platform.tracking.names import curves, parameters, safe

ODD_IDS = ["a/b", "a_b", "a?b", "('red', 1)", "é", "è", "", "..", "/x", "玩家", "a" * 300, "a" * 301, "0"]


def test_odd_ids_get_valid_and_distinct_names():
    names = [f"return/{safe(agent)}" for agent in ODD_IDS]
    for name in names:
        _validate_metric_name(name)
    assert len(set(names)) == len(ODD_IDS)


def test_a_record_becomes_grouped_curves():
    record = {
        "seconds": 2.0,
        "return": {"a": 1.0, "b": 3.0, "late": None},
        "reward_per_step": {"a": 0.1},
        "metrics": {"battery": 0.5, "unseen": None},
        "learning": {"only": {"loss": 0.25}},
        "evaluation": {"mcts:100": {"score": 0.75}, "self": {"return": {"a": 4.0}}},
    }
    assert curves(record) == {
        "return/a": 1,
        "return/b": 3,
        "return/mean": 2,
        "episode/battery": 0.5,
        "learning/loss": 0.25,
        "evaluation/score/mcts-100": 0.75,
        "evaluation/return/a": 4,
        "progress/seconds": 2,
    }


def test_many_agents_do_not_get_a_curve_each():
    returns = {f"agent_{i}": i for i in range(101)}
    record = {"seconds": 1, "return": returns, "learning": {name: {"loss": i} for name, i in returns.items()}}
    expected = {"return/lowest": 0, "return/mean": 50, "return/highest": 100, "learning/loss": 50}
    assert curves(record) == expected | {"progress/seconds": 1}


def test_any_config_makes_valid_parameters():
    config = load_config({"env": "tag", "env_args": {"map": "#" * 10_000, "a?": 1}, "model.hidden": [8, 8]})
    logged = parameters(config_data(config))
    for name, text in logged.items():
        assert _validate_param(name, text).value == text
    assert (logged["env"], logged["model.hidden"], logged["model.seat"]) == ("tag", "[8, 8]", "true")


def test_the_store_is_the_configs_then_the_environments_then_a_file(monkeypatch, tmp_path):
    assert store_uri() == f"sqlite:///{tmp_path}/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ann:secret@127.0.0.1:1")
    assert store_uri() == store_uri(Tracking(uri="http://127.0.0.1:1")) == "http://ann:secret@127.0.0.1:1"
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    monkeypatch.setenv("HOME", "/home/ann")
    assert store_uri(Tracking(uri="sqlite:///my.db")) == "sqlite:////home/ann/sparring/my.db"
