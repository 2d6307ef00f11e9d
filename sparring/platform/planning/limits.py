"""Settings that cannot work together, or cannot fit in memory, are refused before anything starts."""

import math
from collections.abc import Mapping
from itertools import pairwise

import psutil

from sparring.envs.protocol import EnvSpec
from sparring.envs.spaces import ActionLayout
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.planning.defaults import Workload, replays
from sparring.platform.planning.lineup import two_sides
from sparring.platform.planning.lookup import check_size
from sparring.policies.blueprint import Blueprint
from sparring.policies.networks import Network
from sparring.policies.networks.encoders import sides_after
from sparring.policies.networks.heads import ImplicitHead, PointsHead, ScalarHead, head_class
from sparring.policies.networks.reader import image_of, width_of
from sparring.policies.settings import (
    BanditSettings,
    DeepSettings,
    PolicyGradientSettings,
    QSettings,
    SoftSettings,
    TableSettings,
)

WIDEST_INPUT = 10**7
BYTES_PER_WEIGHT = 20
"""The weight, its gradient, Adam's two moments and one copy."""


def check_pool(config: Config, spec: EnvSpec, networks: dict[str, Network]) -> None:
    opponents, size = config.self_play.opponents, config.self_play.pool_size
    if two_sides(config, spec) is None:
        if opponents != "latest":
            raise InputError(
                f"self_play.opponents={opponents} needs at least two teams that learn, and this run has one."
            )
        return
    snapshot = sum(tensor.nbytes for network in networks.values() for tensor in network.state_dict().values())
    _check_memory({"self_play.pool_size": size * snapshot})


def check_blueprint(blueprint: Blueprint, work: Workload, copies: int) -> None:
    settings, model = blueprint.settings, blueprint.model
    if model.memory != "none" and not model.hidden:
        raise InputError("model.memory needs at least one layer in model.hidden.")
    images = [image for _, leaf in blueprint.observation.leaves if (image := image_of(leaf))]
    if model.conv != "auto" and images and not any(sides_after(image, model.conv) for image in images):
        raise InputError(
            f"model.conv does not fit on an image of {images[0].height} x {images[0].width}. "
            "Use smaller kernels or strides, or padding."
        )
    if isinstance(settings, PolicyGradientSettings) and settings.central and not settings.baseline:
        raise InputError(f"{settings.name} is a central critic, so it needs algorithm.baseline.")
    if isinstance(settings, QSettings):
        head = head_class(settings.head)
        if settings.mixer != "none" and not issubclass(head, ScalarHead):
            raise InputError(f"{settings.name} mixes means, so it needs algorithm.head=scalar.")
        if settings.lambda_ is not None and settings.n_step > 1:
            raise InputError(
                "algorithm.lambda learns from fresh rollouts and n_step from replay. Give one of them."
            )
        if settings.risk < 1 and issubclass(head, ScalarHead):
            raise InputError(
                "algorithm.risk needs a distribution: set algorithm.head to categorical, "
                "quantile or implicit."
            )
        if settings.prioritized and not replays(settings):
            raise InputError("algorithm.prioritized needs replay, and algorithm.lambda learns without it.")
        if blueprint.skills and not issubclass(head, PointsHead):
            raise InputError(
                "init: a composition cannot be trained with a categorical head. Any other will do."
            )
    if isinstance(settings, SoftSettings):
        _check_soft(settings, blueprint)
    if isinstance(settings, TableSettings | BanditSettings):
        check_size(blueprint)
    inputs = sum(width_of(leaf) for _, leaf in blueprint.observation.leaves)
    if inputs > WIDEST_INPUT and isinstance(settings, DeepSettings):
        raise InputError(
            f'"{blueprint.agents[0]}" observes {inputs:,} numbers, and the limit is {WIDEST_INPUT:,}.'
        )

    step_bytes = work.decisions * work.row_bytes
    needs = {
        "resources.envs_per_runner": 4 * copies * step_bytes,
        "algorithm.batch": 2 * int(settings.batch) * step_bytes,
    }
    if isinstance(settings, DeepSettings) and model.hidden != "auto":
        sizes = [0 if model.conv or model.network else inputs, *model.hidden]
        if isinstance(settings, QSettings):
            atoms = 1 if issubclass(head, ScalarHead | ImplicitHead) else settings.atoms
            sizes.append(math.prod(ActionLayout(blueprint.action).choices) * atoms)
        needs["model"] = BYTES_PER_WEIGHT * sum(a * b for a, b in pairwise(sizes))
    if isinstance(settings, QSettings) and replays(settings):
        needs["algorithm.replay"] = int(settings.replay) * work.row_bytes / work.frames
        needs["algorithm.minibatch"] = 8 * int(settings.minibatch) * (1 + settings.n_step) * work.row_bytes
    _check_memory(needs)


def _check_memory(needs: Mapping[str, float]) -> None:
    memory = psutil.virtual_memory().total
    for key in (key for key, size in needs.items() if size > memory):
        raise InputError(
            f"{key} needs {needs[key] / 2**30:,.0f} GiB, and this machine has {memory / 2**30:.0f} GiB."
        )


def _check_soft(settings: SoftSettings, blueprint: Blueprint) -> None:
    if settings.target_entropy is not None and settings.sampler != "gaussian":
        raise InputError("algorithm.target_entropy needs the gaussian sampler, as in sac.")
    if ActionLayout(blueprint.action).discrete:
        return
    unmet = {
        "algorithm.temperature above 0": settings.temperature == 0,
        "algorithm.lambda=null, since it learns from replay": settings.lambda_ is not None,
        "algorithm.mixer=none": settings.mixer != "none",
        "at least one layer in model.hidden": not blueprint.model.hidden,
    }
    for need in (need for need, is_unmet in unmet.items() if is_unmet):
        raise InputError(f"On a Box, {settings.name} needs {need}.")
