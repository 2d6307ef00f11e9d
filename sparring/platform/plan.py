"""From a config to a plan: the environment surveyed, every seat assigned, and every `auto` decided."""

from __future__ import annotations

import glob
import math
import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from torch import Tensor

from sparring.envs.protocol import EnvSpec, Group
from sparring.envs.spaces import ObservationLayout
from sparring.errors import InputError
from sparring.platform.config import Config, PolicyEntry
from sparring.platform.planning import lineup
from sparring.platform.planning.aids import check_aids, load_demonstrations
from sparring.platform.planning.defaults import Workload, choose_gamma
from sparring.platform.planning.families import defaults_for
from sparring.platform.planning.limits import check_blueprint, check_pool
from sparring.platform.planning.memory import check_memory
from sparring.platform.planning.prediction import with_followed
from sparring.platform.planning.survey import Survey, expected_steps, survey
from sparring.platform.planning.warm_start import initial_weights, with_model_of, with_skills_of
from sparring.platform.sampling.central import central_space
from sparring.platform.sampling.opponents import Opponent, find_opponent, load_networks, seed_for
from sparring.policies.aids.curiosity import curious
from sparring.policies.aids.demonstrations import demonstrated
from sparring.policies.blueprint import Blueprint
from sparring.policies.experience.decisions import Decisions
from sparring.policies.fit import require_fit
from sparring.policies.networks import Network, build_network
from sparring.policies.settings import DeepSettings, ModelSettings, Settings, TableSettings
from sparring.policies.trainers import Trainer, build_trainer
from sparring.policies.trainers.peers import ALONE, Peers


@dataclass(frozen=True)
class Plan:
    config: Config
    """Complete: planning it again gives the same plan."""
    env: EnvSpec
    agents: tuple[str, ...]
    """Over all stages of the curriculum."""
    blueprints: dict[str, Blueprint]
    fixed: list[tuple[tuple[str, ...], Opponent]]
    initial: dict[str, dict[str, Tensor]]
    """Weights from `init`."""
    rollout_steps: int
    """Moves of a runner's whole batch in each round."""
    threads: int = 1
    demonstrations: dict[str, Decisions] = field(default_factory=dict)

    @property
    def learning_agents(self) -> tuple[str, ...]:
        return tuple(agent for blueprint in self.blueprints.values() for agent in blueprint.agents)

    def networks(self) -> dict[str, Network]:
        networks = {}
        for index, (name, blueprint) in enumerate(self.blueprints.items()):
            networks[name] = build_network(blueprint, seed_for(self.config.seed, index))
            networks[name].load_state_dict(self.initial.get(name, {}), strict=False)
        return networks

    def trainer(self, name: str, network: Network, seed: int, peers: Peers = ALONE) -> Trainer:
        """A policy's trainer, with the aids that work where it learns."""
        trainer = build_trainer(network, seed, peers)
        if name in self.demonstrations:
            trainer = demonstrated(trainer, self.demonstrations[name], seed_for(seed, 1))
        return (
            curious(trainer, self.config.curiosity, seed_for(seed, 2)) if self.config.curiosity else trainer
        )


def make_plan(config: Config) -> Plan:
    """Raises InputError for anything in the config that does not fit the environment."""
    entries = config.policies if isinstance(config.policies, dict) else {}
    blocks = [config.algorithm, *map(config.settings_for, entries)]
    plays = config.self_play.negamax is True or bool(config.stop.episodes) or any(map(_needs_play, blocks))
    surveys = [survey(config, stage, plays and not stage) for stage in range(len(config.curriculum) + 1)]
    specs = [each.spec for each in surveys]
    config = config.model_copy(update={"metrics": dict(specs[0].metrics) | config.metrics})
    spaces = lineup.spaces_by_agent(specs)
    lineup.check_teams(config, spaces)
    assigned = lineup.assign(config, spaces)

    fixed = [
        (assigned.pop(name), find_opponent(e.fixed)) for name, e in entries.items() if e.fixed is not None
    ]
    if not assigned:
        raise InputError("Every policy is fixed, so there is nothing to train.")
    for agents, opponent in fixed:
        for spec in specs:
            opponent.cast(spec, lineup.seats_of(spec, agents))
    for name, agents in assigned.items():
        group = spaces[agents[0]]
        require_fit(config.settings_for(name), agents[0], group.observation, group.action)

    loads = {name: _workload(config, surveys, spaces[agents[0]], agents) for name, agents in assigned.items()}
    copies, rollout_steps = _rounds(config, surveys[0], loads)
    batch = copies * rollout_steps * max(config.resources.runners, 1)
    start = load_networks(config.init) if config.init else {}
    blueprints, followed = {}, {}
    for name, agents in assigned.items():
        work = loads[name]
        settings = choose_gamma(config.settings_for(name), work)
        defaults = defaults_for(settings)
        model = defaults.choose_model(with_model_of(start, agents, config.model_for(name)), settings, work)
        settings = defaults.choose_settings(config, settings, model, work, batch)
        blueprints[name] = with_skills_of(start, _blueprint(config, specs, spaces, agents, settings, model))
        blueprints[name], followed[name] = with_followed(blueprints[name], specs[0])
        check_blueprint(blueprints[name])
        check_memory(blueprints[name], work, copies)
    check_aids(config, blueprints)

    complete = _complete(config, blueprints, copies, _uses_negamax(config, surveys[0], blueprints))
    plan = Plan(complete, specs[0], tuple(spaces), blueprints, fixed, {}, rollout_steps)
    networks = plan.networks()
    check_pool(config, specs[0], networks)
    _check_evaluation(complete, networks)
    initial = initial_weights(start, networks)
    return replace(
        plan,
        initial={name: initial.get(name, {}) | weights for name, weights in followed.items()},
        threads=_threads(config, networks, loads),
        demonstrations=load_demonstrations(config, networks),
    )


