"""`init`: starting from the weights of an earlier run."""

from dataclasses import asdict

from torch import Tensor

from sparring.errors import InputError
from sparring.platform.planning.defaults import fill
from sparring.platform.sampling.opponents import Trained
from sparring.policies.networks import Network
from sparring.policies.settings import ModelSettings


def _counterpart(start: dict[str, Network], agents: tuple[str, ...]) -> Network | None:
    found = (Trained(start).find(agent) for agent in agents)
    return next((each[0] for each in found if each), None)


def with_model_of(start: dict[str, Network], agents: tuple[str, ...], model: ModelSettings) -> ModelSettings:
    """Whatever the user left open is as the earlier network has it."""
    if (earlier := _counterpart(start, agents)) is None:
        return model
    shape = earlier.blueprint.model
    return fill(model, **{**asdict(shape), "conv": shape.conv})


def initial_weights(start: dict[str, Network], networks: dict[str, Network]) -> dict[str, dict[str, Tensor]]:
    """A policy for agents that the earlier run did not train starts afresh."""
    weights = {}
    for name, network in networks.items():
        if (earlier := _counterpart(start, network.blueprint.agents)) is None:
            continue
        weights[name] = {key: tensor for key, tensor in earlier.state_dict().items() if key != "epsilon"}
        for key, tensor in network.state_dict().items():
            if key != "epsilon" and (key not in weights[name] or weights[name][key].shape != tensor.shape):
                raise InputError(
                    f'init: its {earlier.blueprint.settings.name} network does not fit policy "{name}" '
                    f"(at {key}). Use the same kind of algorithm, the same model and the same spaces."
                )
    if start and not weights:
        raise InputError("init: that run trained none of these agents.")
    return weights
