"""Encoders: from the leaves of an observation to one vector."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.envs.protocol import GOAL_KEYS
from sparring.envs.spaces import Space
from sparring.errors import InputError
from sparring.imports import import_object
from sparring.introspection import signature
from sparring.policies.networks.board import BoardEncoder, require_fitting_board
from sparring.policies.networks.convolution import convolve
from sparring.policies.networks.preprocessor import Image, board_of, image_of, options_of, width_of
from sparring.policies.settings import CentralModel, Convolution, ModelSettings

LARGEST_SIDE = 128
"""Larger pictures are averaged down to it."""
LOUDEST_ONE_HOT = 20.0


def pooled(image: Image) -> tuple[int, int]:
    return math.ceil(image.height / LARGEST_SIDE), math.ceil(image.width / LARGEST_SIDE)


def sides_after(image: Image, layers: list[Convolution]) -> list[int] | None:
    """The height and width that the layers leave of an image; None if it is too small for them."""
    sides = [side // pool for side, pool in zip(image[:2], pooled(image), strict=True)]
    for layer in layers:
        if min(sides) + 2 * layer.padding < layer.kernel:
            return None
        sides = [layer.side_after(side) for side in sides]
    return sides


def require_fitting_convolutions(observation: Space, model: ModelSettings) -> None:
    require_fitting_board(observation, model)
    leaves = [leaf for _, leaf in observation.leaves]
    images = [
        image for leaf in leaves if (image := board_of(leaf, model) if model.has_board else image_of(leaf))
    ]
    if model.conv != "auto" and images and not any(sides_after(image, model.conv) for image in images):
        raise InputError(
            f"model.conv does not fit on an image of {images[0].height} x {images[0].width}. "
            "Use smaller kernels or strides, or padding."
        )


class Convolutions(nn.Module):
    def __init__(self, image: Image, layers: list[Convolution], sides: list[int]) -> None:
        super().__init__()
        self.image, self.pool = image, pooled(image)
        self.layers = nn.ModuleList()
        channels = image.channels
        for layer in layers:
            self.layers.append(nn.Conv2d(channels, layer.channels, layer.kernel, layer.stride, layer.padding))
            channels = layer.channels
        self.width = channels * math.prod(sides)
        self.positions = [math.prod(sides_after(image, layers[: i + 1]) or ()) for i in range(len(layers))]
        """At which each layer is applied."""

    def forward(self, flat: Tensor) -> Tensor:
        x = self.image.planes(flat)
        if self.pool != (1, 1):
            x = functional.avg_pool2d(x, self.pool)
        for layer in self.layers:
            x = convolve(layer, x)
        return x.permute(0, 2, 3, 1).flatten(1)


class LeafEncoder(nn.Module):
    """Convolves the images that are large enough, and joins them with the other leaves.

    Where there is a goal, it adds how far each entry is from it, which dense layers are slow to work out.
    """

    def __init__(self, space: Space, layers: list[Convolution]) -> None:
        super().__init__()
        self.convolutions = nn.ModuleDict()
        self.width = 0
        for index, (_, leaf) in enumerate(space.leaves):
            if layers and (image := image_of(leaf)) and (sides := sides_after(image, layers)):
                self.convolutions[str(index)] = convolutions = Convolutions(image, layers, sides)
                self.width += convolutions.width
            else:
                self.width += width_of(leaf)
        self.is_trained = bool(self.convolutions)
        self.gains = [_gain(leaf) for _, leaf in space.leaves]
        self.goals = _goal_leaves(space)
        if self.goals:
            self.width += width_of(space.leaves[self.goals[0]][1])

    def forward(self, leaves: list[Tensor]) -> Tensor:
        leaves = [leaf * gain if gain > 1 else leaf for leaf, gain in zip(leaves, self.gains, strict=True)]
        if self.goals:
            leaves = [*leaves, (leaves[self.goals[0]] - leaves[self.goals[1]]).abs()]
        if self.is_trained:
            found = self.convolutions
            leaves = [found[str(i)](leaf) if str(i) in found else leaf for i, leaf in enumerate(leaves)]
        return leaves[0] if len(leaves) == 1 else torch.cat(leaves, 1)


def _gain(leaf: Space) -> float:
    """One-hot entries are scaled to a mean square of 1, or many states would look all but alike."""
    return min(math.sqrt(width_of(leaf) / max(leaf.size, 1)), LOUDEST_ONE_HOT)


def _goal_leaves(space: Space) -> list[int]:
    """The places of the achieved and the desired goal among the leaves, if they are there and compare."""
    found = {
        index: leaf
        for index, (path, leaf) in enumerate(space.leaves)
        if path in [(key,) for key in GOAL_KEYS]
    }
    comparable = len(found) == 2 and len({width_of(leaf) for leaf in found.values()}) == 1
    return list(found) if comparable and not any(map(image_of, found.values())) else []


class UserEncoder(nn.Module):
    """The user's own module, given a batch of scaled observations nested as their space is."""

    is_trained = True

    def __init__(self, space: Space, model: ModelSettings) -> None:
        from sparring.envs.views import gymnasium_space

        super().__init__()
        self.space = space
        name, given = str(model.network), model.arguments
        make = import_object(model.network or "")
        positional = [gymnasium_space(space)] if _takes_space(make, given) else []
        # Each of the two networks gets the arguments that it takes. What the other lacks too is an error.
        other = import_object(model.critic_network) if model.critic_network else None
        arguments = {
            key: value
            for key, value in given.items()
            if _takes(make, key) or not (other and _takes(other, key))
        }
        try:
            signature(make).bind(*positional, **arguments)
        except TypeError as error:
            known = list(signature(make).parameters)[len(positional) :]
            raise InputError(
                f"model.network_args do not fit {name}: {error}. It takes {', '.join(known) or 'none'}."
            ) from None
        self.module = make(*positional, **arguments)
        if not isinstance(self.module, nn.Module):
            raise InputError(f"The network {name} gave {type(self.module).__name__}, not a torch module.")
        with torch.no_grad():
            features = UserEncoder.forward(
                self.eval(), [torch.zeros(2, width_of(leaf)) for _, leaf in space.leaves]
            )
        if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != 2:
            raise InputError(f"The network {name} must return one tensor of shape [batch, features].")
        self.width = features.shape[1]

    def forward(self, leaves: list[Tensor]) -> Tensor:
        return self.module(_nested(self.space, list(leaves)))


