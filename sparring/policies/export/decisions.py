"""Each family's greedy decision, in tensors from end to end. In `choose`, NumPy takes the last steps."""

from functools import singledispatch
from typing import NamedTuple

import torch
from torch import Tensor

from sparring.policies.algorithms.bandits.network import Arms, LinearArms
from sparring.policies.algorithms.q_learning.continuous.network import ContinuousQNetwork
from sparring.policies.algorithms.q_learning.network import QNetwork
from sparring.policies.algorithms.tabular.network import Predictor, Table
from sparring.policies.losses.softmax import only_legal
from sparring.policies.losses.values import soft_policy
from sparring.policies.networks import Network
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Inputs
from sparring.policies.networks.cells import Cells
from sparring.policies.networks.tabular import TabularNetwork


class Decision(NamedTuple):
    action: Tensor
    """Rows for the environment, not yet clipped."""
    probabilities: Tensor
    memory: Tensor


@singledispatch
def decide(network: Network, inputs: Inputs) -> Decision:
    raise NotImplementedError(f"{type(network).__name__} has no greedy decision to export.")


@decide.register
def _(network: ActorCritic, inputs: Inputs) -> Decision:
    actor, is_choice = network.actor, network.layout.is_choice
    outputs, memory = network.outputs(inputs, False)
    means = outputs[:, network.layout.mask_width :]
    parts = [torch.tensor(actor.centre) + torch.tensor(actor.radius) * means] if actor.numbers else []
    probabilities = outputs[:, :0]
    if actor.choices:
        parts.insert(0, actor.log_policy(outputs, inputs.mask).argmax(2).double())
        probabilities = network.probabilities(inputs)
    as_in_the_space = (~is_choice).argsort(stable=True).argsort()
    return Decision(torch.cat(parts, 1)[:, torch.tensor(as_in_the_space)], probabilities, memory)


@decide.register
def _(network: QNetwork, inputs: Inputs) -> Decision:
    assessment = network.assess(inputs)
    worth = only_legal(network.worth(assessment.q, assessment.prediction), assessment.legal)
    return _among_combinations(network, worth, network.policy(assessment)[0], assessment.memory)


@decide.register
def _(network: ContinuousQNetwork, inputs: Inputs) -> Decision:
    features, memory = network.features(inputs)
    cube = network.best(features).tanh()
    return Decision(
        torch.tensor(network.box.centre) + torch.tensor(network.box.radius) * cube, cube[:, :0], memory
    )


@decide.register
def _(network: TabularNetwork, inputs: Inputs) -> Decision:
    worth, legal = _estimates(network, inputs), _legal(network, inputs)
    policy, _ = soft_policy(worth, legal, network.temperature)
    return _among_combinations(network, only_legal(worth, legal), policy, inputs.memory)


@decide.register
def _(network: Predictor, inputs: Inputs) -> Decision:
    if network.followed is not None:
        return decide(network.followed, network.as_followed(inputs))
    legal = _legal(network, inputs).float()
    return _among_combinations(network, legal, legal / legal.sum(1, keepdim=True), inputs.memory)


def _among_combinations(network: Network, worth: Tensor, policy: Tensor, memory: Tensor) -> Decision:
    """worth, policy: [decision, combination of choices]"""
    choices = network.layout.choices
    joint, axes = policy.unflatten(1, choices), set(range(1, len(choices) + 1))
    by_option = torch.cat([joint.sum(sorted(axes - {axis})) for axis in axes], 1) if choices[1:] else policy
    return Decision(torch.tensor(network.layout.combinations)[worth.argmax(1)], by_option, memory)


def _legal(network: Network, inputs: Inputs) -> Tensor:
    options = torch.tensor(network.layout.combined_options)
    if not inputs.mask.shape[1]:
        return torch.ones(inputs.mask.shape[0], len(options), dtype=torch.bool)
    return inputs.mask[:, options].all(-1)


def _estimates(network: TabularNetwork, inputs: Inputs) -> Tensor:
    if isinstance(network, Table):
        return network.q[_states(network.cells, inputs)]
    assert isinstance(network, Arms)
    seat = inputs.seat * int(network.knows_seat)
    if not isinstance(network, LinearArms):
        return network.mean[_states(network.cells, inputs) if network.cells else seat]
    features = torch.cat(network.preprocessor(inputs.observation, exact=True), 1) - network.origin
    weights = network.weights[seat]
    linear = (weights[..., :-1] * features[:, None]).sum(2) + weights[..., -1]
    return torch.where(network.varies > 0, linear, network.mean[seat])


def _states(cells: Cells, inputs: Inputs) -> Tensor:
    parts, low, gain = map(torch.tensor, (cells.parts, cells.low, cells.gain))
    digits = ((inputs.observation - low) * gain).clamp(min=0).minimum(parts - 1).long()
    by_seat = int(cells.parts.prod())
    within = (digits * torch.tensor(by_seat // cells.parts.cumprod())).sum(1)
    return within + by_seat * inputs.seat if cells.seats > 1 else within
