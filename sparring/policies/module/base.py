"""A network as an RLModule, which also acts in RLlib's stock EnvRunners."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
import torch
import tree
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor

from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces.space import of_copy
from sparring.errors import InputError
from sparring.policies.experience import Batch
from sparring.policies.module.conventions import box_units, nested_as
from sparring.policies.module.model_config import Config, adapt_layers, refuse_other_keys
from sparring.policies.networks import Inputs, Mode, Network, build_network
from sparring.policies.spec import PolicySpec

Weights = dict[str, dict[str, np.ndarray]]
"""Arrays by policy and name."""
RLlibBatch = dict[str, Any]
"""RLlib's columns: [batch, ...], or [batch, time, ...] for a module with memory."""

# Every RLModule's constructor warns of a deprecated argument that RLlib itself passes.
logging.getLogger("ray._common.deprecation").addFilter(lambda line: "RLModuleConfig" not in line.getMessage())


class NetworkModule(TorchRLModule):
    """Exploration samples from the policy, and inference is greedy.

    Box actions are on [-1, 1], which RLlib's default `normalize_actions=True` scales to the space.
    """

    model_config: dict[str, Any]
    action_space: gymnasium.Space[Any]
    network: Any
    own_keys: ClassVar[tuple[str, ...]] = ()
    """Of `model_config`, besides those of the layers."""

    def setup(self) -> None:
        config: Any = self.model_config or {}
        self.model_config = config = asdict(config) if is_dataclass(config) else config  # type: ignore[arg-type]
        self.training = False
        if "policy_spec" in config:
            self.network = build_network(PolicySpec.from_json(config["policy_spec"]))
        else:
            refuse_other_keys(type(self).__name__, config, self.own_keys)
            self.network = self._new_network(config).eval()
            adapt_layers(self.network, config)
        self._seat = config.get("seat", 0)
        self._actions = self.network.spec.actions_of(self._seat)

    def _new_network(self, config: Config) -> Network:
        """For the spaces alone, with weights drawn from torch's generator, which RLlib seeds."""
        raise InputError("A NetworkModule needs a trained policy: build it with `module_spec`.")

    def train(self, mode: bool = True) -> Self:
        """Our networks stay in eval mode, so that an update sees the policy that acted."""
        return self

    def get_initial_state(self) -> dict[str, np.ndarray]:
        size = self.network.memory_size
        return {"memory": np.zeros(size, np.float32)} if size else {}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, np.ndarray]:
        return arrays_of(self.network)

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Unlike RLlib's own, this refuses weights that are missing."""
        load_arrays(self.network, state)

    def _forward_train(self, batch: Batch | RLlibBatch, **kwargs: Any) -> dict[str, Any]:
        """Our Learner gives the network's own batch, and gets its outputs as they are."""
        return (
            self.network.forward_train(batch) if isinstance(batch, Batch) else self._train_on_columns(batch)
        )

    def _train_on_columns(self, batch: RLlibBatch) -> dict[str, Any]:
        raise InputError(
            f"Stock RLlib cannot train this {self.network.algorithm.name} policy. It can train Q-learning "
            "on Discrete actions, and an actor with a critic that is not central."
        )

    def _forward_inference(self, batch: RLlibBatch, **kwargs: Any) -> dict[str, Any]:
        return self._act(batch, "greedy")

    def _forward_exploration(self, batch: RLlibBatch, **kwargs: Any) -> dict[str, Any]:
        return self._act(batch, "sample")

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(int(torch.randint(2**62, ())))

    def _act(self, batch: RLlibBatch, mode: Mode) -> dict[str, Any]:
        choice = self.network.act(self._seen(batch), self._rng, mode)
        space, leaves = self._actions.space, self._actions.unpack_many(choice.action)
        for index, (_, leaf) in enumerate(space.leaves):
            if leaf.kind == "Box" and leaves[index].dtype.kind == "f":
                centre, radius = box_units(leaf).reshape(2, *leaf.shape)
                leaves[index] = leaf.cast((leaves[index] - centre) / np.where(radius, radius, 1))
        actions = nested_as(space, [self._as_given(torch.tensor(leaf), batch) for leaf in leaves])
        return {Columns.ACTIONS: actions, **self._state_out(torch.tensor(choice.memory))}

    # Between RLlib's columns and the network's rows, which are flat over [time, sequence]

    def _seen(self, batch: RLlibBatch) -> Inputs:
        observation = self._as_rows(batch[Columns.OBS])
        rows = self.network.preprocessor.layout.pack_many(observation)
        memory = np.zeros((len(rows), 0), np.float32)
        if self.network.memory_size:
            memory = _to_numpy(batch[Columns.STATE_IN]["memory"])
        return Inputs(rows, self._mask(batch, len(rows)), np.full(len(rows), self._seat), memory)

    def _inputs(self, batch: RLlibBatch) -> Inputs:
        return self.network.on_device(self._seen(batch))

    def _network_batch(self, batch: RLlibBatch) -> Batch:
        """RLlib's learners pick out the actions taken themselves, so these are placeholders."""
        inputs, like = self._inputs(batch), self.network.drawn_like
        (action,) = self.network.tensors(np.zeros((len(inputs.seat), like.shape[1]), like.dtype))
        return Batch(inputs._asdict(), action=action, state=inputs.observation[:, :0])

    def _mask(self, batch: RLlibBatch, count: int) -> np.ndarray:
        observation = batch[Columns.OBS]
        holder = observation if isinstance(observation, dict) and MASK_KEY in observation else batch
        if MASK_KEY not in holder and self.network.spec.masked:
            raise ValueError(
                f'This policy needs an "{MASK_KEY}". If it comes in the info, set '
                "env_runners(env_to_module_connector=lambda *_: MasksFromInfos())."
            )
        if MASK_KEY not in holder or not self._actions.choices:
            return np.zeros((count, 0), bool)
        given = self._as_rows(holder[MASK_KEY])
        masks = np.array([self._actions.pack_mask(of_copy(given, row)) for row in range(count)])
        # Final observations and padding may allow nothing, which would make their values NaN.
        return masks | ~self._actions.has_options(masks)[:, None]

    def _as_rows(self, column: Any) -> Any:
        column = tree.map_structure(_to_numpy, column)
        if not self.network.memory_size:
            return column
        return tree.map_structure(lambda leaf: leaf.swapaxes(0, 1).reshape(-1, *leaf.shape[2:]), column)

    def _as_given(self, rows: Tensor, batch: RLlibBatch) -> Tensor:
        if not self.network.memory_size:
            return rows
        return rows.unflatten(0, (-1, len(batch[Columns.STATE_IN]["memory"]))).transpose(0, 1)

    def _state_out(self, memory: Tensor) -> dict[str, Any]:
        return {Columns.STATE_OUT: {"memory": memory}} if self.network.memory_size else {}


class MasksFromInfos(ConnectorV2):
    """For stock EnvRunners, which show a module no infos."""

    def __call__(self, *, batch: dict[str, Any], episodes: list[Any], **kwargs: Any) -> dict[str, Any]:
        for episode in self.single_agent_episode_iterator(episodes):
            self.add_batch_item(batch, MASK_KEY, episode.get_infos(-1)[MASK_KEY], episode)
        return batch


def arrays_of(network: Network, prefix: str = "") -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict(prefix=prefix).items()}


def load_arrays(network: Network, arrays: Mapping[str, np.ndarray]) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def _to_numpy(values: Any) -> np.ndarray:
    return torch.as_tensor(values).numpy(force=True)
