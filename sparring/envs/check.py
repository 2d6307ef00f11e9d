"""Play an environment at random, and report its spec and its API violations."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.envs.adapters.batch import CopyBatch
from sparring.envs.adapters.copy import ApiViolation, EnvWarning
from sparring.envs.adapters.vector import VectorBatch
from sparring.envs.catalog import Env, make_env
from sparring.envs.factories import Wrapper
from sparring.envs.protocol import BatchedEnv, EnvSpec, Request, Symmetry
from sparring.envs.random_play import RandomPlayer
from sparring.envs.spaces import ActionLayout, ObservationLayout
from sparring.envs.symmetries import Make, UntestableError, fault_of
from sparring.errors import EnvError

MOST_STEPS, MOST_SECONDS = 3000, 3.0
STEPS_TO_REPEAT = 50

IGNORES_SEED = ApiViolation(
    "The same seed and actions gave different observations or rewards, so runs will not repeat.",
    "Take all randomness from a generator that reset(seed=...) seeds; in Gymnasium, call "
    "super().reset(seed=seed) and use self.np_random.",
)
NOT_ZERO_SUM = ApiViolation(
    "It declares negamax, but a move's rewards do not sum to zero, or the two agents move at the same time.",
    'Remove "negamax" from its metadata.',
)


@dataclass
class Report:
    spec: EnvSpec | None = None
    """None if a fatal violation came before it was known."""
    api: str = "unknown"
    steps: int = 0
    episodes: int = 0
    steps_per_second: float = 0.0
    """Of one copy, without a policy."""
    violations: list[ApiViolation] = field(default_factory=list)
    symmetries: list[str] = field(default_factory=list)
    """What playing showed of each that is declared."""


def check_env(env: Env, env_args: Mapping[str, Any], wrappers: Sequence[Wrapper] = ()) -> Report:
    """An InputError, or an exception in the environment's own code, passes through."""
    report = Report()

    def make(seed: int = 0, copies: int = 1) -> BatchedEnv:
        return make_env(env, env_args, Request(copies, seed, state=True), wrappers)

    try:
        with _warnings_into(report.violations):
            with closing(make()) as batch:
                report.spec, report.api = batch.spec, _api(batch)
                _play(batch, report)
            steps = min(STEPS_TO_REPEAT, report.steps // 4 + 1)
            playable = not any(violation.fatal for violation in report.violations)
            if playable and _trace(make(), steps) != _trace(make(), steps):
                report.violations.append(IGNORES_SEED)
            elif playable and report.api != "batched":
                _start_many_episodes(make(copies=2))
            if playable and IGNORES_SEED not in report.violations:
                _play_symmetries(report.spec.symmetries, make, report)
    except EnvError as error:
        fix = "Return what the API and the spaces promise; training would stop here."
        report.violations.append(ApiViolation(str(error), fix, fatal=True))
    report.violations = list(dict.fromkeys(report.violations))
    return report


@contextmanager
def _warnings_into(violations: list[ApiViolation]) -> Iterator[None]:
    """What the adapters would warn of goes into the report."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sparring")
        warnings.simplefilter("always", EnvWarning)
        show = warnings.showwarning

        def keep(message: Any, *others: Any, **named: Any) -> None:
            if isinstance(message, EnvWarning):
                violations.append(message.args[0])
            else:
                show(message, *others, **named)

        warnings.showwarning = keep
        yield


def _play_symmetries(symmetries: Sequence[Symmetry], make: Make, report: Report) -> None:
    for index, symmetry in enumerate(symmetries):
        try:
            fault = fault_of(symmetry, make, MOST_SECONDS / len(symmetries))
        except UntestableError as reason:
            report.symmetries.append(f"not tested, since {reason}")
            continue
        report.symmetries.append("wrong" if fault else "confirmed")
        if fault:
            fix = "Mend its function or its order of actions, or remove it: training would learn from it."
            problem = f'metadata["symmetries"][{index}] is no symmetry: {fault}.'
            report.violations.append(ApiViolation(problem, fix, fatal=True))


def _start_many_episodes(batch: BatchedEnv) -> None:
    """The adapters then warn if the copies' seeds have no effect."""
    deadline = time.monotonic() + MOST_SECONDS / 3
    with closing(batch):
        while isinstance(batch, CopyBatch | VectorBatch) and batch.lockstep.watching:
            batch.reset()
            if time.monotonic() > deadline:
                break


def _api(batch: BatchedEnv) -> str:
    if isinstance(batch, CopyBatch):
        return batch.copies[0].api
    return "Gymnasium VectorEnv" if isinstance(batch, VectorBatch) else "batched"


def _play(batch: BatchedEnv, report: Report) -> None:
    player, inspector = RandomPlayer(batch), _Inspector(batch)
    seconds, deadline = 0.0, time.monotonic() + MOST_SECONDS
    batch.reset()
    inspector.look(step=0)
    try:
        for step in range(1, MOST_STEPS + 1):
            if time.monotonic() > deadline or any(violation.fatal for violation in inspector.found.values()):
                break
            actions = player.actions()
            report.steps += int(batch.acting.any(1).sum())
            began = time.perf_counter()
            batch.step(actions)
            seconds += time.perf_counter() - began
            report.episodes += int(batch.done.sum())
            report.steps_per_second = report.steps / seconds
            inspector.look(step)
    finally:
        report.violations += inspector.found.values()
        if isinstance(batch, CopyBatch):
            report.violations += sorted(batch.copies[0].violations, key=lambda violation: violation.problem)
    if report.steps >= MOST_STEPS and not report.episodes:
        problem = f"No episode ended in {report.steps:,} random steps, so there may be no return to report."
        report.violations.append(
            ApiViolation(problem, "Unless it is meant never to end, truncate it at a time limit.")
        )


def _trace(batch: BatchedEnv, steps: int) -> list[bytes]:
    with closing(batch):
        player, trace = RandomPlayer(batch), list[bytes]()
        batch.reset()
        for _ in range(steps):
            trace += [array.tobytes() for array in (*batch.observation, batch.reward)]
            batch.step(player.actions())
        return trace


class _Inspector:
    """Inspects a batch's arrays after each step, and keeps the first violation of each kind."""

    def __init__(self, batch: BatchedEnv) -> None:
        self._batch = batch
        self._layouts = [
            (ObservationLayout(g.observation), ActionLayout(g.action)) for g in batch.spec.groups
        ]
        self.found: dict[str, ApiViolation] = {}

    def look(self, step: int) -> None:
        batch = self._batch
        for seat, problem, fix, fatal in self._faults():
            self.found.setdefault(
                fix, ApiViolation(f'Agent "{batch.spec.agents[seat]}", step {step}: {problem}', fix, fatal)
            )
        if batch.spec.negamax and (batch.acting.all(1).any() or not np.allclose(batch.reward.sum(1), 0)):
            self.found[NOT_ZERO_SUM.fix] = NOT_ZERO_SUM

    def _faults(self) -> Iterator[tuple[int, str, str, bool]]:
        batch = self._batch
        for seat in np.flatnonzero(~np.isfinite(batch.reward).all(0)).tolist():
            yield seat, "its reward is NaN or infinite.", "Pay finite rewards.", True
        for g, (group, (observations, actions)) in enumerate(
            zip(batch.spec.groups, self._layouts, strict=True)
        ):
            for c, member in np.argwhere(batch.acting[:, group.seats]):
                seat, mask = group.seats[member], batch.mask[g][c, member]
                if mask.size and not actions.has_options(mask):
                    fix = "Give it a legal action, such as passing, or end it."
                    yield seat, "it must act, but its action mask is empty.", fix, True
                row = batch.observation[g][c, member]
                if fault := observations.fault_in(row[None], "its observation"):
                    yield seat, f"{fault[1]}.", "Return finite observations that are in their space.", True
                    continue
                halves = observations.split(row)
                for slot in observations.slots:
                    low, high = slot.leaf.bounds
                    values = halves[slot.is_bytes][slot.span] + (0 if slot.leaf.kind == "Box" else low)
                    # A float32 space has rounded its bounds, so the values are rounded likewise.
                    dtype = np.float32 if slot.leaf.dtype == "float32" else observations.float_dtype
                    values, low, high = (array.astype(dtype) for array in (values, low, high))
                    outside = (values < low) | (values > high)
                    if outside.any():
                        problem = f"its observation holds {values[outside][0]:g}, outside {slot.leaf}."
                        yield seat, problem, "Widen the observation space, or clip the observation.", False
