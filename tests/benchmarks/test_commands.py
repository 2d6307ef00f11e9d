"""The benchmarks are run by hand, so a renaming in the package would break them unnoticed."""

import importlib
import pkgutil
import sys

import pytest

import benchmarks
from benchmarks import learning
from benchmarks.speed.rows import ROWS
from sparring.imports import import_object
from sparring.platform.config import load_config

# That one runs in a Python of its own, which has BenchMARL.
MODULES = [
    each.name
    for each in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")
    if each.name != "benchmarks.speed.benchmarl_run"
]


@pytest.mark.parametrize("name", MODULES)
def test_a_module_imports_and_a_command_has_help(name, monkeypatch, capsys):
    if main := getattr(importlib.import_module(name), "main", None):
        monkeypatch.setattr(sys, "argv", [name, "--help"])
        with pytest.raises(SystemExit, match="0"):
            main()
        assert capsys.readouterr().out.startswith("usage:")


def test_each_contender_for_speed_exists():
    for contender in (each for row in ROWS.values() for each in row.contenders):
        assert callable(import_object(f"benchmarks.speed.{contender.function}"))


def test_each_check_of_learning_has_a_valid_config_and_a_referee():
    for check in learning.CHECKS.values():
        load_config(check.recipe, check.config)
        assert check.referee is None or check.referee in learning.REFEREES


def test_a_check_of_learning_gives_the_figures_that_its_bars_name(no_pictures):
    check = learning.CHECKS["ucb-bandit"]
    figures = learning.train_and_judge(check, {"stop": {"steps": 100}})
    assert {bar.figure for bar in check.bars} <= figures.keys()
