"""Kill runners, nodes, learners and the driver with SIGKILL, at random moments and while saving.

One run must survive all of it, lose at most one checkpoint interval each time, and log steps that
only rise. A killed driver is started again with the same command, as a resubmitted job would be.
"""

import argparse
import itertools
import random
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ray.cluster_utils import Cluster

from benchmarks.nodes import SPARRING, actors, cluster_of, wait_for
from sparring.platform.runs.metrics import whole_records

VICTIMS = ("runner", "node", "learner", "driver", "learner while saving", "driver while saving")
INTERVAL = 2.0
NODE = {"num_cpus": 2}
RUNNERS = 2


class Trial:
    def __init__(self, cluster: Cluster, folder: Path, interval: float) -> None:
        self.cluster, self.folder, self.interval = cluster, folder, interval
        self.command = [
            *SPARRING,
            "train",
            "env=CartPole-v1",
            "algorithm={name: dqn, replay: 200000, steps_per_update: 32}",
            f"resources={{runners: {RUNNERS}, learners: 1, address: '{cluster.address}'}}",
            f"checkpoint.every_seconds={interval}",
            "evaluation.episodes=0",
            "tracking=false",
            f"output={folder / 'run'}",
        ]
        self.driver = self.submit("stop.steps=1e9")

    def submit(self, stop: str) -> subprocess.Popen:
        with (self.folder / "driver.log").open("a") as log:
            return subprocess.Popen([*self.command, stop], stdout=log, stderr=log, cwd=self.folder)

    def history(self) -> list[dict]:
        file = self.folder / "run" / "metrics.jsonl"
        history = whole_records(file.read_bytes()) if file.exists() else []
        assert all(a["steps"] < b["steps"] for a, b in itertools.pairwise(history)), "steps fell"
        return history

    def wait_until_whole(self, before: list[dict]) -> None:
        """Until there is a new record, made with all runners up."""

        def whole() -> bool:
            time.sleep(0.1)
            latest = self.history()[-1:]
            return bool(latest) and latest[0] not in before and latest[0]["runners"]["up"] == RUNNERS

        wait_for(whole, self.driver)

    def kill(self, victim: str, rng: random.Random) -> float:
        """Returns the seconds of logged training that were lost."""
        role = victim.split()[0]
        target = rng.choice(actors(role)) if role in ("runner", "learner") else self.driver
        if victim.endswith("saving"):
            wait_for(lambda: any((self.folder / "run" / "checkpoints").glob(".unfinished*")), self.driver)
        else:
            time.sleep(rng.uniform(0, self.interval))
        if role == "node":
            node = rng.choice(sorted(self.cluster.worker_nodes, key=lambda node: node.node_id))
            self.cluster.remove_node(node, allow_graceful=False)
        else:
            target.kill()
        before = self.history()
        if role == "node":
            self.cluster.add_node(**NODE)
        if role == "driver":
            self.driver.wait()
            self.driver = self.submit("stop.steps=1e9")
        self.wait_until_whole(before)
        self.wait_until_whole(self.history())  # the first may have been on its way during the kill
        kept = [record for record in self.history() if record in before]
        return before[-1]["seconds"] - (kept[-1]["seconds"] if kept else 0)

    def stop(self) -> None:
        self.driver.terminate()
        assert self.driver.wait(60) == 143, self.driver.returncode

    def finish(self) -> None:
        """The stopped run must also be able to end."""
        steps = self.history()[-1]["steps"] + 1000
        self.driver = self.submit(f"stop.steps={steps}")
        assert self.driver.wait(180) == 0
        assert self.history()[-1]["steps"] >= steps


def survive(
    cluster: Cluster,
    folder: Path,
    victims: Sequence[str],
    seed: int,
    interval: float = INTERVAL,
    finish: bool = True,
) -> list[float]:
    """The seconds of training lost to each kill. Raises if the run is lost."""
    trial, rng, losses = Trial(cluster, folder, interval), random.Random(seed), []
    try:
        trial.wait_until_whole([])
        for number, victim in enumerate(victims, 1):
            losses.append(trial.kill(victim, rng))
            print(f"{number:3} {victim:<22} lost {losses[-1]:.2f} s", flush=True)
        trial.stop()
        if finish:
            trial.finish()
    except Exception:
        print((folder / "driver.log").read_text()[-5000:])
        raise
    finally:
        trial.driver.kill()
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--victims", nargs="+", choices=VICTIMS, default=VICTIMS)
    arguments = parser.parse_args()
    victims = list(itertools.islice(itertools.cycle(arguments.victims), arguments.kills))
    random.Random(arguments.seed).shuffle(victims)
    with tempfile.TemporaryDirectory() as folder, cluster_of(NODE, NODE) as cluster:
        worst = max(survive(cluster, Path(folder), victims, arguments.seed))
    print(f"The run survived {len(victims)} kills and lost at most {worst:.2f} s, saving every {INTERVAL} s.")
    raise SystemExit(0 if worst <= INTERVAL else 1)


if __name__ == "__main__":
    main()
