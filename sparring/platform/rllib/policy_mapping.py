"""RLlib's `multi_agent` settings as a table of `policies`."""

import glob
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.policy.policy import PolicySpec

from sparring.envs.protocol import Request
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.process.seeding import own_globals
from sparring.platform.process.watchdog import watched
from sparring.platform.rollout.stages import make_stage

TRIES = 64
"""Calls of the mapping function for each agent, to find out whether it draws at random."""
_INSTEAD = "For opponents that change, use self_play.opponents."


def policy_table(config: Config, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if the settings leave the config's own `policies` as they are."""
    listed, trained = given.get("policies"), given.get("policies_to_train")
    if listed is None and "policy_mapping_fn" not in given:
        if trained is not None:
            _check_trained([name for name, entry in config.entries.items() if entry.fixed is None], trained)
        return None
    for name, spec in listed.items() if isinstance(listed, Mapping) else ():
        if not is_empty(spec):
            raise InputError(
                f'RLlib\'s policies: "{name}" must have an empty PolicySpec. Its spaces are those of its '
                "agents, and algorithm_config_overrides_per_module takes its settings."
            )
    mapping = given.get("policy_mapping_fn", lambda agent, episode: DEFAULT_MODULE_ID)
    agents: dict[str, list[str]] = {}
    with own_globals(config.seed):
        for agent in watched(config, _agent_ids, config):
            agents.setdefault(_policy_of(agent, mapping), []).append(glob.escape(str(agent)))
    if listed is not None and set(listed) != set(agents):
        raise InputError(
            f"RLlib's policies are {sorted(listed)}, but policy_mapping_fn gives the agents "
            f"{sorted(agents)}. They must be the same. {_INSTEAD}"
        )
    if trained is not None:
        _check_trained(list(agents), trained)
    return {name: {"agents": own} for name, own in agents.items()}


def is_empty(spec: Any) -> bool:
    """A PolicySpec, or the tuple that RLlib makes of one."""
    return not any(spec.get_state() if isinstance(spec, PolicySpec) else spec or ())


def _agent_ids(config: Config) -> list[Any]:
    """As the environment gives them, which need not be as text."""
    found: dict[Any, None] = {}
    for stage in range(len(config.curriculum) + 1):
        with closing(make_stage(config, stage, Request())) as env:
            found |= dict.fromkeys(getattr(env, "agent_ids", env.spec.agents))
    return list(found)


def _policy_of(agent: Any, mapping: Callable[..., str]) -> str:
    rule = f"RLlib's policy_mapping_fn must give each agent one policy, whatever the episode. {_INSTEAD}"
    try:
        names = {mapping(agent, _NoEpisode()) for _ in range(TRIES)}
    except Exception as error:
        raise InputError(f"{rule} For {agent!r} it raised {error!r}.") from error
    if len(names) > 1:
        raise InputError(rule)
    return names.pop()


class _NoEpisode:
    """Any use of it raises."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]


def _check_trained(names: list[str], trained: Any) -> None:
    if callable(trained) or set(trained) != set(names or [DEFAULT_MODULE_ID]):
        raise InputError(
            "RLlib's policies_to_train must list the very policies that learn. For seats that do not "
            "learn, give an entry of Sparring's `policies` a `fixed` opponent."
        )
