"""A timed training through `sparring.train`, and where its time goes."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple
from unittest.mock import patch

import sparring

WARM_UP_SECONDS = 1.5


class Timing(NamedTuple):
    steps_per_second: float
    steps_per_update: float
    shares: dict[str, float]


def time_training(
    config: dict[str, Any], seconds: float, recipe: str | None = None, splits: bool = False
) -> Timing:
    """By the wall clock, once updates have begun and tapes are recorded. Splitting costs a little time."""
    spent: Counter[str] = Counter()
    marks: list[tuple[float, int, int, Counter[str]]] = []

    def mark(record: dict[str, Any]) -> None:
        if record["updates"] and (marks or record["seconds"] > WARM_UP_SECONDS):
            marks.append((time.perf_counter(), record["steps"], record["updates"], spent.copy()))

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if splits:
            _split_time(stack, spent)
        quiet = {
            "evaluation": {"episodes": 0},
            "tracking": False,
            "stop": {"seconds": WARM_UP_SECONDS + seconds},
        }
        sparring.train(recipe, **quiet | config, output=f"{folder}/run", on_iteration=mark)
    if len(marks) < 2:  # an iteration can take seconds
        return time_training(config, 2 * seconds + 1, recipe, splits)
    elapsed, steps, updates, parts = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    shares = {name: part / elapsed for name, part in parts.items()}
    return Timing(steps / elapsed, steps / max(updates, 1), shares | {"rest": 1 - sum(shares.values())})


def _split_time(stack: ExitStack, spent: Counter[str]) -> None:
    from sparring.platform.rllib.learner_group import SparringLearnerGroup
    from sparring.platform.rollout.players import NetworkPlayer
    from sparring.platform.rollout.sampler import Sampler

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            began = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - began
            return result

        return call

    def reset(sampler: Sampler, original: Callable[[Sampler], None] = Sampler.reset) -> None:
        sampler.env.step = timed("environment", sampler.env.step)
        original(sampler)

    stack.enter_context(patch.object(Sampler, "reset", reset))
    stack.enter_context(patch.object(NetworkPlayer, "choose", timed("inference", NetworkPlayer.choose)))
    stack.enter_context(
        patch.object(SparringLearnerGroup, "update", timed("learning", SparringLearnerGroup.update))
    )
