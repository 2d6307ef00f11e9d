"""How a rollout gets to the learners: the driver sees its counts, and passes on references to its rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sparring.platform.config.schema import Resources
from sparring.platform.rollout import Rollout

RUNNERS_FOR_WHOLE_ROLLOUTS = 8
"""With this many runners for each learner, whole rollouts divide a round evenly enough."""


class Sampled(NamedTuple):
    rollout: Rollout
    policies: tuple[str, ...]
    """That have transitions in it."""
    stage: int
    seconds: float
    compile_seconds: float
    idle_seconds: float = 0.0
    """Since the runner's last rollout."""


class Delivery(NamedTuple):
    sampled: Sampled
    pieces: Sequence[Any] = ()
    """For remote learners, its transitions or references to them. The rollout then holds none."""
    runner: int = 0
    version: int = 0
    """The rounds that its weights had learned from."""


def count_pieces(resources: Resources) -> int:
    """Into which a rollout is cut; none for a learner in the driver."""
    is_whole = resources.runners >= RUNNERS_FOR_WHOLE_ROLLOUTS * resources.learners
    return min(resources.learners, 1) if is_whole else resources.learners


def cut(sampled: Sampled, count: int) -> list[Any]:
    """It without its transitions, and then their pieces. A stream stays whole, and always in one piece."""
    whole = sampled.rollout.transitions
    pieces = [
        whole if count == 1 else {name: own.shard(index, count) for name, own in whole.items()}
        for index in range(count)
    ]
    return [sampled._replace(rollout=sampled.rollout._replace(transitions={})), *pieces]


def learner_of(runner: int, piece: int, learners: int) -> int:
    """Always the same one, since its replay joins each rollout to the last."""
    return (max(runner - 1, 0) + piece) % learners
