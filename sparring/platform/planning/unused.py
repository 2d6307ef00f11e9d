"""Which of the user's keys have no effect on a run. Each algorithm declares its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from sparring.envs.catalog import ORIGINALS
from sparring.envs.spaces import Space
from sparring.platform.config import Config, user_keys
from sparring.platform.config.choices import as_asked
from sparring.platform.config.trees import flatten
from sparring.platform.planning.plan import Plan
from sparring.platform.planning.survey import Survey
from sparring.platform.rollout import lineup
from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.workload import Situation, Workload
from sparring.policies.networks import Network
from sparring.policies.networks.preprocessor import image_of

_TWINS = ("classic/connect_four", "classic/tictactoe")
_OF_A_POLICY = ("algorithm.", "model.")


def unused_keys(
    config: Config,
    plan: Plan,
    surveys: list[Survey],
    networks: dict[str, Network],
    loads: dict[str, Workload],
) -> Unused:
    """`config` is the one that was planned, in which the user's own values still stand."""
    given, asked = user_keys(config), dict(flatten(as_asked(config)))
    by_policy = {
        name: network.spec.algorithm.unused(_situation(plan, surveys, name, network, loads[name]))
        | _unused_batch(plan, int(network.spec.algorithm.batch))
        for name, network in networks.items()
    }
    of_run = (
        _unused_self_play(config, plan) | _unused_resources(config, surveys[0]) | _unused_evaluation(config)
    )
    unused = {
        key: reason
        for key in sorted(given)
        if (reason := of_run.get(key) or _reason_for_all(config, key, asked, by_policy))
    }
    # The user did not declare the symmetries of the built-in boards or their originals, so no warning is due.
    if plan.env.symmetries and not (
        isinstance(config.env, str) and config.env.startswith((*ORIGINALS, *_TWINS))
    ):
        reasons = [each.get("algorithm.symmetries") for each in by_policy.values()]
        if all(reasons) and "algorithm.symmetries" not in given:
            unused['The environment\'s metadata["symmetries"]'] = str(reasons[0])
    return unused


def _reason_for_all(
    config: Config, key: str, asked: Mapping[str, Any], by_policy: dict[str, Unused]
) -> str | None:
    """Why none of the policies that the key is meant for uses it, if so."""
    if asked[key] is None or asked[key] is False or (isinstance(asked[key], list) and not asked[key]):
        return None  # turning off what is absent does what it says
    for name, unused in by_policy.items():
        if key.startswith(prefix := f"policies.{name}."):
            return unused.get(_whole(key.removeprefix(prefix)))
    reasons = list(_reasons(config, key, asked, by_policy))
    return "; ".join(dict.fromkeys(reasons)) if len(reasons) == len(by_policy) else None


def _reasons(
    config: Config, key: str, asked: Mapping[str, Any], by_policy: dict[str, Unused]
) -> Iterator[str]:
    for name, unused in by_policy.items():
        if key.startswith("algorithm.") and config.algorithm_for(name).name != config.algorithm.name:
            yield f"policies.{name} names another algorithm"
        elif key.startswith(_OF_A_POLICY) and key != "algorithm.name" and f"policies.{name}.{key}" in asked:
            yield f"policies.{name} sets its own"
        elif _whole(key) in unused:
            yield unused[_whole(key)]


def _whole(key: str) -> str:
    """The setting that holds an entry such as model.network_args.width."""
    return ".".join(key.split(".")[:2])


def _situation(plan: Plan, surveys: list[Survey], name: str, network: Network, work: Workload) -> Situation:
    config, policy_spec, resources = plan.config, network.spec, plan.config.resources
    stages = [
        (each.spec, seats) for each in surveys if (seats := lineup.seats_of(each.spec, policy_spec.agents))
    ]
    return Situation(
        model=policy_spec.model,
        seats=len(policy_spec.agents),
        team=max(len(team) for spec, seats in stages for team in lineup.teams_around(config, spec, seats)),
        has_choices=bool(network.layout.choices),
        has_continuous_actions=not network.layout.discrete,
        has_symmetries=bool(plan.env.symmetries),
        has_state=plan.env.state is not None,
        observes_box=any(leaf.kind == "Box" for _, leaf in policy_spec.observation.leaves),
        observes_image=_has_image(policy_spec.observation),
        state_has_image=_has_image(policy_spec.state),
        standardises=any(
            each and each.standardises for each in (network.preprocessor, network.state_preprocessor)
        ),
        decisions=round(_round_steps(plan) * work.decisions),
        stale_rollouts=resources.overlaps,
        shaped=config.shaping is not None,
        warm_started=config.init is not None and bool(plan.initial[name]),
    )


