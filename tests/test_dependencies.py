"""The declared versions of the dependencies are those that the tests ran on."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}
PINS = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)


def test_a_lower_bound_is_the_tested_minor_version():
    for name in (name for name, declared in DECLARED.items() if declared):
        lowest = min(Version(each.version.removesuffix(".*")) for each in DECLARED[name])
        tested = Version(PINS[name])
        assert tested in DECLARED[name]
        assert (lowest.major, lowest.minor) == (tested.major, tested.minor), name


@pytest.mark.parametrize("name", ["numba", "ray", "torch"])
def test_no_newer_minor_version_is_admitted_where_private_or_alpha_api_is_used(name):
    tested = Version(PINS[name])
    for untested in (f"{tested.major}.{tested.minor + 1}.0", f"{tested.major + 1}.0.0"):
        assert untested not in DECLARED[name]