def _needs_play(settings: Settings) -> bool:
    """Whether its defaults depend on more than the first moves."""
    return "auto" in (settings.gamma, getattr(settings, "temperature", 0)) or isinstance(
        settings, TableSettings
    )


def _workload(config: Config, surveys: list[Survey], group: Group, agents: tuple[str, ...]) -> Workload:
    first, seats = surveys[0], lineup.seats_of(surveys[0].spec, agents)
    # Where seats take turns, only the first has moved when an episode starts.
    decisions = max(
        max(each.acting[own].sum(), len(own) / len(each.spec.agents))
        for each in surveys
        if (own := lineup.seats_of(each.spec, agents))
    )
    reward = first.reward[seats].sum() / decisions
    return Workload(
        group.observation,
        group.action,
        float(decisions),
        float(reward),
        first.spec.vectorised,
        first.spec.frames,
        first.seen[first.spec.place_of(seats[0])[0]]
        if seats
        else ObservationLayout(group.observation).empty(0),
        expected_steps(config, first),
        first.time_limit,
    )


def _rounds(config: Config, first: Survey, loads: dict[str, Workload]) -> tuple[int, int]:
    """Copies in each runner, and their moves in a round. All policies share one rollout."""
    blocks = [(config.settings_for(name), work) for name, work in loads.items()]
    copies = first.fixed_copies or config.resources.envs_per_runner
    if copies == "auto":
        copies = min(defaults_for(each).choose_copies(config, each, work) for each, work in blocks)
    deciding = [block for block in blocks if block[0].batch != "auto"] or blocks
    batch = max(defaults_for(each).choose_batch(config, each, work, copies) for each, work in deciding)
    return copies, math.ceil(batch / (copies * max(config.resources.runners, 1)))


def _blueprint(
    config: Config,
    specs: list[EnvSpec],
    spaces: lineup.Spaces,
    agents: tuple[str, ...],
    settings: Settings,
    model: ModelSettings,
) -> Blueprint:
    group = spaces[agents[0]]
    blueprint = Blueprint(agents, group.observation, group.action, bool(group.mask), settings, model)
    if not settings.learns_as_team:
        return replace(blueprint, symmetries=specs[0].symmetries, frames=specs[0].frames)
    stages = [(spec, seats) for spec in specs if (seats := lineup.seats_of(spec, agents))]
    teams = [(spec, lineup.teams_around(config, spec, seats)) for spec, seats in stages]
    members = max(sum(spec.agents[seat] in agents for seat in team) for spec, own in teams for team in own)
    return replace(blueprint, members=members, state=central_space(teams) if settings.sees_state else None)


def _uses_negamax(config: Config, first: Survey, blueprints: dict[str, Blueprint]) -> bool:
    blueprint = next(iter(blueprints.values()))
    needs = {
        "two agents that share one policy": len(first.spec.agents) == len(blueprint.agents) == 2,
        "an algorithm that is not for teams": not blueprint.settings.learns_as_team,
        "a model without memory": blueprint.model.memory == "none",
        "agents that move in turn": first.takes_turns,
        "rewards that sum to zero": first.zero_sum,
    }
    unmet = [need for need, holds in needs.items() if not holds]
    if config.self_play.negamax == "auto":
        return first.spec.negamax and not unmet
    if config.self_play.negamax and unmet:
        raise InputError(f"self_play.negamax needs {unmet[0]}. Set it to auto or false.")
    return config.self_play.negamax


def _complete(config: Config, blueprints: dict[str, Blueprint], copies: int, negamax: bool) -> Config:
    update: dict[str, Any] = {
        "resources": config.resources.model_copy(update={"envs_per_runner": copies}),
        "self_play": config.self_play.model_copy(update={"negamax": negamax}),
    }
    entries = config.policies if isinstance(config.policies, dict) else {}
    first, *others = ((blueprint.settings, blueprint.model) for blueprint in blueprints.values())
    if all(other == first for other in others) and not any(e.algorithm or e.model for e in entries.values()):
        return config.model_copy(update=update | {"algorithm": first[0], "model": first[1]})
    table = dict(entries)
    for name, blueprint in blueprints.items():
        entry = entries.get(name) or PolicyEntry(agents=[glob.escape(agent) for agent in blueprint.agents])
        blocks = {
            "algorithm": _changes(blueprint.settings, config.algorithm),
            "model": _changes(blueprint.model, config.model),
        }
        table[name] = entry.model_copy(update=blocks)
    return config.model_copy(update=update | {"policies": table})


def _changes(block: Settings | ModelSettings, base: Settings | ModelSettings) -> dict[str, Any]:
    own, shared = asdict(block), asdict(base)
    if own.get("name") != shared.get("name"):
        return own
    return {key: value for key, value in own.items() if value != shared[key]}


def _check_evaluation(config: Config, networks: dict[str, Network]) -> None:
    from sparring.platform.evaluation import check

    if config.evaluation.episodes and (config.evaluation.against or config.evaluation.env_args):
        for against in [None, *config.evaluation.against]:
            check(config, networks, against)


def _threads(config: Config, networks: dict[str, Network], loads: dict[str, Workload]) -> int:
    """One thread beats more on small networks."""
    heavy = any(
        loads[name].is_visual or sum(p.numel() for p in network.parameters()) * int(settings.minibatch) > 1e9
        for name, network in networks.items()
        if isinstance(settings := network.blueprint.settings, DeepSettings)
    )
    return min(max((os.cpu_count() or 1) - config.resources.runners, 1), 8) if heavy else 1
