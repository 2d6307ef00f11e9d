"""Hosts on one Linux machine, each with a network and folders of its own, and no route out."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

import sparring
from benchmarks.nodes import private_environment

HOME = "/tmp/home"
COMPILED = f"{HOME}/compiled"
INSTALLED = [Path(sparring.__file__).parent, Path(sys.prefix), Path(sys.base_prefix)]


def isolate(module: str) -> None:
    """Runs the module again as the first process of new namespaces. All that it makes ends with it."""
    if os.getpid() != 1 or os.environ.get("SPARRING_ISOLATED") != module:
        unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        again = [sys.executable, "-m", module, *sys.argv[1:]]
        os.execvpe("unshare", [*unshare, *again], os.environ | {"SPARRING_ISOLATED": module})
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))  # a first process would ignore it
    shell("mount -t tmpfs none /run; ip link add switch up type bridge")
    Path("/run/hosts").write_text("127.0.0.1 localhost\n")
    shell("mount --bind /run/hosts /etc/hosts; mount --bind /dev/null /etc/resolv.conf")


def shell(script: str) -> None:
    subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL, check=True)


class Host:
    def __init__(self, number: int, delay_ms: float = 0) -> None:
        self.name, self.address = f"node{number}", f"10.0.0.{number + 1}"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "--uts", "--ipc", "sh", "-c", "echo; exec sleep infinity"],
            stdout=subprocess.PIPE,
        )
        self._holder.stdout.readline()
        self._make_folders()
        shell(f"echo {self.address} {self.name} >>/etc/hosts")
        shell(f"ip link add {self.name} up master switch type veth peer name eth0 netns {self._holder.pid}")
        self.shell(
            f"hostname {self.name}; ip link set lo up; ip address add {self.address}/24 dev eth0; "
            "ip link set eth0 up"
        )
        if delay_ms:
            self._lay_slow_link(delay_ms)
        self.variables = self._environment()

    def _environment(self) -> dict[str, str]:
        """A copy of NUMBA_CACHE_DIR, if that is set, spares the host the compiling."""
        if compiled := os.environ.get("NUMBA_CACHE_DIR"):
            shutil.copytree(compiled, self.path(COMPILED))
        return private_environment(Path(sys.executable).parent, self.path(HOME)) | {
            "HOME": HOME,
            "TMPDIR": "/tmp",
            "NUMBA_CACHE_DIR": COMPILED,
            "PYTHONPATH": str(INSTALLED[0].parent),
            # Ray must listen on the host's own address, which only the other hosts can reach.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            # For a busy machine.
            "RAY_raylet_start_wait_time_s": "180",
            "RAY_worker_niceness": "0",
        }

    def _make_folders(self) -> None:
        """The host has its own /tmp, home and /dev/shm. The root and what is installed are read-only."""
        script = ["mount -t tmpfs none /dev/shm", "mount -t tmpfs none /run"]
        for folder in INSTALLED:
            if folder.is_relative_to("/tmp"):
                inside = "/run" / folder.relative_to("/tmp")
                script += [f"mkdir -p '{inside}'", f"mount --bind -o ro '{folder}' '{inside}'"]
            else:
                script += [f"mount --bind -o ro '{folder}' '{folder}'"]
        self.shell(
            "; ".join([*script, "mount --move /run /tmp", f"mkdir {HOME}", "mount -o remount,bind,ro /"])
        )

    def _lay_slow_link(self, delay_ms: float) -> None:
        """A second way to the switch, through wirefilter, which needs no netem in the kernel."""
        name = self.name
        shell(f"""
            ip link add {name}-slow up type bridge
            ip tuntap add {name}-near mode tap; ip link set {name}-near up master {name}-slow
            ip tuntap add {name}-far mode tap; ip link set {name}-far up master switch
            exec >/run/{name}.log 2>&1
            vde_switch --daemon --hub --tap {name}-near --sock /run/{name}
            sleep infinity | wirefilter -v /run/{name}:tap://{name}-far -d {delay_ms} &
        """)

    def command(self, *words: Any, folder: str = HOME) -> list[str]:
        enter = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount", "--uts", "--ipc"]
        return [*enter, "env", f"--chdir={folder}", *map(str, words)]

    def shell(self, script: str) -> None:
        subprocess.run(self.command("sh", "-ec", script, folder="/"), check=True)

    def path(self, inside: str) -> Path:
        """Where this process finds a file of the host's."""
        return Path(f"/proc/{self._holder.pid}/root{inside}")

    def runs(self, process: psutil.Process) -> bool:
        try:
            return os.path.samefile(f"/proc/{process.pid}/ns/net", f"/proc/{self._holder.pid}/ns/net")
        except OSError:  # it has ended
            return False

    def delay(self, on: bool) -> None:
        shell(f"ip link set {self.name} master {f'{self.name}-slow' if on else 'switch'}")

    def round_trip_ms(self, other: Host) -> float:
        ping = self.command("ping", "-q", "-c", "10", "-i", "0.05", "-w", "5", other.address)
        return float(subprocess.check_output(ping, text=True).rpartition("= ")[2].split("/")[1])

    @contextmanager
    def cut_off(self, verdict: str) -> Iterator[None]:
        """`verdict` is what nftables does with each packet to or from another host."""
        self.shell(f"""nft -f - <<END
            table inet cut {{
                chain in {{ type filter hook input priority 0; iifname eth0 {verdict}; }}
                chain out {{
                    type filter hook output priority 0; oifname eth0 ip daddr != {self.address} {verdict};
                }}
            }}\nEND""")
        try:
            yield
        finally:
            self.shell("nft delete table inet cut")
