"""BenchMARL's IPPO on VMAS's simple_spread. It pins old packages, so it runs in a venv of its own."""

import json
import os
import subprocess
from dataclasses import asdict
from pathlib import Path

from benchmarks.speed.work import BENCHMARL, PPOWork


def training(work: PPOWork, seconds: float, *, copies: int) -> float:
    script = Path(__file__).with_name("benchmarl_run.py")
    job = json.dumps(asdict(work) | {"seconds": seconds, "copies": copies})
    printed = subprocess.check_output([os.environ[BENCHMARL], "-P", script, job], stderr=subprocess.DEVNULL)
    return float(printed.split()[-1])
