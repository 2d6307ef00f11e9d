import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import sparring
from sparring import caches

VARIABLES = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "RAY_AUTH_TOKEN")


@pytest.fixture
def no_home(tmp_path, monkeypatch):
    """A file in the folder's place stops root, too. Returns the cache folder that is then usual."""
    (tmp_path / "home").touch()
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k not in VARIABLES})
    os.environ.update(HOME=str(tmp_path / "home"), TMPDIR=str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"sparring-cache-{os.geteuid()}"


def test_compiled_code_runs_where_neither_the_install_nor_the_home_folder_can_be_written(tmp_path, no_home):
    install = tmp_path / "sparring"
    shutil.copytree(Path(sparring.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [install, *filter(Path.is_dir, install.rglob("*"))]:
        (folder / "__pycache__").touch()
    code = (
        "import numba, numpy; from sparring.envs.spaces import ObservationLayout, Space;"
        "print(ObservationLayout(Space.discrete(2)).fault_in(numpy.float32([[1]])))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.stdout, done.stderr) == ("None\n", "")
    assert list(no_home.rglob("*.nbi"))


@pytest.mark.parametrize("planted", ["open to all", "link"])
def test_a_cache_folder_that_others_could_write_is_not_used(tmp_path, no_home, planted):
    if planted == "link":
        no_home.symlink_to(tmp_path)
    else:
        no_home.mkdir()
        no_home.chmod(0o777)
    caches.use_writable_caches()
    used = Path(os.environ["MPLCONFIGDIR"]).parent
    assert used != no_home
    assert used.stat().st_mode & 0o777 == 0o700


def test_a_private_ray_gets_its_token_without_a_file(no_home):
    caches.provide_ray_token()
    assert len(os.environ["RAY_AUTH_TOKEN"]) == 64


def test_nothing_changes_where_the_home_folder_can_be_written(tmp_path, no_home):
    os.environ["HOME"] = str(tmp_path)
    caches.use_writable_caches()
    caches.provide_ray_token()
    assert not os.environ.keys() & set(VARIABLES)
