"""A dependency whose private or alpha API is used admits only the minor version that the tests ran on."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def specifier(lines, name):
    (found,) = (each.specifier for each in map(Requirement, lines) if each.name == name)
    return found


@pytest.mark.parametrize("name", ["numba", "ray", "torch"])
def test_the_declared_range_is_the_tested_one(name):
    declared = specifier(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"], name
    )
    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[:1].isalpha()]
    (pin,) = specifier(pins, name)
    major, minor, *_ = Version(pin.version).release
    assert pin.version in declared
    for untested in (f"{major}.{minor - 1}.9", f"{major}.{minor + 1}.0", f"{major + 1}.0.0"):
        assert untested not in declared
