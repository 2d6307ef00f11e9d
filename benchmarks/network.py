"""Ray jobs on three nodes that share no folder: their speed with a delay, and what a partition does to them.

Needs Linux, root, and Debian's iproute2, iputils-ping, nftables, vde-switch and vde-wirefilter. No packet can
leave the machine.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil

from benchmarks.namespaces import HOME, Host, isolate
from benchmarks.nodes import TITLES, actors, wait_for

CLUSTER_FILE = Path(__file__).parents[1] / "cluster.yaml"
RUNNERS = 4
CPUS = (0, 3, 3)
"""Of the head and the workers. Neither worker has room for all the runners."""
BAR = 0.8
REST_SECONDS = 15
"""After a partition, for TCP and gRPC to try again."""
VERDICTS = {"drop": "drop", "reset": "meta l4proto tcp reject with tcp reset"}
PROJECT, JOBS = f"{HOME}/project", "http://127.0.0.1:8265"
ENVIRONMENT = """
import time
import gymnasium
import numpy

class Waiting(gymnasium.ObservationWrapper):
    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.observation_space = gymnasium.spaces.Box(-numpy.inf, numpy.inf, ({width},))

    def observation(self, observation):
        return numpy.resize(observation, {width})

    def step(self, action):
        time.sleep({seconds})
        return super().step(action)
"""


class Cluster:
    def __init__(self, delay_ms: float, settings: dict[str, str]) -> None:
        self.hosts = [Host(number, delay_ms) for number in range(len(CPUS))]
        self.head = self.hosts[0]
        self.head.path(PROJECT).mkdir()
        self.variables = self.head.variables | settings
        self.variables |= {"RAY_AUTH_TOKEN": os.urandom(32).hex(), "RAY_API_SERVER_ADDRESS": JOBS}

    def ray(self, *words: str, host: Host | None = None, **options: Any) -> subprocess.Popen:
        command = host.command("ray", *words) if host else self.head.command("ray", *words, folder=PROJECT)
        return subprocess.Popen(command, env=self.variables, **{"stdout": subprocess.DEVNULL} | options)

    def start(self, host: Host) -> None:
        role = "--head" if host is self.head else f"--address={self.head.address}:6379"
        options = [f"--node-ip-address={host.address}", f"--num-cpus={CPUS[self.hosts.index(host)]}"]
        if self.ray("start", role, *options, "--object-store-memory=500000000", host=host).wait():
            raise RuntimeError(f"Ray did not start on {host.name}.")

    def is_up(self, host: Host) -> bool:
        """A raylet exits when it hears that the head has declared it dead."""
        return any(
            each.info["name"] == "raylet" and host.runs(each) for each in psutil.process_iter(["name"])
        )

    def delay(self, on: bool) -> None:
        for host in self.hosts:
            host.delay(on)


class Job:
    def __init__(self, cluster: Cluster, name: str, *words: str) -> None:
        """Its run folder is `name` in the head's home, and its log goes to stderr."""
        self.cluster, self.name, self.folder = cluster, name, cluster.head.path(f"{HOME}/{name}")
        submit = ["job", "submit", f"--submission-id={name}", "--working-dir=.", "--"]
        self.process = cluster.ray(*submit, "sparring", *words, f"output={HOME}/{name}", stdout=sys.stderr)

    def close(self) -> None:
        self.cluster.ray("job", "stop", self.name).wait()
        self.process.wait()

    def last_line(self) -> dict[str, Any]:
        file = self.folder / "metrics.jsonl"
        whole_lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return json.loads(whole_lines[-1]) if whole_lines else {"steps": 0, "updates": 0}

    def next_line(self) -> dict[str, Any]:
        """The next line with more steps and updates than the one before. A restart takes lines back."""
        lines = [self.last_line()]

        def moved_on() -> bool:
            time.sleep(0.05)
            lines.append(self.last_line())
            return all(lines[-1][key] > lines[-2][key] for key in ("steps", "updates"))

        wait_for(moved_on, self.process, seconds=600)
        return lines[-1]

    def speed(self, seconds: float) -> float:
        """Steps a second by this process's clock."""
        first, began = self.next_line(), time.monotonic()
        time.sleep(seconds)
        return (self.next_line()["steps"] - first["steps"]) / (time.monotonic() - began)


