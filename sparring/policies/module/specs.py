"""The modules of our own policies."""

from collections.abc import Mapping
from typing import cast

import torch
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.core.rl_module.rl_module import RLModule, RLModuleSpec

from sparring.envs.views import gymnasium_space
from sparring.policies.module.actor_critic import ActorCriticModule
from sparring.policies.module.base import NetworkModule
from sparring.policies.module.conventions import observation_space_of
from sparring.policies.module.q_learning import DistributionalQModule, QModule, SoftQModule
from sparring.policies.networks import Network, build_network
from sparring.policies.spec import PolicySpec


def module_spec(spec: PolicySpec, agent: str | None = None) -> RLModuleSpec:
    """Stock runners do not tell a module who acts, so a shared policy needs one spec for each `agent`."""
    return _module_spec(build_network(spec), spec.agents.index(agent) if agent else 0)


def _module_spec(network: Network, seat: int = 0) -> RLModuleSpec:
    return RLModuleSpec(
        _class_for(network),
        observation_space=observation_space_of(network.spec),
        action_space=gymnasium_space(network.spec.action),
        model_config={"policy_spec": network.spec.to_json(), "seat": seat},
    )


def _class_for(network: Network) -> type[NetworkModule]:
    if QModule.fits(network):
        return DistributionalQModule if network.learns_distributions else SoftQModule
    return ActorCriticModule if ActorCriticModule.fits(network) else NetworkModule


def multi_module(networks: Mapping[str, Network], device: torch.device | None = None) -> MultiRLModule:
    """Modules that hold these very networks."""
    modules = MultiRLModule(rl_module_specs={name: _module_spec(each) for name, each in networks.items()})
    for name, network in networks.items():
        cast(NetworkModule, modules[name]).network = network.to(device) if device else network
    return modules


def public_module(module: RLModule | None) -> RLModule | None:
    """The user's own, where `model.module` names one."""
    return module and getattr(cast(NetworkModule, module).network, "rl_module", module)


def networks_of(modules: MultiRLModule) -> dict[str, Network]:
    return {name: cast(NetworkModule, module).network for name, module in modules.items()}


def check_finite(modules: MultiRLModule) -> None:
    for name, network in networks_of(modules).items():
        weights = [weight.detach().flatten() for weight in network.parameters()]
        if weights and not torch.cat(weights).isfinite().all():
            own = ", ".join(network.spec.own_classes)
            doubt = f" Or your own code ({own}) gave such a loss, as a log of 0 or -inf times 0 does."
            raise FloatingPointError(
                f'The weights of policy "{name}" became NaN or infinite, and were not saved. '
                f"Resume with a lower algorithm.lr.{own and doubt}"
            )
