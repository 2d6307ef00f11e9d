"""`algorithm.policy`: the policy that a tabular algorithm evaluates. It is saved inside the new policy."""

from dataclasses import replace

from torch import Tensor

from sparring.envs.protocol import EnvSpec
from sparring.errors import InputError
from sparring.platform.rollout.lineup import seats_of
from sparring.platform.rollout.opponents import Trained, load_networks
from sparring.policies.spec import PolicySpec


def with_followed(policy_spec: PolicySpec, spec: EnvSpec) -> tuple[PolicySpec, dict[str, Tensor]]:
    """The spec with the evaluated policy's spec inside it, and that policy's weights."""
    if (name := policy_spec.algorithm.followed_run) is None:
        return policy_spec, {}
    run = Trained(load_networks(name), name=f"algorithm.policy: the run {name}")
    run.assign_seats(spec, seats_of(spec, policy_spec.agents))
    followed, *others = {found[0] for agent in policy_spec.agents if (found := run.find(agent))}
    if others:
        raise InputError(f"{run.name} has several policies for these agents. Set policies=separate.")
    if followed.memory_size:
        raise InputError(f"{run.name} has memory, so its values are not a function of the state.")
    return replace(policy_spec, skills=(followed.spec,)), followed.state_dict(prefix="followed.")
