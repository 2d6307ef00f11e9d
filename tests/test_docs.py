"""The manual's `python` blocks and the `sparring` lines of its `bash` blocks run, page by page."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

from sparring.platform.cli import main
from sparring.policies.algorithms.presets import PRESETS

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
TOUR = ROOT / "docs" / "tour.md"
CUT_SHORT = ["stop.steps=200", "evaluation.episodes=0"]
"""The tour's runs are long enough to learn, which the tests of each method cover."""
IN_FULL = {"README.md", "tracking.md"}
"""On other pages, commands are not tracked and runs draw no pictures. Both take seconds, and have tests."""
START_RAY = {"clusters.md"}


@pytest.mark.processes  # each tracked run starts one
@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.cluster] * (page.name in START_RAY)) for page in PAGES],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.syspath_prepend(tmp_path)
    if page.name not in IN_FULL:
        request.getfixturevalue("no_pictures")
    script = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", script)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(script))
        elif language == "bash":
            for line in code.replace("\\\n", "").splitlines():
                if line.startswith("sparring "):
                    words = shlex.split(line, comments=True)[1:]
                    if page == TOUR and words[0] == "train":
                        words += CUT_SHORT
                    if page.name not in IN_FULL and words[0] in ("train", "solve"):
                        words.append("tracking=false")
                    with pytest.raises(SystemExit) as ended:
                        main(words)
                    assert ended.value.code == 0, line


def test_the_tour_has_a_command_for_every_algorithm():
    assert set(re.findall(r"^sparring train .*algorithm=([\w-]+)", TOUR.read_text(), re.MULTILINE)) == set(
        PRESETS
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
