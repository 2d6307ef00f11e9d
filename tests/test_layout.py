"""The tests mirror the package, and import nothing from each other."""

import re
from pathlib import Path

TESTS = Path(__file__).parent


def test_each_folder_of_tests_has_its_counterpart_in_the_package():
    folders = {file.parent.relative_to(TESTS) for file in TESTS.rglob("test_*.py")}
    package = TESTS.parent / "sparring"
    alone = {f for f in folders if not ((package / f).is_dir() or (package / f"{f}.py").is_file())}
    assert {folder.parts[0] for folder in alone} <= {"benchmarks", "examples", "saved_runs"}


def test_nothing_is_imported_from_a_test_module_or_a_conftest():
    imports = re.compile(r"^\s*(?:from|import) tests\b.*\b(?:test_\w+|conftest)\b", re.MULTILINE)
    assert [line for file in TESTS.rglob("*.py") for line in imports.findall(file.read_text())] == []
