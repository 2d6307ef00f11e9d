import pytest
from mlflow.utils.validation import _validate_metric_name, _validate_param

from sparring.platform.config import Tracking, config_data, load_config
from sparring.platform.config.naming import named_opponents
from sparring.platform.sweep.trials import Measure
from sparring.platform.tracking import store_uri
from sparring.platform.tracking.names import curves, parameters, safe, user_tags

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


@pytest.mark.parametrize("name", ["mean", "lowest", "highest"])
def test_an_agent_keeps_its_curve_whatever_its_name(name):
    def returns(values):
        record = {"seconds": 1, "return": values, "evaluation": {"self": {"return": values}}}
        return {key: value for key, value in curves(record).items() if "return/" in key}

    both = returns({name: 1.0, "b": 5.0})
    assert (both["return/mean"], sorted(both.values())) == (3, [1, 1, 3, 3, 5, 5])
    own = {key: 1 for key, value in both.items() if value == 1}
    assert own.items() <= returns({name: 1.0}).items()  # before the other agent has ended an episode


def test_metrics_opponents_parameters_and_tags_replace_nothing():
    scores = {"mcts:1": {"score": 0.25}, "mcts-1": {"score": 0.5}}
    points = curves({"seconds": 1, "episode_length": 9, "metrics": {"length": 2}, "evaluation": scores})
    assert (points["episode/length"], sorted(points.values())) == (9, [0.25, 0.5, 1, 2, 9])
    assert sorted(parameters({"env_args": {"a.b": 1, "a": {"b": 2}}}).values()) == ["1", "2"]
    tags = user_tags({"sparring.id": "a", "resumed.seed": "b", "resumed.by": "c"}, {"seed": 0})
    assert (len(tags), tags.keys() & {"sparring.id", "resumed.seed", "resumed.by"}) == (3, {"resumed.by"})


def test_a_sweep_compares_by_the_users_metric_whatever_its_name():
    def measured(name, **keys):
        config = load_config({"env": "tag", "metrics": {"score": "last", "return": "sum"}}, keys)
        record = {
            "return": {"a": 1},
            "metrics": {"score": 2, "return": 3},
            "evaluation": {"random": {"score": 0.5}},
        }
        return Measure.choose(name, config, ("a",)).of(record)

    assert [measured(name) for name in ("auto", "score", "metrics.return")] == [1, 2, 3]
    assert [measured(name, evaluation={"against": "random"}) for name in ("auto", "metrics.score")] == [
        0.5,
        2,
    ]


def test_opponents_have_names_of_their_own_without_credentials():
    def random():
        pass

    opponents = [lambda: 0, lambda: 1, "self", "self-2", random, "random", "s3://ann:hunter2@bucket/run"]
    names = ["self", "<lambda>", "<lambda>-2", "self-3", "self-2", "own-random", "random", "s3://bucket/run"]
    assert named_opponents(opponents) == dict(zip(names, [None, *opponents], strict=True))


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
