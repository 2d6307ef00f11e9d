"""`init`: starting from the weights of an earlier run."""

from dataclasses import asdict, replace

from torch import Tensor

from sparring.errors import InputError
from sparring.platform.rollout.opponents import Trained
from sparring.policies.networks import Network
from sparring.policies.settings import ModelSettings, fill
from sparring.policies.spec import PolicySpec


def _counterpart(start: dict[str, Network], agents: tuple[str, ...]) -> Network | None:
    found = (Trained(start).find(agent) for agent in agents)
    return next((each[0] for each in found if each), None)


def with_model_of(start: dict[str, Network], agents: tuple[str, ...], model: ModelSettings) -> ModelSettings:
    """Settings of the model that the user left unset are taken from the earlier network."""
    if (earlier := _counterpart(start, agents)) is None:
        return model
    shape = earlier.spec.model
    return fill(model, **{**asdict(shape), "conv": shape.conv})


def with_skills_of(start: dict[str, Network], policy_spec: PolicySpec) -> PolicySpec:
    """A composed policy keeps its component policies when it is fine-tuned."""
    earlier = _counterpart(start, policy_spec.agents)
    if earlier is None or not earlier.spec.skills:
        return policy_spec
    made = earlier.spec
    fits = (
        made.agents == policy_spec.agents
        and made.observation.is_like(policy_spec.observation)
        and made.action == policy_spec.action
    )
    if not (fits and policy_spec.algorithm.continues_compositions):
        raise InputError(
            f"init: the composition plays {', '.join(made.agents)} from {made.observation} to {made.action}. "
            "Train it on the same agents and spaces, with an algorithm of the Q family such as soft-q."
        )
    return replace(policy_spec, skills=made.skills)


def initial_weights(start: dict[str, Network], networks: dict[str, Network]) -> dict[str, dict[str, Tensor]]:
    """A policy for agents that the earlier run did not train starts afresh."""
    weights = {}
    for name, network in networks.items():
        if (earlier := _counterpart(start, network.spec.agents)) is None:
            continue
        if skills := earlier.weights_to_continue():
            weights[name] = skills
            continue
        weights[name] = {key: tensor for key, tensor in earlier.state_dict().items() if key != "epsilon"}
        if key := _misfit(weights[name], network.state_dict()):
            raise InputError(
                f'init: its {earlier.spec.algorithm.name} network does not fit policy "{name}" '
                f"(at {key}). Use the same kind of algorithm, the same model and the same spaces."
            )
    if start and not weights:
        raise InputError("init: that run trained none of these agents.")
    return weights


def _misfit(given: dict[str, Tensor], needed: dict[str, Tensor]) -> str | None:
    """The first key that does not match. A critic or a mixer may be dropped, but nothing used to act."""
    lacking = [key for key in needed if key not in given or given[key].shape != needed[key].shape]
    unused = [key for key in given if key not in needed and key.startswith(("preprocessor.", "torso."))]
    return next((key for key in lacking + unused if key != "epsilon"), None)
