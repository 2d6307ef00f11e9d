"""`algorithm.policy`: the run that a predicting table follows, which travels and is saved inside it."""

from dataclasses import replace

from torch import Tensor

from sparring.envs.protocol import EnvSpec
from sparring.errors import InputError
from sparring.platform.planning.lineup import seats_of
from sparring.platform.sampling.opponents import Trained, load_networks
from sparring.policies.settings import Sarsa
from sparring.policies.spec import PolicySpec


def with_followed(policy_spec: PolicySpec, spec: EnvSpec) -> tuple[PolicySpec, dict[str, Tensor]]:
    """The blueprint with the followed policy's inside it, and that policy's weights."""
    settings = policy_spec.algorithm
    if not isinstance(settings, Sarsa) or settings.policy is None or settings.policy.lower() == "random":
        return policy_spec, {}
    run = Trained(load_networks(settings.policy), name=f"algorithm.policy: the run {settings.policy}")
    run.cast(spec, seats_of(spec, policy_spec.agents))
    followed, *others = {found[0] for agent in policy_spec.agents if (found := run.find(agent))}
    if others:
        raise InputError(f"{run.name} has several policies for these agents. Set policies=separate.")
    if followed.memory_size:
        raise InputError(f"{run.name} has memory, so its values are not a function of the state.")
    return replace(policy_spec, skills=(followed.spec,)), followed.state_dict(prefix="followed.")
