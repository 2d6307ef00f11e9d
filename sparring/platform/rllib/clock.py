"""A run's wall clock, and where its time goes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sparring.platform.rllib.delivery import Sampled

WORK = ("environment", "inference", "learning")


class RunClock:
    def __init__(self, now: Callable[[], float], overlaps: bool) -> None:
        """`now` stands still while code is compiled. `overlaps`: runners sample while learners learn."""
        self._now, self._overlaps = now, overlaps
        self._began: float | None = None
        self._earlier = 0.0
        self.spent = dict.fromkeys((*WORK, "evaluation"), 0.0)
        """Seconds of the average runner, of the first learner, and in which evaluation held training up."""

    def start(self) -> None:
        if self._began is None:
            self._began = self._now()

    @property
    def seconds(self) -> float:
        return self._earlier + (0.0 if self._began is None else max(self._now() - self._began, 0.0))

    def add_rollout(self, sampled: Sampled, runners: int) -> None:
        """Its time in the environment may include some of the compiling, so that is taken as a share."""
        share = sampled.rollout.environment_seconds / (sampled.seconds + sampled.compile_seconds)
        self.spent["environment"] += share * sampled.seconds / runners
        self.spent["inference"] += (1 - share) * sampled.seconds / runners

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        began = self.seconds
        try:
            yield
        finally:
            self.spent["evaluation"] += max(self.seconds - began, 0.0)

    def report(self, steps: int) -> dict[str, Any]:
        seconds = self.seconds
        return {
            "steps_per_second": steps / seconds if seconds else 0.0,
            "time": shares(self.spent, seconds, self._overlaps),
        }

    def state(self) -> dict[str, float]:
        return {"seconds": self.seconds, **self.spent}

    def load_state(self, state: dict[str, float]) -> None:
        self._earlier, self._began = state["seconds"], None
        self.spent = {name: state.get(name, 0.0) for name in self.spent}


def shares(spent: dict[str, float], seconds: float, overlaps: bool) -> dict[str, float]:
    """They add up to 1. Where sampling and learning overlap, the longer of the two covers the clock, and
    that time is divided in proportion to the work. So the largest share is always what limits the run.
    """
    sampling, learning = spent["environment"] + spent["inference"], spent["learning"]
    seconds = max(seconds, spent["evaluation"], 1e-9)
    evaluation = spent["evaluation"] / seconds
    busy = min((max(sampling, learning) if overlaps else sampling + learning) / seconds, 1 - evaluation)
    work = {name: busy * spent[name] / (sampling + learning or 1) for name in WORK}
    return {**work, "evaluation": evaluation, "waiting": max(1 - evaluation - busy, 0.0)}
