"""What every policy's network offers to runners and to `sparring.load`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple, Self

import numba
import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import ActionLayout
from sparring.errors import InputError
from sparring.policies.executors import EAGER, Executor, as_tensors
from sparring.policies.experience import Batch, Inputs
from sparring.policies.networks.preprocessor import ObservationPreprocessor
from sparring.policies.settings import central_model
from sparring.policies.spec import PolicySpec

Mode = Literal["train", "sample", "greedy"]


class Greedy(NamedTuple):
    drawn: Tensor
    """The best actions, as `Choice.drawn` holds them."""
    memory: Tensor


class Choice(NamedTuple):
    action: np.ndarray
    """Rows for the environment."""
    memory: np.ndarray
    drawn: np.ndarray
    """The action as the network drew it, before it was scaled and clipped."""
    log_prob: np.ndarray | float = 0.0
    extras: np.ndarray | float = 0.0

    @staticmethod
    def of(rows: np.ndarray, seen: Inputs) -> "Choice":
        """Of a player that keeps nothing between moves."""
        return Choice(rows, seen.memory, rows)


class Network(nn.Module, ABC):
    drawn_like: np.ndarray
    """An empty [0, width] array of the kind of `Choice.drawn`."""
    extras_width = 0
    """Of `Choice.extras`, which is kept with each transition."""
    target_network: Self
    """Once `make_target_network` was called. It is no submodule: it is not trained, saved or copied."""
    combined_options: Tensor

    values_actions = False
    """It learns a Q for each discrete action, which tree search can use."""
    values_all_agents = False
    """It also learns the values of its agents who are not to move, which tree search can use."""
    learns_distributions = False
    """It learns more of each discrete action's return than the mean."""
    assesses_given_actions = False
    """Its Q values are those of the continuous actions that `assess_actions` is given."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        self.spec = spec
        self.algorithm: Any = spec.algorithm
        self.layout = ActionLayout(spec.action)
        self.preprocessor = ObservationPreprocessor(spec.observation, spec.model)
        self.state_preprocessor = (
            ObservationPreprocessor(spec.state, central_model(spec.model)) if spec.state else None
        )
        self.memory_size = int(spec.model.hidden[-1]) if spec.model.memory == "gru" else 0
        self.knows_seat = spec.known_seats > 1
        self.register_buffer("placed", torch.empty(0), persistent=False)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        """Weights of format 1 call a preprocessor a reader, and lack buffers that their parts fill in."""
        for key in [key for key in state if key.startswith((f"{prefix}reader.", f"{prefix}state_reader."))]:
            state[prefix + key.removeprefix(prefix).replace("reader.", "preprocessor.", 1)] = state.pop(key)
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
    def needs_float64(self) -> bool:
        """Whether float32's rounding would show in its answers."""
        return False

    @property
    def passes_per_decision(self) -> int:
        """How often an update runs its layers for one decision."""
        return 1

    @property
    def is_recorded(self) -> bool:
        """Whether its updates and moves are replayed from tapes."""
        wanted = getattr(self.algorithm, "compile", False) is True
        return wanted and not any(each.algorithm.unrecordable(each.model) for each in self.spec.with_skills())

    def new_executor(self) -> Executor:
        """For one who will call `act` many times."""
        return Executor(self.is_recorded)

    def make_target_network(self) -> Self:
        vars(self)["target_network"] = copy.deepcopy(self).requires_grad_(False)
        return self.target_network

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in super().__getstate__().items() if name != "target_network"}

    def weights_to_continue(self) -> dict[str, Tensor] | None:
        """If it has learned nothing of its own yet: the part that a network of any shape can start from."""
        return None

    def on_device(self, seen: Inputs) -> Inputs:
        return Inputs(*self.tensors(*seen))

    def tensors(self, *arrays: np.ndarray) -> list[Tensor]:
        return as_tensors(arrays, self.device)

    def precision(self, training: bool) -> AbstractContextManager[Any]:
        if training and self.spec.model.precision == "bfloat16":
            return torch.autocast(self.device.type, torch.bfloat16)
        return nullcontext()

    def forward_train(self, batch: Batch) -> dict[str, Tensor]:
        """The outputs that the algorithm's loss is given."""
        raise NotImplementedError(f"{type(self).__name__} must define forward_train.")

    def act(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor = EAGER) -> Choice:
        """`seen` holds NumPy arrays."""
        if mode != "greedy":
            return self.sample(seen, rng, mode, executor)
        drawn, memory = executor.by_row(self._greedy, seen, self.device)
        return Choice(self.for_environment(drawn).astype(self.layout.dtype), memory, drawn)

    def _greedy(self, *tensors: Tensor) -> Greedy:
        return self.algorithm.greedy(self, Inputs(*tensors))

    @abstractmethod
    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        """Draw from the policy, and in training also explore."""

    @abstractmethod
    def greedy(self, inputs: Inputs) -> Greedy: ...

    @abstractmethod
    def probabilities(self, inputs: Inputs) -> Tensor:
        """[decision, options]: of each choice in turn, as in a mask."""

    @abstractmethod
    def value(self, inputs: Inputs) -> Tensor:
        """[decision], in reward units."""

    def values_and_policy(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """For tree search. Values are [decision, 1], or [decision, agent] from the mover on."""
        return self.value(inputs)[:, None], self.probabilities(inputs)

    def sample_by_search(
        self, seen: Inputs, states: Sequence[Any] | None, guide: Any, rng: np.random.Generator
    ) -> Choice:
        """What runners ask in place of `sample`, if its algorithm `searches`."""
        raise NotImplementedError(f"{type(self).__name__} must define sample_by_search.")

    def as_drawn(self, rows: np.ndarray) -> np.ndarray:
        """Rows for the environment, as `Choice.drawn` would hold them: here, as numbered combinations."""
        return np.ravel_multi_index(tuple(rows.T), self.layout.choices)[:, None]

    def for_environment(self, drawn: Any, constant: Callable[[np.ndarray], Any] = np.asarray) -> Any:
        """The inverse of `as_drawn`, for arrays, or for tensors if `constant` makes tensors."""
        return constant(self.layout.combinations)[drawn[:, 0]]

    def legal_combinations(self, mask: Tensor) -> Tensor | None:
        """[decision, options] -> [decision, combination of choices], or None if all are legal."""
        if not mask.shape[1]:
            return None
        return mask if self.layout.width == 1 else mask[:, self.combined_options].all(-1)

    def number_combinations(self) -> None:
        """For a network in which each combination of choices is one action."""
        self.actions, self.drawn_like = self.layout.combinations, np.empty((0, 1), np.int64)
        self.register_buffer(
            "combined_options", torch.from_numpy(self.layout.combined_options), persistent=False
        )

    def by_option(self, policy: Tensor) -> Tensor:
        """From the probability of each combination to that of each choice's options."""
        choices = self.layout.choices
        joint, axes = policy.unflatten(1, choices), set(range(1, len(choices) + 1))
        return torch.cat([joint.sum(sorted(axes - {axis})) for axis in axes], 1) if choices[1:] else policy

    def return_distribution(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Returns and their probabilities, each [decision, action, atom]."""
        raise InputError(f"{self.algorithm.name} learns no distribution of returns.")

    def assess_actions(self, inputs: Inputs, actions: Any) -> tuple[Tensor, Tensor, Tensor]:
        """For one decision and the environment's own actions: Q, with their leading axes, and then
        returns and their probabilities, each [action, atom].
        """
        raise InputError("Only soft-q and sac on a Box take `actions`. Leave it out.")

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