def _has_image(space: Space | None) -> bool:
    return space is not None and any(image_of(leaf) for _, leaf in space.leaves)


def _round_steps(plan: Plan) -> int:
    resources = plan.config.resources
    return plan.rollout_steps * int(resources.envs_per_runner) * max(resources.runners, 1)


def _unused_batch(plan: Plan, batch: int) -> Unused:
    steps = _round_steps(plan)
    each_move = steps // plan.rollout_steps
    return {
        **unused_if(
            batch <= steps - each_move, f"all policies share one batch, of {steps:,} steps", "algorithm.batch"
        ),
        **unused_if(
            batch < each_move == steps,
            f"one move of all copies of the environment is {steps:,} steps",
            "algorithm.batch",
        ),
    }


def _unused_self_play(config: Config, plan: Plan) -> Unused:
    self_play, opponents = config.self_play, config.self_play.opponents
    of_pool = [f"self_play.{name}" for name in ("latest_share", "pool_size", "snapshot_every", "nash_games")]
    chosen = f"self_play.opponents is {opponents}"
    return {
        **unused_if(not self_play.uses_pool, chosen, "self_play.latest_share"),
        **unused_if(not self_play.exploiters, "self_play.exploiters is 0", "self_play.exploiter_steps"),
        **unused_if(
            self_play.exploiters and self_play.latest_share == 1,
            "self_play.latest_share is 1, so they are trained and measured, but never played",
            "self_play.exploiters",
        ),
        **unused_if(opponents in ("latest", "pool", "prioritized"), chosen, "self_play.nash_games"),
        **unused_if(
            opponents != "latest" and self_play.latest_share == 1,
            "self_play.latest_share is 1",
            "self_play.opponents",
        ),
        **unused_if(
            lineup.two_sides(config, plan.env) is None, "snapshots need two teams that learn", *of_pool
        ),
        **unused_if(config.teams and len(plan.agents) == 1, "the environment has one agent", "teams"),
    }


def _unused_resources(config: Config, first: Survey) -> Unused:
    resources, in_driver = config.resources, "resources.runners is 0, so the driver samples"
    of_runners = [f"resources.{name}" for name in ("cpus_per_runner", "gpus_per_runner", "max_staleness")]
    overlaps = resources.synchronous is False
    return {
        **unused_if(
            resources.synchronous is True and resources.max_staleness,
            "resources.synchronous is true",
            "resources.max_staleness",
        ),
        **unused_if(
            overlaps and not resources.max_staleness, "resources.max_staleness is 0", "resources.synchronous"
        ),
        **unused_if(overlaps and not resources.runners, in_driver, "resources.synchronous"),
        **unused_if(not resources.runners, in_driver, *of_runners),
        **unused_if(
            resources.address and not (resources.runners or resources.learners),
            "resources.runners and resources.learners are 0, so all runs in this process",
            "resources.address",
        ),
        **unused_if(
            first.fixed_copies not in (None, resources.envs_per_runner),
            f"the vector environment has {first.fixed_copies} copies of its own",
            "resources.envs_per_runner",
        ),
    }


def _unused_evaluation(config: Config) -> Unused:
    """The block's other keys are still the defaults of `sparring evaluate`."""
    evaluation, off = config.evaluation, "evaluation.episodes is 0, so training evaluates nothing"
    keys = ["evaluation.every_seconds", *(["evaluation.against"] if evaluation.against else [])]
    return unused_if(not evaluation.episodes, off, *keys)
