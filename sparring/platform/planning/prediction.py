"""`algorithm.policy`: the run that a predicting table follows, which travels and is saved inside it."""

from dataclasses import replace

from torch import Tensor

from sparring.envs.protocol import EnvSpec
from sparring.errors import InputError
from sparring.platform.planning.lineup import seats_of
from sparring.platform.sampling.opponents import Trained, load_networks
from sparring.policies.blueprint import Blueprint
from sparring.policies.settings import SarsaSettings


def with_followed(blueprint: Blueprint, spec: EnvSpec) -> tuple[Blueprint, dict[str, Tensor]]:
    """The blueprint with the followed policy's inside it, and that policy's weights."""
    settings = blueprint.settings
    if (
        not isinstance(settings, SarsaSettings)
        or settings.policy is None
        or settings.policy.lower() == "random"
    ):
        return blueprint, {}
    run = Trained(load_networks(settings.policy), name=f"algorithm.policy: the run {settings.policy}")
    run.cast(spec, seats_of(spec, blueprint.agents))
    followed, *others = {found[0] for agent in blueprint.agents if (found := run.find(agent))}
    if others:
        raise InputError(f"{run.name} has several policies for these agents. Set policies=separate.")
    if followed.memory_size:
        raise InputError(f"{run.name} has memory, so its values are not a function of the state.")
    return replace(blueprint, skills=(followed.blueprint,)), followed.state_dict(prefix="followed.")
