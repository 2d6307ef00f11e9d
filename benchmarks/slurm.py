"""deploy/slurm.sh on a real Slurm of two nodes: a run that is saved at its time limit, goes on, or fails.

Needs Linux, root, and Debian's iproute2, slurmctld, slurmd and slurm-client. No packet can leave the machine.
"""

import argparse
import json
import re
import subprocess
import time
from pathlib import Path

from benchmarks.namespaces import HOME, Host, isolate
from benchmarks.nodes import wait_for

SCRIPT = Path(__file__).parents[1] / "deploy" / "slurm.sh"
CONFIGURATION = f"""
ClusterName=sparring
SlurmctldHost=node0(10.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
MailProg=/bin/true
MessageTimeout=60
StateSaveLocation={HOME}
SlurmdSpoolDir={HOME}
SlurmctldPidFile={HOME}/slurmctld.pid
SlurmdPidFile={HOME}/slurmd.pid
SlurmctldLogFile={HOME}/slurmctld.log
SlurmdLogFile={HOME}/slurmd.log
NodeName=node[1-2] NodeAddr=10.0.0.[2-3] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""
TRAIN = ["train", "env=CartPole-v1", "tracking=false", "output=run"]


class Slurm:
    def __init__(self) -> None:
        self.controller, self.first, self.second = hosts = [Host(number) for number in range(3)]
        # As on Debian and Ubuntu, the first node's name means a loopback address to itself.
        self.first.shell(f"sed s/{self.first.address}/127.0.1.1/ /etc/hosts >/tmp/hosts")
        self.first.shell("mount --bind /tmp/hosts /etc/hosts")
        self.controller.path(f"{HOME}/slurm.sh").write_text(SCRIPT.read_text())
        for host in hosts:
            host.path(f"{HOME}/slurm.conf").write_text(CONFIGURATION)
            self.run("slurmctld" if host is self.controller else "slurmd", host=host)

    def run(self, *words: str, host: Host | None = None) -> str:
        host = host or self.controller
        variables = host.variables | {"SLURM_CONF": f"{HOME}/slurm.conf"}
        return subprocess.check_output(host.command(*words), env=variables, text=True).strip()

    def submit(self, *words: str) -> str:
        return self.run("sbatch", "--parsable", *words)

    def field(self, job: str, name: str) -> str:
        time.sleep(1)
        return re.search(rf"\b{name}=(\S+)", self.run("scontrol", "show", "job", job))[1]

    def has_ended(self, job: str) -> bool:
        return self.field(job, "JobState") not in ("PENDING", "RUNNING", "COMPLETING")

    def finish(self, job: str) -> int:
        """The job's status, once its log is printed."""
        wait_for(lambda: self.has_ended(job), seconds=900)
        print(self.first.path(f"{HOME}/slurm-{job}.out").read_text(), flush=True)
        return int(self.field(job, "ExitCode").split(":")[0])

    def lines(self) -> list[dict]:
        file = self.first.path(f"{HOME}/run/metrics.jsonl")
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.slurm", description=__doc__).parse_args()
    isolate("benchmarks.slurm")
    slurm = Slurm()
    # The first node keeps a core for the driver, so two runners need the second.
    train = ["slurm.sh", *TRAIN, "resources.runners=2"]
    job = slurm.submit(*train, "stop.seconds=3600")
    wait_for(lambda: slurm.has_ended(job) or slurm.lines(), seconds=900)
    assert slurm.lines(), f"status {slurm.finish(job)}"
    _, minutes, _ = map(int, slurm.field(job, "RunTime").split(":"))
    slurm.run("scontrol", "update", f"JobId={job}", f"TimeLimit={minutes + 3}")
    status, saved = slurm.finish(job), slurm.lines()
    assert slurm.field(job, "JobState") != "TIMEOUT"
    assert saved[-1]["runners"]["up"] == 2
    print(f"near its time limit: status {status} at {saved[-1]['steps']} steps", flush=True)

    assert slurm.finish(slurm.submit(*train, f"stop.steps={saved[-1]['steps'] + 5000}")) == 0
    assert slurm.lines()[: len(saved)] == saved
    print(f"submitted again: went on to {slurm.lines()[-1]['steps']} steps", flush=True)

    assert slurm.finish(slurm.submit("--nodes=1", *train, "output=other")) == 2
    print("on one node, where it does not fit: refused with status 2")


if __name__ == "__main__":
    main()