class UserStateEncoder(UserEncoder):
    """The user's own module, given the environment's state, or else the team's observations as one Box.

    Where a policy has several teams, which one it is joins the module's features.
    """

    def __init__(self, space: Space, model: ModelSettings) -> None:
        parts = dict(zip(space.keys, space.parts, strict=True))
        teams = width_of(parts["team"]) if "team" in parts else 0
        size = sum(width_of(leaf) for _, leaf in space.leaves) - teams
        super().__init__(parts.get("state") or Space.box(-math.inf, math.inf, (size,)), model)
        self.is_joined, self.teams = "state" not in parts, teams
        self.width += teams

    def forward(self, leaves: list[Tensor]) -> Tensor:
        seen = leaves[:-1] if self.teams else leaves
        features = super().forward([torch.cat(seen, 1)] if self.is_joined else seen)
        return torch.cat([features, leaves[-1]], 1) if self.teams else features


def _takes(make: Callable[..., Any], argument: str) -> bool:
    parameters = signature(make).parameters
    return argument in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())


def _takes_space(make: Callable[..., Any], arguments: dict[str, Any]) -> bool:
    """Whether its first parameter is for the space, and not an option such as `width=64`."""
    first = next(iter(signature(make).parameters.values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.name not in arguments and (first.default is first.empty or "space" in first.name)


def _nested(space: Space, leaves: list[Tensor]) -> Any:
    if space.nested:
        parts = [_nested(part, leaves) for part in space.parts]
        return dict(zip(space.keys, parts, strict=True)) if space.kind == "Dict" else tuple(parts)
    leaf = leaves.pop(0)
    return leaf if options_of(space) is not None else leaf.reshape(len(leaf), *space.shape or (1,))


def build_encoder(
    space: Space, model: ModelSettings, seats: int = 1
) -> LeafEncoder | BoardEncoder | UserEncoder:
    assert model.conv != "auto"
    if model.has_board:
        return BoardEncoder(space, model, seats if model.seat else 1)
    if not model.network:
        return LeafEncoder(space, model.conv)
    return (UserStateEncoder if isinstance(model, CentralModel) else UserEncoder)(space, model)
