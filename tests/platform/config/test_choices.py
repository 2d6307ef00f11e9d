"""A saved config repeats its run. With other settings, what Sparring chose is chosen again."""

import os
import shutil
from pathlib import Path

import gymnasium
import pytest
import yaml

import sparring
from sparring.platform.config import config_data, dump_config, load_config, user_keys
from sparring.platform.config.restoring import read_saved_config
from sparring.platform.planning.planner import make_plan
from tests.support.toys import Cue, small

FORMAT_1 = Path(__file__).parents[2] / "saved_runs" / "format-1"
GIVEN = {"env": "tic-tac-toe", "algorithm": {"name": "soft-q", "gamma": 0.99}, "stop": {"steps": 2000}}
SAVED = Path("config.yaml")


def planned(source, overrides=()):
    return make_plan(load_config(source, overrides)).config


def save(source, overrides=()):
    SAVED.write_text(dump_config(config := planned(source, overrides)))
    return config


def edit(old, new, file=SAVED):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    "overrides", [[], ["seed=1", "output=there", "tracking=false", "evaluation.episodes=5"]]
)
def test_choices_stand_while_nothing_that_they_depend_on_changes(overrides):
    complete = save(GIVEN)
    assert load_config(SAVED, overrides) == load_config(complete, overrides)
    assert yaml.safe_load(dump_config(planned(SAVED))) == yaml.safe_load(SAVED.read_text())
    SAVED.write_text(yaml.safe_dump(yaml.safe_load(SAVED.read_text())))  # in another order, without comments
    assert load_config(SAVED, overrides) == load_config(complete, overrides)


@pytest.mark.parametrize(
    "change",
    [
        "env=gridworld",
        "env_args.a=1",
        "algorithm=ppo",
        "algorithm.lambda=0.5",
        "model.network=mine:Network",
        "stop.steps=1e6",
        "resources.runners=2",
        "curiosity=1",
    ],
)
def test_with_other_settings_it_is_what_the_user_gave(change):
    save(GIVEN)
    assert load_config(SAVED, [change]) == load_config(GIVEN, [change])


def test_an_edited_value_is_the_users_and_the_rest_is_chosen_again():
    save(GIVEN)
    edit("compile: true", "compile: false")
    edit("env: tic-tac-toe", "env: gridworld")
    assert load_config(SAVED) == load_config(GIVEN, ["env=gridworld", "algorithm.compile=false"])


def test_an_override_that_equals_the_choice_is_the_users():
    hidden = save(GIVEN).model.hidden
    assert load_config(SAVED, {"env": "gridworld", "model.hidden": hidden}).model.hidden == hidden


@pytest.mark.parametrize("name", ["c51", "mappo"])
def test_an_edited_name_takes_only_the_users_keys_along(name):
    save(GIVEN)
    edit("name: soft-q", f"name: {name}")
    assert load_config(SAVED) == load_config(GIVEN, [f"algorithm={name}", "algorithm.gamma=0.99"])


def test_a_variable_that_has_changed_is_another_setting():
    os.environ["GAME"] = "tic-tac-toe"
    complete = save(GIVEN, ["env=${env:GAME}"])
    assert load_config(SAVED) == complete
    os.environ["GAME"] = "gridworld"
    assert load_config(SAVED) == load_config(GIVEN, ["env=gridworld"])


def test_metrics_that_an_environment_declared_do_not_follow_to_another():
    given = {"env": "bandit", "metrics": {"mine": "max"}}
    assert save(given).metrics == {"regret": "sum", "mine": "max"}
    edit("mine: max", "mine: max, added: min")
    assert load_config(SAVED, ["env=tag"]).metrics == {"mine": "max", "added": "min"}


def test_a_table_of_policies_that_planning_wrote_is_undone():
    given = {"env": "tag", "stop": {"steps": 100_000}}
    complete = save(given)
    name = next(iter(complete.entries))
    assert load_config(SAVED) == complete
    assert load_config(SAVED, ["env=spread"]) == load_config(given, ["env=spread"])
    for source in (SAVED, read_saved_config(SAVED)):
        assert planned(source, ["algorithm.lr=0.5"]).algorithm_for(name).lr == 0.5
        assert planned(source, [f"policies.{name}.algorithm.lr=0.25"]).algorithm_for(name).lr == 0.25


def test_the_users_keys_are_known_wherever_the_config_goes():
    keys = {"env", "algorithm.name", "algorithm.gamma", "stop.steps"}
    complete = save(GIVEN, ["model.precision=auto"])
    assert user_keys(complete) == user_keys(complete.model_copy()) == user_keys(load_config(SAVED)) == keys
    assert user_keys(load_config(read_saved_config(SAVED), ["model.seat=true"])) == keys | {"model.seat"}
    edit("n_step: 1", "n_step: 3")
    assert user_keys(load_config(SAVED)) == keys | {"algorithm.n_step"}


def test_a_run_of_format_1_is_chosen_for_again_by_its_given_config():
    run = Path(shutil.copytree(FORMAT_1 / "policy-gradient" / "run", "run"))
    assert load_config(run / "config.yaml") == read_saved_config(run / "config.yaml")
    assert load_config(run / "config.yaml").evaluation.max_steps == "auto"
    assert user_keys(read_saved_config(run / "config.yaml")) == set()
    edit("epochs: 4", "epochs: 3", run / "config.yaml")
    expected = load_config(run / "given.yaml", ["env=tag", "algorithm.epochs=3", "output=null"])
    assert load_config(run / "config.yaml", ["env=tag"]) == expected


def test_a_run_of_format_1_goes_on_under_the_script_that_started_it():
    keys = small(steps=64, env=tupled, env_args={"goal": (2, 1), "url": "http://a:hunter2@b"}, output="run")
    sparring.train(**keys)
    for file in map(Path, ("run/config.yaml", "run/given.yaml")):
        table = config_data(read_saved_config(file)) | {"env_args": {"goal": [2, 1], "url": "http://b"}}
        file.write_text(yaml.safe_dump(table))
    assert sparring.train(**keys | {"stop": {"steps": 128}}).summary["steps"] == 128
    assert read_saved_config(Path("run/config.yaml")).env_args["goal"] == (2, 1)


def tupled(goal, url):
    assert (goal, url) == ((2, 1), "http://a:hunter2@b")
    return Cue()


class Dial(Cue):
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def step(self, action):
        return super().step(int(action[0] > 0))


def test_resuming_keeps_the_choices_but_for_those_that_would_defeat_a_change():
    algorithm = {"name": "sac", "compile": False, "minibatch": 8}
    sparring.train(**small(steps=64, env=Dial, output="run") | {"algorithm": algorithm, "resources": {}})
    first = read_saved_config(Path("run/config.yaml")).algorithm
    sparring.resume("run", stop={"steps": 128})
    assert read_saved_config(Path("run/config.yaml")).algorithm == first
    assert load_config("run/config.yaml").algorithm == first
    assert first.target_entropy is not None

    sparring.resume("run", stop={"steps": 192}, algorithm={"batch": 1})
    last = read_saved_config(Path("run/config.yaml"))
    assert (last.resources.envs_per_runner, last.algorithm.warmup) == (1, first.warmup)
    with pytest.raises(sparring.InputError, match="Learning the temperature cannot change"):
        sparring.resume("run", algorithm={"temperature": 0.5})
