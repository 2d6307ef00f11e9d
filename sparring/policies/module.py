"""A network as an RLModule, which also acts in RLlib's stock EnvRunners."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any, cast

import gymnasium
import numpy as np
import torch
import tree
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.utils.spaces import space_utils

from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces import ActionLayout, ObservationLayout
from sparring.envs.spaces.space import of_copy
from sparring.envs.views import gymnasium_space
from sparring.policies.networks import Inputs, Network, build_network
from sparring.policies.spec import PolicySpec

Weights = dict[str, dict[str, np.ndarray]]
"""Arrays by policy and name."""

# Every RLModule's constructor warns of a deprecated argument that RLlib itself passes.
logging.getLogger("ray._common.deprecation").addFilter(lambda line: "RLModuleConfig" not in line.getMessage())


class NetworkModule(TorchRLModule):
    """Exploration samples from the policy, and inference is greedy.

    Box actions are on [-1, 1], which RLlib's default `normalize_actions=True` scales to the space.
    """

    model_config: dict[str, Any]
    action_space: gymnasium.Space[Any]

    def setup(self) -> None:
        spec = PolicySpec.from_json(self.model_config["policy_spec"])
        self.network: Network = build_network(spec)
        self._observations = ObservationLayout(spec.observation)
        self._actions = spec.actions_of(self.model_config["seat"])
        self._rng = np.random.default_rng(torch.initial_seed())

    def get_initial_state(self) -> dict[str, np.ndarray]:
        size = self.network.memory_size
        return {"memory": np.zeros(size, np.float32)} if size else {}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.network.state_dict().items()}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Unlike RLlib's own, this refuses weights that are missing."""
        self.network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})

    def _forward_train(self, batch: Any, **kwargs: Any) -> dict[str, Any]:
        return self.network.forward_train(batch)

    def _forward_inference(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._act(batch, "greedy")

    def _forward_exploration(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._act(batch, "sample")

    def _act(self, batch: dict[str, Any], mode: Any) -> dict[str, Any]:
        observation = tree.map_structure(_to_numpy, batch[Columns.OBS])
        count, remembers = len(tree.flatten(observation)[0]), self.is_stateful()
        lead = (count, 1) if remembers else (count,)  # RLlib gives a module with memory a time axis
        rows = self._observations.empty(*lead)
        self._observations.pack(observation, rows)
        memory = (
            _to_numpy(batch[Columns.STATE_IN]["memory"]) if remembers else np.zeros((count, 0), np.float32)
        )
        seats = np.full(count, self.model_config["seat"])
        mask = self._mask(batch, observation, count)
        choice = self.network.act(Inputs(rows.reshape(count, -1), mask, seats, memory), self._rng, mode)

        space = space_utils.get_base_struct_from_space(self.action_space)
        actions = [space_utils.normalize_action(self._actions.unpack(row), space) for row in choice.action]
        outputs = {
            Columns.ACTIONS: tree.map_structure(
                lambda *leaves: torch.tensor(np.stack(leaves)).unflatten(0, lead), *actions
            )
        }
        if remembers:
            outputs[Columns.STATE_OUT] = {"memory": torch.tensor(choice.memory)}
        return outputs

    def _mask(self, batch: dict[str, Any], observation: Any, count: int) -> np.ndarray:
        if not self.network.spec.masked:
            return np.zeros((count, 0), bool)
        holder = observation if isinstance(observation, dict) and MASK_KEY in observation else batch
        if MASK_KEY not in holder:
            raise ValueError(
                f'This policy needs an "{MASK_KEY}". If it comes in the info, set '
                "env_runners(env_to_module_connector=lambda *_: MasksFromInfos())."
            )
        masks = tree.map_structure(_to_numpy, holder[MASK_KEY])
        return np.array([self._actions.pack_mask(of_copy(masks, row)) for row in range(count)])


class MasksFromInfos(ConnectorV2):
    """For stock EnvRunners, which show a module no infos."""

    def __call__(self, *, batch: dict[str, Any], episodes: list[Any], **kwargs: Any) -> dict[str, Any]:
        for episode in self.single_agent_episode_iterator(episodes):
            self.add_batch_item(batch, MASK_KEY, episode.get_infos(-1)[MASK_KEY], episode)
        return batch


def module_spec(spec: PolicySpec, agent: str | None = None) -> RLModuleSpec:
    """Stock runners do not tell a module who acts, so a shared policy needs one spec for each `agent`."""
    observation: gymnasium.Space[Any] = gymnasium_space(spec.observation)
    if spec.masked and isinstance(observation, gymnasium.spaces.Dict):
        width = ActionLayout(spec.action).mask_width
        observation = gymnasium.spaces.Dict(
            {**observation, MASK_KEY: gymnasium.spaces.Box(0, 1, (width,), np.int8)}
        )
    return RLModuleSpec(
        NetworkModule,
        observation_space=observation,
        action_space=gymnasium_space(spec.action),
        model_config={
            "policy_spec": spec.to_json(),
            "seat": spec.agents.index(agent) if agent else 0,
        },
    )


def multi_module(networks: Mapping[str, Network], device: torch.device) -> MultiRLModule:
    """Modules that hold these very networks."""
    modules = MultiRLModule(rl_module_specs={name: module_spec(each.spec) for name, each in networks.items()})
    for name, network in networks.items():
        cast(NetworkModule, modules[name]).network = network.to(device)
    return modules


def networks_of(modules: MultiRLModule) -> dict[str, Network]:
    return {name: cast(NetworkModule, module).network for name, module in modules.items()}


def check_finite(modules: MultiRLModule) -> None:
    for name, network in networks_of(modules).items():
        if not all(weight.isfinite().all() for weight in network.parameters()):
            raise FloatingPointError(
                f'The weights of policy "{name}" became NaN or infinite, and were not saved. '
                "Resume with a lower algorithm.lr."
            )


def _to_numpy(values: Any) -> np.ndarray:
    return torch.as_tensor(values).cpu().numpy()
