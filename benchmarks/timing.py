"""A timed training through `sparring.train`, and where its time goes."""

import tempfile
import time
from typing import Any, NamedTuple

import sparring

WARM_UP_SECONDS = 1.5


class Timing(NamedTuple):
    steps_per_second: float
    steps_per_update: float
    shares: dict[str, float]


def time_training(config: dict[str, Any], seconds: float, recipe: str | None = None) -> Timing:
    """By the wall clock, once updates have begun and tapes are recorded."""
    marks: list[tuple[float, int, int]] = []

    def mark(record: dict[str, Any]) -> None:
        if record["updates"] and (marks or record["seconds"] > WARM_UP_SECONDS):
            marks.append((time.perf_counter(), record["steps"], record["updates"]))

    with tempfile.TemporaryDirectory() as folder:
        quiet = {
            "evaluation": {"episodes": 0},
            "tracking": False,
            "stop": {"seconds": WARM_UP_SECONDS + seconds},
        }
        run = sparring.train(recipe, **quiet | config, output=f"{folder}/run", on_iteration=mark)
    if len(marks) < 2:  # an iteration can take seconds
        return time_training(config, 2 * seconds + 1, recipe)
    elapsed, steps, updates = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    return Timing(steps / elapsed, steps / max(updates, 1), run.summary["time"])
