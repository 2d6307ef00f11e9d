"""Our networks as RLModules: for our own Learner and runners, and for stock RLlib's."""

from sparring.policies.module.actor_critic import ActorCriticModule
from sparring.policies.module.base import MasksFromInfos, NetworkModule, Weights
from sparring.policies.module.q_learning import DistributionalQModule, SoftQModule
from sparring.policies.module.specs import check_finite, module_spec, multi_module, networks_of, public_module

__all__ = [
    "ActorCriticModule",
    "DistributionalQModule",
    "MasksFromInfos",
    "NetworkModule",
    "SoftQModule",
    "Weights",
    "check_finite",
    "module_spec",
    "multi_module",
    "networks_of",
    "public_module",
]
