"""Settings that cannot work together are refused before anything starts."""

from sparring.envs.protocol import EnvSpec
from sparring.envs.spaces import ActionLayout, Space
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.planning.defaults import replays
from sparring.platform.planning.lineup import two_sides
from sparring.platform.planning.lookup import check_size
from sparring.platform.planning.memory import require_room
from sparring.policies.algorithms.compatibility import MOST_ONE_HOTS, fitting, one_hots_in
from sparring.policies.networks import Network
from sparring.policies.networks.encoders import sides_after
from sparring.policies.networks.heads import PointsHead, ScalarHead, head_class
from sparring.policies.networks.preprocessor import image_of, width_of
from sparring.policies.settings import (
    Bandit,
    GradientAlgorithm,
    PolicyGradient,
    QLearning,
    SoftQ,
    ValueTable,
)
from sparring.policies.spec import PolicySpec

WIDEST_INPUT = 10**7


def check_pool(config: Config, spec: EnvSpec, networks: dict[str, Network]) -> None:
    opponents, size = config.self_play.opponents, config.self_play.pool_size
    if two_sides(config, spec) is None:
        if opponents != "latest":
            raise InputError(
                f"self_play.opponents={opponents} needs at least two teams that learn, and this run has one."
            )
        return
    snapshot = sum(tensor.nbytes for network in networks.values() for tensor in network.state_dict().values())
    require_room({"self_play.pool_size": size * snapshot})


def check_policy_spec(policy_spec: PolicySpec) -> None:
    settings, model = policy_spec.algorithm, policy_spec.model
    if model.memory != "none" and not model.hidden:
        raise InputError("model.memory needs at least one layer in model.hidden.")
    images = [image for _, leaf in policy_spec.observation.leaves if (image := image_of(leaf))]
    if model.conv != "auto" and images and not any(sides_after(image, model.conv) for image in images):
        raise InputError(
            f"model.conv does not fit on an image of {images[0].height} x {images[0].width}. "
            "Use smaller kernels or strides, or padding."
        )
    if isinstance(settings, PolicyGradient) and settings.central and not settings.baseline:
        raise InputError(f"{settings.name} is a central critic, so it needs algorithm.baseline.")
    if isinstance(settings, QLearning):
        _check_q(settings, policy_spec)
    if isinstance(settings, SoftQ):
        _check_soft(settings, policy_spec)
    if isinstance(settings, ValueTable | Bandit):
        check_size(policy_spec)
    if isinstance(settings, GradientAlgorithm):
        _check_inputs(policy_spec, policy_spec.observation, f'"{policy_spec.agents[0]}" observes')
        if policy_spec.state:
            _check_inputs(policy_spec, policy_spec.state, "The critic or mixer sees")


def _check_inputs(policy_spec: PolicySpec, space: Space, subject: str) -> None:
    if (options := one_hots_in(space)) > MOST_ONE_HOTS:
        others = fitting(space, policy_spec.action)
        raise InputError(
            f"{subject} {space}. A network reads that as {options:,} one-hot inputs, and the limit is "
            f"{MOST_ONE_HOTS:,}. Give the parts of the state as a MultiDiscrete, or amounts as a Box."
            + (f" These take it as it is: {', '.join(others)}." if others else "")
        )
    if (inputs := sum(width_of(leaf) for _, leaf in space.leaves)) > WIDEST_INPUT:
        raise InputError(f"{subject} {inputs:,} numbers, and the limit is {WIDEST_INPUT:,}.")


def _check_q(settings: QLearning, policy_spec: PolicySpec) -> None:
    head = head_class(settings.head)
    if settings.mixer != "none" and not issubclass(head, ScalarHead):
        raise InputError(f"{settings.name} mixes means, so it needs algorithm.head=scalar.")
    if settings.lambda_ is not None and settings.n_step > 1:
        raise InputError(
            "algorithm.lambda learns from fresh rollouts and n_step from replay. Give one of them."
        )
    if settings.risk < 1 and issubclass(head, ScalarHead):
        raise InputError(
            "algorithm.risk needs a distribution: set algorithm.head to categorical, quantile or implicit."
        )
    if settings.prioritized and not replays(settings):
        raise InputError("algorithm.prioritized needs replay, and algorithm.lambda learns without it.")
    if policy_spec.skills and not issubclass(head, PointsHead):
        raise InputError("init: a composition cannot be trained with a categorical head. Any other will do.")


def _check_soft(settings: SoftQ, policy_spec: PolicySpec) -> None:
    if settings.target_entropy is not None and settings.sampler != "gaussian":
        raise InputError("algorithm.target_entropy needs the gaussian sampler, as in sac.")
    if ActionLayout(policy_spec.action).discrete:
        return
    unmet = {
        "algorithm.temperature above 0": settings.temperature == 0,
        "algorithm.lambda=null, since it learns from replay": settings.lambda_ is not None,
        "algorithm.mixer=none": settings.mixer != "none",
        "at least one layer in model.hidden": not policy_spec.model.hidden,
    }
    for need in (need for need, is_unmet in unmet.items() if is_unmet):
        raise InputError(f"On a Box, {settings.name} needs {need}.")
