"""Networks: from rows of observations to actions and values."""

import torch

from sparring.errors import InputError
from sparring.policies.experience import Inputs
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Choice, Greedy, Mode, Network
from sparring.policies.spec import PolicySpec

__all__ = ["ActorCritic", "Choice", "Greedy", "Inputs", "Mode", "Network", "build_network"]


def build_network(spec: PolicySpec, seed: int = 0) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = spec.algorithm.build_network(spec).eval()
    if not hasattr(network, "drawn_like"):
        raise InputError(
            f"{type(network).__name__} must subclass ActorCritic, as continuous actions need, or else "
            "subclass Network and call self.number_combinations() in __init__."
        )
    if spec.model.module and not hasattr(network, "rl_module"):
        raise InputError(
            f"model.module needs a policy gradient, such as ppo, and not {spec.algorithm.name}. "
            "For your own layers in any algorithm, give model.network."
        )
    return network
