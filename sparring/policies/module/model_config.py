"""From RLlib's spaces and `model_config` to one of our networks. Each key takes effect or is refused."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.models.utils import get_activation_fn, get_initializer_fn
from torch import nn

from sparring.envs.adapters.rows import describe_space
from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces import ActionLayout, Space
from sparring.errors import InputError, did_you_mean
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.workload import Workload
from sparring.policies.networks import Network
from sparring.policies.networks.actions import ActionHead
from sparring.policies.networks.heads import Head
from sparring.policies.networks.preprocessor import SMALLEST_PICTURE
from sparring.policies.networks.size import image_side
from sparring.policies.networks.torso import Torso
from sparring.policies.settings import Convolution, ModelSettings
from sparring.policies.spec import PolicySpec

Config = Mapping[str, Any]

_DEFAULTS = asdict(DefaultModelConfig())
_OF_LAYERS = ("hiddens", "activation", "kernel_initializer", "bias_initializer")
_TAKEN = {
    *(key for key in _DEFAULTS if key.removeprefix("head_").removeprefix("fcnet_").startswith(_OF_LAYERS)),
    "fcnet_use_layernorm",
    "conv_filters",
    "max_seq_len",  # RLlib's connectors read it, and not the module
}


def refuse_other_keys(module: str, config: Config, own_keys: Collection[str]) -> None:
    """A DefaultModelConfig gives every key, so one with its default value passes."""
    taken = sorted({*_TAKEN, *own_keys})
    for key, value in config.items():
        if key not in taken and (key not in _DEFAULTS or value != _DEFAULTS[key]):
            hint = "" if key in _DEFAULTS else did_you_mean(key, taken)
            listed = ", ".join(each for each in taken if not each.endswith("_kwargs"))
            raise InputError(f"{module} has no model_config {key}={value!r}.{hint or f' It takes {listed}.'}")


def policy_spec(
    algorithm: Algorithm, observation_space: Any, action_space: Any, config: Config
) -> PolicySpec:
    """What `config` leaves open is as the algorithm chooses it in our own runs."""
    observation = describe_space(observation_space, "observation space").in_row_order()
    action = describe_space(action_space, "action space")
    masked = MASK_KEY in observation.keys and bool(ActionLayout(action).choices)
    if masked and len(observation.keys) > 1:
        parts = zip(observation.keys, observation.parts, strict=True)
        observation = Space.dict_of({key: part for key, part in parts if key != MASK_KEY})
    filters, side = config.get("conv_filters"), image_side(observation)
    if filters and not side:
        raise InputError(f"conv_filters needs an image or a board, but the observation is {observation}.")
    model = ModelSettings(
        hidden=list(config["fcnet_hiddens"]) if "fcnet_hiddens" in config else "auto",
        conv="auto" if filters is None else [_convolution(*each) for each in filters],
        layer_norm=config.get("fcnet_use_layernorm", "auto"),
        scale_observations=False,  # only our trainers keep the statistics; RLlib has MeanStdFilter
    )
    chosen: Any = algorithm.choose_model(model, _workload(observation, action, side))
    model = replace(chosen, hidden=[*chosen.hidden, *config.get("head_fcnet_hiddens", ())])
    spec = PolicySpec(("agent",), observation, action.in_row_order(), masked, algorithm, model)
    algorithm.check(spec)
    return replace(spec, own_actions=(action,))


def _workload(observation: Space, action: Space, side: int) -> Workload:
    """Of an environment of which only the spaces are known."""
    return Workload(
        observation=observation, action=action, side=side, is_visual=side >= SMALLEST_PICTURE, decisions=1.0,
        reward=1.0, vectorised=False, frames=1, seen=np.empty((0, 0)), steps=0, time_limit=np.inf, stop={},
        runners=0, learners=0, curiosity=0.0,
    )  # fmt: skip


def _convolution(channels: int, kernel: Any, stride: Any, padding: str | None = None) -> Convolution:
    if len(np.unique(kernel)) > 1 or len(np.unique(stride)) > 1:
        raise InputError(f"conv_filters needs square kernels and strides, not {kernel} and {stride}.")
    side = int(np.max(kernel))
    return Convolution(channels, side, int(np.max(stride)), 0 if padding == "valid" else (side - 1) // 2)


def adapt_layers(network: Network, config: Config) -> None:
    """Give the dense layers the activations and initial weights that `config` names."""
    for part in network.modules():
        if isinstance(part, Head | ActionHead):
            _initialise(part.layer, config, "head_fcnet")
        elif isinstance(part, Torso):
            first_of_head = len(part.layers) - len(config.get("head_fcnet_hiddens", ()))
            for index, layer in enumerate(part.layers):
                prefix = "fcnet" if index < first_of_head else "head_fcnet"
                _initialise(layer, config, prefix)
                if (key := f"{prefix}_activation") in config:
                    part.activations[index] = (get_activation_fn(config[key], "torch") or nn.Identity)()


def _initialise(layer: nn.Module, config: Config, prefix: str) -> None:
    for name, tensor in {"kernel": layer.weight, "bias": layer.bias}.items():
        key = f"{prefix}_{name}_initializer"
        initialise: Callable[..., Any] | None = get_initializer_fn(config.get(key), "torch")
        if initialise:
            initialise(tensor, **config.get(f"{key}_kwargs") or {})
