"""One family on a GPU: against float64, against eager torch, and under the profiler."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from benchmarks.gpu.training import Case, Training
from sparring.policies.executors import EAGER, as_tensors
from sparring.policies.executors.precision import fastest_precision
from sparring.policies.experience import Inputs
from sparring.policies.trainers import build_trainer

UPDATES, PROFILED_ROUNDS = 100, 4


class Result(NamedTuple):
    gradient_error: float
    """From the CPU's in float64, as a share of its length."""
    graph_error: float
    """Between the weights that graphs and eager torch learn, as a share of how far they moved."""
    moves_alike: float
    """The share of greedy actions that are the CPU's, after a checkpoint has gone there."""
    replays: float
    transfers: float
    """These two are for each update."""
    waits: int
    """In a whole round's updates, whose reports are read once."""
    complaints: list[str]

    @property
    def failures(self) -> list[str]:
        musts = {
            "the gradient is off": self.gradient_error < 1e-3,
            "graphs learn other weights than eager torch": self.graph_error < 0.02,
            "it moves otherwise on the CPU": self.moves_alike > 0.97,
            "updates do not come from a graph": self.replays >= 1,
            "the profiler sees no transfers": self.transfers > 0,
            "an update makes more than two transfers": self.transfers <= 2,
            "updates wait for the GPU": self.waits <= 1,
        }
        return [failure for failure, holds in musts.items() if not holds] + self.complaints


def check(case: Case, device: str) -> Result:
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = False, True
    with logged_complaints() as complaints:
        graphs, eager = Training(case, device), Training(case, device, records=False)
        start = eager.inner.optimiser.weights.clone()
        while graphs.trainer.updates < UPDATES:
            _round(graphs, eager)
        ours, theirs = (each.inner.optimiser.weights for each in (graphs, eager))
        graph_error = float((ours - theirs).norm() / (theirs - start).norm())
        replays, transfers, waits = _profile(graphs)
        on_cpu = _moved(graphs, "cpu")
        errors = gradient_error(on_cpu, device), graph_error, _moves_alike(graphs, on_cpu)
        _round(_moved(on_cpu, device))
        torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = True, False  # torch's defaults
        fastest = Training(case, device, precision=fastest_precision(device))
        while fastest.trainer.updates < UPDATES:
            _round(fastest)
    if not fastest.inner.optimiser.weights.isfinite().all():
        complaints.append(f"its weights are not finite in {fastest_precision(device)}")
    return Result(*errors, replays, transfers, waits, complaints)


def _round(first: Training, *others: Training) -> None:
    """All learn from the first one's rollout."""
    rollout = first.sample()
    for each in (first, *others):
        if each.network.algorithm.learns_from_rewards:
            each.learn(copy.deepcopy(rollout))
            continue
        if not each.steps:
            each.trainer.imitate(rollout.transitions["policy"])
        each.learn(rollout, progress=(each.trainer.updates + 16) / each.network.algorithm.updates)


@contextmanager
def logged_complaints() -> Iterator[list[str]]:
    """An executor logs each function that it gives up recording."""
    logger, handler, found = logging.getLogger("sparring.policies.executors"), BufferingHandler(100), []
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield found
    finally:
        logger.removeHandler(handler)
        found += [line.getMessage() for line in handler.buffer]


def _profile(training: Training) -> tuple[float, float, int]:
    """The calls to CUDA in the quietest of a few rounds, since a graph is checked again now and then."""
    trainer, descend, rounds = training.inner, training.inner.descend, []

    def profiled(minibatches: Any, shares: np.ndarray) -> Any:
        with torch.profiler.profile() as profile:
            feedback = descend(minibatches, shares)
        names = [event.name for event in profile.events()]
        replays, transfers, waits = (
            sum(name.startswith(kinds) for name in names)
            for kinds in ("cudaGraphLaunch", ("Memcpy HtoD", "Memcpy DtoH"), "cudaStreamSynchronize")
        )
        rounds.append((waits, (transfers - 1) / len(shares), replays / len(shares)))
        return feedback

    with patch.object(trainer, "descend", profiled):
        for _ in range(PROFILED_ROUNDS):
            _round(training)
    return min(rounds)[::-1]


def _moved(training: Training, device: str) -> Training:
    """By the arrays that a checkpoint holds."""
    moved = Training(training.case, device, records=False)
    moved.network.load_state_dict(training.network.state_dict())
    if not training.network.algorithm.learns_from_rewards:
        moved.trainer.imitate(training.trainer.episodes.head(len(training.trainer.episodes)))
    saved, moved.steps = training.trainer.state(), training.steps
    moved.trainer.load_state(saved)
    moved.trainer.load_replay(training.trainer.replay_state())
    np.testing.assert_equal(moved.trainer.state(), saved)
    return moved


def _moves_alike(training: Training, on_cpu: Training) -> float:
    rollouts = [training.sample().transitions["policy"] for _ in range(4)]
    rng, alike = np.random.default_rng(0), []
    for transitions in rollouts:
        columns = [getattr(transitions, name) for name in Inputs._fields]
        seen = Inputs(*(each.reshape(transitions.seat.size, *each.shape[2:]) for each in columns))
        ours, theirs = (each.network.act(seen, rng, "greedy", EAGER).action for each in (training, on_cpu))
        alike.append(np.isclose(ours, theirs, atol=0.01).all(1))
    return float(np.concatenate(alike).mean())


class _InFloat64(TorchFunctionMode):
    """Networks cast to float32 after their mixed-precision parts. Here they cast to float64."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (Tensor.double if function is Tensor.float else function)(*args, **kwargs or {})


def gradient_error(on_cpu: Training, device: str) -> float:
    """Of a real minibatch."""
    source, batches = _moved(on_cpu, "cpu"), []
    source.inner.objective.register_forward_pre_hook(lambda _, batch: batches.append(batch))
    _round(source)
    fields, *batch = batches[-1]
    exact, tested = (build_trainer(copy.deepcopy(source.network).to(to), 0) for to in (torch.float64, device))
    with _InFloat64():
        widened = (each.double() if each.is_floating_point() else each for each in batch)
        expected, _ = exact.optimiser.gradient(fields, *widened)
    arrays = [each.numpy() for each in batch]
    found, _ = tested.optimiser.gradient(fields, *as_tensors(arrays, torch.device(device)))
    return float((found.cpu() - expected).norm() / expected.norm())
