"""What every policy's network offers to runners and to `sparring.load`."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import ActionLayout
from sparring.errors import InputError
from sparring.policies.executors import EAGER, Executor, as_tensors, may_tape
from sparring.policies.networks.preprocessor import ObservationPreprocessor
from sparring.policies.settings import central_model
from sparring.policies.spec import PolicySpec

Mode = Literal["train", "sample", "greedy"]


class Inputs(NamedTuple):
    """Decisions, flat over [time, sequence]; time is 1 unless memory is being trained."""

    observation: Tensor
    mask: Tensor
    seat: Tensor
    memory: Tensor
    """[sequence, units], as each sequence starts."""


Seen = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""`Inputs`, in NumPy."""


class Choice(NamedTuple):
    action: np.ndarray
    """Rows for the environment."""
    memory: np.ndarray
    drawn: np.ndarray
    """The action as the network drew it, before it was scaled and clipped."""
    log_prob: np.ndarray | float = 0.0
    extras: np.ndarray | float = 0.0


class Network(nn.Module, ABC):
    drawn_like: np.ndarray
    """An empty [0, width] array of the kind of `Choice.drawn`."""
    extras_width = 0

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        self.spec = spec
        self.layout = ActionLayout(spec.action)
        self.preprocessor = ObservationPreprocessor(spec.observation, spec.model)
        self.state_preprocessor = (
            ObservationPreprocessor(spec.state, central_model(spec.model)) if spec.state else None
        )
        self.memory_size = int(spec.model.hidden[-1]) if spec.model.memory == "gru" else 0
        self.knows_seat = spec.model.seat and len(spec.agents) > 1
        self.register_buffer("placed", torch.empty(0), persistent=False)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        """Weights of format 1 lack some buffers, which the parts that hold them fill in."""
        if any(f"{prefix}{last}.layer.weight" in state for last in ("head", "actor")):
            for name, part in self.named_children():
                if upgrade := getattr(part, "upgrade", None):
                    upgrade(state, f"{prefix}{name}.")
        super()._load_from_state_dict(state, prefix, *args)

    @property
    def device(self) -> torch.device:
        return self._buffers["placed"].device  # type: ignore[union-attr]

    @property
    def unwrapped(self) -> "Network":
        """The one that was trained."""
        return self

    @property
    def is_taped(self) -> bool:
        wanted = getattr(self.spec.algorithm, "compile", False) is True
        return wanted and may_tape(self.spec.own_classes)

    def new_executor(self) -> Executor:
        """For one who will call `act` many times."""
        return Executor(self.is_taped)

    def tensors(self, *arrays: np.ndarray) -> list[Tensor]:
        return as_tensors(arrays, self.device)

    def precision(self, training: bool) -> AbstractContextManager[Any]:
        if training and self.spec.model.precision == "bfloat16":
            return torch.autocast(self.device.type, torch.bfloat16)
        return nullcontext()

    def act(
        self,
        observation: np.ndarray,
        mask: np.ndarray,
        seat: np.ndarray,
        memory: np.ndarray,
        rng: np.random.Generator,
        mode: Mode,
        executor: Executor = EAGER,
    ) -> Choice:
        return self.choose((observation, mask, seat, memory), rng, mode, executor)

    @abstractmethod
    def choose(self, seen: Seen, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice: ...

    @abstractmethod
    def probabilities(self, inputs: Inputs) -> Tensor:
        """[decision, options]: of each choice in turn, as in a mask."""

    @abstractmethod
    def value(self, inputs: Inputs) -> Tensor:
        """[decision], in reward units."""

    def as_drawn(self, rows: np.ndarray) -> np.ndarray:
        """Rows for the environment, as `Choice.drawn` would hold them: here, as numbered combinations."""
        return np.ravel_multi_index(tuple(rows.T), self.layout.choices)[:, None]

    def q_values(self, inputs: Inputs) -> Tensor:
        """[decision, action], -inf where illegal."""
        raise InputError(f"{self.spec.algorithm.name} learns no Q values. Ask for `value`.")


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)


@numba.njit(cache=True)
def draw(weights: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """An index from each row of `weights`."""
    chosen = np.empty(len(weights), np.int64)
    for row in range(len(weights)):
        chosen[row] = draw_one(weights[row], uniform[row])
    return chosen


@numba.njit(cache=True)
def draw_one(weights: np.ndarray, uniform: float) -> int:
    """In proportion to the weights, and never one of weight 0."""
    chosen, left = 0, uniform * weights.sum()
    for index, weight in enumerate(weights):
        if weight > 0:
            chosen, left = index, left - weight
            if left < 0:
                break
    return chosen