def keeps_its_speed(job: Job, seconds: float) -> bool:
    """Ends with the delay on. Each speed is measured twice, in turns, since the machine's load may drift."""
    speeds, hosts = {False: 0.0, True: 0.0}, job.cluster.hosts
    for delayed in (False, True, False, True):
        job.cluster.delay(delayed)
        speed = job.speed(seconds)
        speeds[delayed] += speed
        print(f"  round trip {hosts[0].round_trip_ms(hosts[1]):.1f} ms: {speed:.0f} steps/s", flush=True)
    share = speeds[True] / speeds[False]
    print(f"  with the delay: {share:.0%} of the speed (bar {BAR:.0%})", flush=True)
    return share >= BAR


def survives(job: Job, host: Host, verdict: str, partition: float, seconds: float) -> bool:
    """Whether the run goes on and regains its speed. A lost node returns, as with autoscaling."""
    speed = job.speed(seconds)
    held = ", ".join(f"{role}s {sum(map(host.runs, actors(role)))}" for role in TITLES)
    print(f"  {host.name} ({held}) is cut off for {partition:g} s", flush=True)
    before = job.last_line()["steps"]
    with host.cut_off(VERDICTS[verdict]):
        time.sleep(partition)
        meanwhile = job.last_line()["steps"] - before
    healed = time.monotonic()
    job.next_line()
    print(f"    {meanwhile} steps meanwhile; a new line {time.monotonic() - healed:.0f} s after", flush=True)
    time.sleep(REST_SECONDS)
    if not job.cluster.is_up(host):
        print(
            f"    Ray gave the node up; without it, {job.speed(seconds) / speed:.0%} of the speed", flush=True
        )
        job.cluster.start(host)
    wait_for(lambda: job.next_line()["runners"]["up"] == RUNNERS, job.process)
    job.next_line()
    share = job.speed(seconds) / speed
    print(f"    then {share:.0%} of the speed; runners {job.last_line()['runners']}", flush=True)
    return share >= BAR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", help="more settings for the runs")
    parser.add_argument("--algorithms", nargs="+", default=["ppo", "dqn"])
    parser.add_argument("--learners", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--step", type=float, default=5, help="ms that a step of the environment waits")
    # Ray sends less than 100 kB inside its messages, and more from one node's object store to another's.
    parser.add_argument("--width", type=int, default=512, help="floats in an observation")
    parser.add_argument("--delay", type=float, default=5, help="ms, each way, on each node's link")
    parser.add_argument("--partition", type=float, default=20, help="seconds")
    parser.add_argument("--cut", type=int, nargs="*", default=[1, 2], help="nodes, in turn; 0 is the head")
    parser.add_argument("--packets", choices=VERDICTS, default="drop", help="their fate in a partition")
    parser.add_argument("--seconds", type=float, default=15, help="for each measurement of speed")
    parser.add_argument("--tuned", action="store_true", help="give Ray cluster.yaml's settings, not its own")
    options = parser.parse_args()
    isolate("benchmarks.network")

    settings = re.findall(r"--env (RAY_\w+)=(\w+)", CLUSTER_FILE.read_text()) if options.tuned else []
    cluster = Cluster(options.delay, dict(settings))
    environment = ENVIRONMENT.format(seconds=options.step / 1000, width=options.width)
    cluster.head.path(f"{PROJECT}/waiting.py").write_text(environment)
    for host in cluster.hosts:
        cluster.start(host)
    met = []
    for algorithm, learners in itertools.product(options.algorithms, options.learners):
        keys = [f"algorithm={algorithm}", f"resources.runners={RUNNERS}", f"resources.learners={learners}"]
        print(*keys, flush=True)
        train = ["train", "env=waiting:Waiting", "stop.seconds=3600", *keys, *options.keys]
        with closing(Job(cluster, f"{algorithm}-{learners}", *train)) as job:
            job.speed(options.seconds)  # the nodes compile, and rollouts from the start are used up
            met.append(keeps_its_speed(job, options.seconds))
            for host in (cluster.hosts[number] for number in options.cut):
                met.append(survives(job, host, options.packets, options.partition, options.seconds))
    print("met" if all(met) else "MISSED")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
