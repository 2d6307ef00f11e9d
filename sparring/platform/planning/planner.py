"""Makes a plan: probes the environment, maps agents to policies, and resolves every `auto`."""

from __future__ import annotations

import math
from dataclasses import replace

from sparring.envs.protocol import EnvSpec
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.config.choices import with_choices
from sparring.platform.config.own_algorithm import refuse_unchosen
from sparring.platform.config.unused import warn_or_hold
from sparring.platform.evaluation import check
from sparring.platform.planning.compatibility import require_fit
from sparring.platform.planning.completion import completed
from sparring.platform.planning.games import (
    description,
    game_of,
    openings_for,
    with_algorithm_for,
    with_one_policy,
)
from sparring.platform.planning.memory import checked_memory
from sparring.platform.planning.negamax import uses_negamax
from sparring.platform.planning.plan import Plan
from sparring.platform.planning.pool import check_pool
from sparring.platform.planning.prediction import with_followed
from sparring.platform.planning.search import check_search
from sparring.platform.planning.survey import Survey, survey_stages
from sparring.platform.planning.unused import unused_keys
from sparring.platform.planning.warm_start import initial_weights, with_model_of, with_skills_of
from sparring.platform.planning.workload import workload_of
from sparring.platform.planning.wrappers import check_wrappers, load_demonstrations
from sparring.platform.process.threads import choose_threads
from sparring.platform.rollout import lineup
from sparring.platform.rollout.central import central_space
from sparring.platform.rollout.lineup import Agents
from sparring.platform.rollout.opponents import Opponent, find_opponent, load_networks
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.workload import Workload
from sparring.policies.networks import Network
from sparring.policies.settings import ModelSettings
from sparring.policies.spec import PolicySpec


def make_plan(config: Config) -> Plan:
    """Raises InputError for what in the config does not fit, and warns of what has no effect."""
    surveys = survey_stages(config)
    specs = [each.spec for each in surveys]
    config = config.model_copy(update={"metrics": dict(specs[0].metrics) | config.metrics})
    spaces = lineup.spaces_by_agent(specs)
    lineup.check_teams(config, spaces)
    game, start = game_of(config, surveys[0]), load_networks(config.init) if config.init else {}
    asked = with_algorithm_for(game, config, surveys[0], start)
    config = with_one_policy(game, asked, surveys[0], start)
    assigned, fixed = _learning_and_fixed(config, specs, spaces)
    for name, agents in assigned.items():
        group = spaces[agents[0]]
        require_fit(config.algorithm_for(name), agents[0], group.observation, group.action)

    loads = {
        name: workload_of(config, surveys, spaces[agents[0]], agents, game.kind if game else None)
        for name, agents in assigned.items()
    }
    copies, rollout_steps = _rounds(config, surveys[0], loads)
    batch = copies * rollout_steps * max(config.resources.runners, 1)
    policy_specs, followed, memory = {}, {}, {}
    for name, agents in assigned.items():
        work = loads[name]
        algorithm = config.algorithm_for(name).choose_gamma(work)
        model = algorithm.choose_model(with_model_of(start, agents, config.model_for(name)), work)
        algorithm = algorithm.choose_settings(model, work, batch)
        refuse_unchosen(algorithm)
        policy_specs[name] = with_skills_of(
            start, _policy_spec(config, specs, spaces, agents, algorithm, model)
        )
        policy_specs[name], followed[name] = with_followed(policy_specs[name], specs[0])
        algorithm.check(policy_specs[name])
        if config.provenance.is_known:
            algorithm.check_size(policy_specs[name])
        memory[name] = checked_memory(policy_specs[name], work, copies)
    check_wrappers(config, policy_specs)

    negamax, openings = uses_negamax(config, surveys[0], policy_specs), openings_for(game, config, surveys[0])
    complete = with_choices(
        asked, completed(config, policy_specs, copies, negamax=negamax, openings=openings)
    )
    plan = Plan(complete, specs[0], tuple(spaces), policy_specs, fixed, {}, rollout_steps)
    networks = plan.networks()
    check_search(config, networks)
    check_pool(config, specs[0], networks)
    _check_evaluation(complete, networks)
    initial = initial_weights(start, networks)
    plan = replace(
        plan,
        initial={name: initial.get(name, {}) | weights for name, weights in followed.items()},
        threads=choose_threads(networks.values(), config.resources.runners),
        may_compete=len(spaces) == 2
        and bool(game or (surveys[0].takes_turns and not surveys[0].shares_rewards)),
        memory=memory,
        game=description(game, complete, surveys[0]),
        demonstrations=load_demonstrations(config, networks),
    )
    warn_or_hold(unused_keys(asked, plan, surveys, networks, loads))
    return plan


def _learning_and_fixed(
    config: Config, specs: list[EnvSpec], spaces: lineup.Spaces
) -> tuple[dict[str, Agents], list[tuple[Agents, Opponent]]]:
    assigned = lineup.assign(config, spaces)
    fixed = [
        (assigned.pop(name), find_opponent(e.fixed))
        for name, e in config.entries.items()
        if e.fixed is not None
    ]
    if not assigned:
        raise InputError("Every policy is fixed, so there is nothing to train.")
    for agents, opponent in fixed:
        for spec in specs:
            opponent.assign_seats(spec, lineup.seats_of(spec, agents))
    return assigned, fixed


def _rounds(config: Config, first: Survey, loads: dict[str, Workload]) -> tuple[int, int]:
    """Environments in each runner, and the rollout's length. All policies share one rollout."""
    blocks = [(config.algorithm_for(name), work) for name, work in loads.items()]
    copies = first.fixed_copies or config.resources.envs_per_runner
    if copies == "auto":
        copies = min(each.choose_copies(work) for each, work in blocks)
    given = [each.batch for each, _ in blocks if each.batch != "auto"]
    batch = max(given or [each.choose_batch(work, copies) for each, work in blocks])
    return copies, math.ceil(batch / (copies * max(config.resources.runners, 1)))


def _policy_spec(
    config: Config,
    specs: list[EnvSpec],
    spaces: lineup.Spaces,
    agents: Agents,
    algorithm: Algorithm,
    model: ModelSettings,
) -> PolicySpec:
    group = spaces[agents[0]]
    policy_spec = PolicySpec(agents, group.observation, group.action, bool(group.mask), algorithm, model)
    own_actions = next((own for spec in specs if (own := spec.own_actions_of(agents))), ())
    policy_spec = replace(policy_spec, own_actions=own_actions)
    if not algorithm.learns_as_team:
        return replace(policy_spec, symmetries=specs[0].symmetries, frames=specs[0].frames)
    stages = [(spec, seats) for spec in specs if (seats := lineup.seats_of(spec, agents))]
    teams = [(spec, lineup.teams_around(config, spec, seats)) for spec, seats in stages]
    members = max(sum(spec.agents[seat] in agents for seat in team) for spec, own in teams for team in own)
    return replace(policy_spec, members=members, state=central_space(teams) if algorithm.sees_state else None)


def _check_evaluation(config: Config, networks: dict[str, Network]) -> None:
    if config.evaluation.episodes and (config.evaluation.against or config.evaluation.env_args):
        for against in [None, *config.evaluation.against]:
            check(config, networks, against)
