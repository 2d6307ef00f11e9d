"""Soft policies that act together on the mean of their Q functions (Haarnoja et al. 2018)."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from sparring.errors import InputError
from sparring.policies.algorithms.q_learning.continuous.network import ContinuousQNetwork
from sparring.policies.algorithms.q_learning.soft import SoftQ
from sparring.policies.algorithms.q_learning.value_network import ValueNetwork
from sparring.policies.networks import Network, build_network
from sparring.policies.policy import Policy

MOST_SKILLS = 64


def compose(policies: Sequence[Policy]) -> Policy:
    """Its temperature is the mean of theirs. Their weights are copied."""
    if not 1 <= len(policies) <= MOST_SKILLS:
        raise InputError(f"compose takes 1 to {MOST_SKILLS} policies, not {len(policies)}.")
    by_agents = [{n.spec.agents: n.unwrapped for n in policy.networks.values()} for policy in policies]
    for number, own in enumerate(by_agents, 1):
        if own.keys() != by_agents[0].keys():
            raise InputError(
                f"To compose, policies must play the same agents and share them alike: "
                f"the first has {list(by_agents[0])}, and policy {number} has {list(own)}."
            )
    networks = {
        name: _composition([_skill(own[first.spec.agents], first, n) for n, own in enumerate(by_agents, 1)])
        for name, first in policies[0].networks.items()
    }
    return Policy(networks, attachments=policies[0].attachments)


def _skill(network: Network, first: Network, number: int) -> ValueNetwork:
    spec = network.spec
    if not isinstance(network, ValueNetwork) or network.temperature == 0:
        raise InputError(
            f"Only soft Q policies compose, and policy {number} is {spec.algorithm.name} with no "
            "temperature. Train it with soft-q or sac."
        )
    if network.memory_size or network.algorithm.risk < 1:
        setting = "model.memory" if network.memory_size else "algorithm.risk"
        raise InputError(f"Policy {number} was trained with {setting}, which does not compose.")
    for what, own, wanted in (
        ("observations", spec.observation, first.spec.observation),
        ("actions", spec.action, first.spec.action),
    ):
        if not (own == wanted if what == "actions" else own.is_like(wanted)):
            raise InputError(
                f"To compose, {what} must agree: the first has {wanted}, and policy {number} {own}."
            )
    return network


def _composition(skills: list[ValueNetwork]) -> Network:
    preset = SoftQ.named("soft-q")
    first = skills[0].spec
    spec = replace(
        first,
        algorithm=replace(
            preset, double=False, temperature=fmean(float(skill.current_temperature) for skill in skills)
        ),
        masked=any(skill.spec.masked for skill in skills),
        members=1,
        state=None,
        skills=tuple(skill.spec for skill in skills),
    )
    network = build_network(spec)
    assert isinstance(network, ValueNetwork)
    for copy, skill in zip(network.skills, skills, strict=True):
        copy.load_state_dict(skill.state_dict())
    if isinstance(network, ContinuousQNetwork) and network.box.is_open:
        network.cover_skills()
    return network
