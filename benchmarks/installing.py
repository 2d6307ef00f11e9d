"""Install Sparring with no extras into empty environments outside the checkout, and use it there.

    python -m benchmarks.installing

The wheel is built from the working tree, and `git` installs the last commit. Each takes 2 GB of disk.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.nodes import private_environment, ray_head

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ["wheel", "git"]
ACT = """
import sys, numpy, sparring
assert sparring.__file__.startswith(sys.prefix), sparring.__file__
board = {"observation": numpy.zeros((6, 7, 2)), "action_mask": [0, 0, 1, 0, 0, 0, 0]}
assert sparring.load("main").act(board, agent="player_0") == 2
"""


class Installation:
    def __init__(self, folder: Path, source: str) -> None:
        self.folder, self.source = folder, source
        self.programs, self.project = folder / "venv" / "bin", folder / "my project"
        self.project.mkdir(parents=True, exist_ok=True)
        self.environment = private_environment(self.programs, folder)
        self.environment.pop("PYTHONPATH", None)

    def install(self) -> None:
        subprocess.run([sys.executable, "-m", "venv", self.programs.parent], check=True)
        requirement = f"git+{ROOT.as_uri()}"
        if self.source == "wheel":
            self._pip("wheel", "--no-deps", "--wheel-dir", self.folder, ROOT)
            (requirement,) = map(str, self.folder.glob("sparring-*.whl"))
        self._pip("install", "--constraint", ROOT / "constraints.txt", requirement)

    def main_job(self) -> None:
        trained = self._run("sparring", "train", "connect-four", "stop.seconds=3", "output=main", "--json")
        assert json.loads(trained.stdout)["mlflow_run_id"]
        assert "warning" not in trained.stderr.lower(), trained.stderr
        self._run("sparring", "evaluate", "main", "--against", "random")
        self._run("python", "-c", ACT)

    def ray_job(self) -> None:
        (self.project / "harvest.py").write_bytes((ROOT / "examples" / "harvest.py").read_bytes())
        keys = ["env=harvest:Harvest", "resources.runners=1", "stop.steps=2000", "output=job"]
        with ray_head(self.programs, self.project, self.environment) as job:
            submitted = job("submit", "--working-dir", ".", "--", "sparring", "train", *keys)
        assert submitted.returncode == 0, submitted.stdout + submitted.stderr
        self._run("sparring", "evaluate", self.folder / "sparring" / "job")

    def extra(self) -> None:
        """The command in the error is one that helps."""
        check = "sparring", "check", "openspiel/kuhn_poker"
        _, _, advice = self._run(*check, status=2).stderr.partition("Run: pip ")
        self._pip(*shlex.split(advice))
        self._run(*check)

    def _pip(self, *words: str | Path) -> None:
        subprocess.run([self.programs / "python", "-Im", "pip", "--quiet", *words], check=True)

    def _run(self, program: str, *words: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = [self.programs / program, *words]
        done = subprocess.run(command, cwd=self.project, env=self.environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done


PARTS = {
    "install": Installation.install,
    "main-job": Installation.main_job,
    "ray-job": Installation.ray_job,
    "extra": Installation.extra,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--keep", type=Path, help="A folder to install in and leave, for later parts.")
    options = parser.parse_args()
    for source in options.sources:
        with tempfile.TemporaryDirectory() as scratch:
            installation = Installation((options.keep or Path(scratch)).resolve() / source, source)
            for part in options.parts:
                PARTS[part](installation)
                print(f"{source}: {part} works", flush=True)


if __name__ == "__main__":
    main()
