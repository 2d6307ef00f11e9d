"""The work that every contender must do, in no library's own terms."""

import time
from collections.abc import Callable
from dataclasses import dataclass

BENCHMARL = "BENCHMARL_PYTHON"
"""The environment variable that names the Python of its venv."""


@dataclass(frozen=True)
class PPOWork:
    """One policy for all agents, with separate tanh networks for actor and critic."""

    env: str
    decisions_per_step: int = 1
    batch: int = 2048
    minibatch: int = 512
    epochs: int = 4
    hidden: tuple[int, ...] = (64, 64)

    @property
    def steps_per_update(self) -> float:
        return self.minibatch / self.epochs / self.decisions_per_step


@dataclass(frozen=True)
class DQNWork:
    """One-step targets from uniform replay, with a ReLU network. One atom means a scalar head."""

    env: str
    atoms: int = 1
    support: tuple[float, float] = (0.0, 100.0)
    steps_per_update: int = 16
    minibatch: int = 128
    replay: int = 100_000
    warmup: int = 1000
    hidden: tuple[int, ...] = (128, 128)


@dataclass(frozen=True)
class SACWork:
    """Twin critics, an actor and a learned temperature, from uniform replay, with ReLU networks."""

    env: str
    steps_per_update: int = 4
    minibatch: int = 256
    replay: int = 100_000
    warmup: int = 300
    hidden: tuple[int, ...] = (64, 64)


Work = PPOWork | DQNWork | SACWork


def steps_per_second(advance: Callable[[], int], seconds: float) -> float:
    """`advance` does some work and returns its steps. Its first two calls count as start-up."""
    advance()
    advance()
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        steps += advance()
    return steps / elapsed
