from pathlib import Path

import numpy as np
import pytest

from sparring.errors import InputError
from sparring.platform.evaluation.intervals import mean_and_margin
from sparring.platform.runs.places import open_storage
from sparring.platform.sweep.session import planned
from sparring.platform.sweep.spec import read_sweep
from sparring.platform.sweep.trials import Measure, location_of, register

GRID = """
algorithm: {name: ppo, clip: 0.1}
seed: 10
sweep:
  seeds: 2
  variants: {plain: null, q: {algorithm: dqn, algorithm.n_step: 3}}
  tasks: {pole: {env: CartPole-v1, stop: {steps: 5}}, arms: {env: bandit}}
"""
SEARCH = """
env: bandit
sweep:
  search:
    samples: 20
    space:
      algorithm.lr: {loguniform: [1e-5, 1e-1]}
      model.hidden: [[8], [4, 4]]
      algorithm.epochs: {grid: [1, 2]}
"""


def sweep_of(text, *overrides):
    Path("sweep.yaml").write_text(text)
    return read_sweep("sweep.yaml", overrides)


def test_a_games_own_algorithm_is_not_taken_for_the_usual_one(caplog):
    game = "env: tests.support.turn_games:Row\n"
    assert planned(sweep_of(game + "sweep: {seeds: 1}"))[0].cells[0].variant == "soft-q-lambda"
    both, _ = planned(sweep_of(game + "sweep: {variants: {own: null, usual: {algorithm: ppo}}}"))
    assert [cell.variant for cell in both.cells] == ["own", "usual"]
    assert "has no effect" not in caplog.text


def test_every_variant_runs_on_every_task():
    sweep = sweep_of(GRID, "algorithm.gamma=0.5")
    configs = {cell.name: cell.config for cell in sweep.cells}
    assert list(configs) == ["pole/plain", "pole/q", "arms/plain", "arms/q"]
    assert (configs["pole/plain"].algorithm.clip, configs["pole/q"].stop.steps) == (0.1, 5)
    assert (configs["arms/q"].env, configs["arms/q"].algorithm.n_step) == ("bandit", 3)
    assert {config.algorithm.gamma for config in configs.values()} == {0.5}
    assert sweep.seeds_of(sweep.cells[0]) == [10, 11]


def test_a_search_draws_the_same_points_again():
    first, again = sweep_of(SEARCH), sweep_of(SEARCH)
    assert first == again
    settings = [cell.config.algorithm for cell in first.cells]
    assert [each.epochs for each in settings] == [1, 2] * 20
    assert 10 < sum(1e-5 <= each.lr < 1e-3 for each in settings) < 30
    assert {tuple(cell.config.model.hidden) for cell in first.cells} == {(8,), (4, 4)}


def test_only_changed_settings_make_another_sweep():
    location = location_of(sweep_of(GRID))
    assert location_of(sweep_of(GRID, "sweep.seeds=9", "tracking=false")) == location
    changed = sweep_of(GRID, "algorithm.gamma=0.5")
    assert location_of(changed) != location
    register(sweep_of(GRID), open_storage(location))
    with pytest.raises(InputError, match="pole/plain with other settings"):
        register(changed, open_storage(location))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sweep.json", "is damaged"),
        ("results.csv", "holds results.csv"),
        ("pole/plain/seed-10", "holds pole"),
    ],
)
def test_a_sweep_takes_over_no_folder_that_it_cannot_show_to_be_its_own(name, cause):
    storage = open_storage("out")
    storage.write(name, b"")
    with pytest.raises(InputError, match=cause):
        register(sweep_of(GRID, "output=out"), storage)
    assert len(storage.names()) == 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sweep.seed=3", 'Did you mean "seeds"'),
        ("sweep.seeds=[1,1]", "none twice"),
        ("sweep.seeds=1e6", "4,000,000 runs"),
        ("sweep.variants.q.gama=1", "In pole, q: gama is not a known key"),
        ("sweep.variants.q.output=elsewhere", "same in the whole sweep"),
        ("sweep.search={space: {algorithm.lr: {uniform: [2, 1]}}}", r"\[lowest, highest\]"),
        ("sweep.search={space: {seed: [1]}, early_stopping: true}", "takes one task"),
    ],
)
def test_a_wrong_sweep_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        sweep_of(GRID, override)


def test_only_learning_agents_count_in_the_return():
    record = {
        "return": {"a": 1.0, "b": 2.0, "fixed": -3.0},
        "evaluation": {"self": {}, "random": {"score": 0.5}},
    }
    assert Measure("return", ("a", "b")).of(record) == 1.5
    assert Measure("score", ("a", "b")).of(record) == 0.5


def test_the_interval_is_students():
    assert mean_and_margin(np.array([1.0, 2.0, 3.0])) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)
