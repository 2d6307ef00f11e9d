"""Whether a run is long enough to repay tracing or compiling its update."""

import math
import os
import shutil
import sys
import sysconfig

from sparring.platform.config import Stop
from sparring.policies.settings import ModelSettings

UPDATES_THAT_REPAY_TRACING, UPDATES_THAT_REPAY_COMPILING = 5_000, 150_000
UPDATES_PER_SECOND = 1000


def choose_compile(stop: Stop, model: ModelSettings, updates: float) -> bool | str:
    """Either saves a few tenths of a millisecond on each update, which only small networks notice."""
    updates = min(updates, (stop.seconds or math.inf) * UPDATES_PER_SECOND)
    if model.conv or model.network or model.memory != "none" or updates < UPDATES_THAT_REPAY_TRACING:
        return False
    may_end_early = stop.return_ is not None or stop.metrics or stop.episodes
    return (updates >= UPDATES_THAT_REPAY_COMPILING and not may_end_early and _has_compiler()) or "trace"


def _has_compiler() -> bool:
    headers = os.path.join(sysconfig.get_path("include"), "Python.h")
    return (
        sys.platform == "linux"
        and os.path.exists(headers)
        and bool(shutil.which(os.environ.get("CXX", "g++")))
    )
