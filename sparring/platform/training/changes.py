"""What may change when a run goes on."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.platform.config import Config, config_data
from sparring.platform.config.building import refuse_missing
from sparring.platform.config.comparing import differences, with_live_values
from sparring.platform.config.restoring import GIVEN, parse_saved_config
from sparring.platform.planning.plan import Plan
from sparring.platform.planning.saved import as_saved
from sparring.platform.runs import RunFolder
from sparring.policies.arguments import saved_setting
from sparring.policies.files import load_policy
from sparring.policies.spec import PolicySpec

_NAME = "algorithm.name"
FIXED = {
    "output": "a run stays in its folder",
    "init": "the weights come from the checkpoint",
    "metrics": "the checkpoint holds the latest episodes' metrics",
}


def resubmitted(folder: RunFolder, config: Config) -> Config:
    """The run's complete config with the new `stop`, if `config` is the one that it was started from."""
    given = folder.read_text(GIVEN)
    # Without the file, only the complete config shows that it is the same run.
    first = parse_saved_config(given, f"{folder.path}/{GIVEN}") if given else folder.config
    keys = differences(folder.config, config) and differences(first, config)
    # Until it is planned, a config that names no algorithm looks like one that names the usual one.
    if _NAME in folder.config.provenance.chosen and _NAME in config.provenance.given:
        keys = keys or [_NAME] * (config.algorithm.name != folder.config.algorithm.name)
    if keys:
        raise InputError(
            f"{folder.path} already holds a run with another {', '.join(keys[:5])}. Choose another "
            "`output`, or go on with `sparring resume` and the changes."
        )
    return with_live_values(folder.config, config)


def check_settings(old: Config, new: Config) -> None:
    refuse_missing(new, ["init"])
    for key, reason in FIXED.items():
        if config_data(old)[key] != config_data(new)[key]:
            raise InputError(f"`{key}` cannot change when a run is resumed: {reason}.")
    if len(new.curriculum) < len(old.curriculum):
        raise InputError("`curriculum` cannot lose stages when a run is resumed: it may be in one of them.")


def fit_to_checkpoint(checkpoint: Path, plan: Plan) -> Plan:
    """Refuses a plan that the saved weights do not fit, and gives the others what they were saved with."""
    saved = {name: network.spec for name, network in load_policy(checkpoint, trust=True).networks.items()}
    if list(saved) != list(plan.policy_specs):
        raise InputError(f"The checkpoint holds the policies {list(saved)}, not {list(plan.policy_specs)}.")
    for name, policy_spec in plan.policy_specs.items():
        if saved[name].masked and not policy_spec.masked:
            raise InputError(
                f'Masking cannot end when a run is resumed: policy "{name}" was saved with action masks.'
            )
        old, new = _structure(saved[name]), _structure(policy_spec)
        for part in (part for part in old if old[part] != new.get(part)):
            raise InputError(
                f'{part} cannot change when a run is resumed: policy "{name}" was saved with '
                f"{old[part]}, not {new.get(part)}."
            )
    policy_specs = {name: as_saved(each, saved[name]) for name, each in plan.policy_specs.items()}
    return replace(plan, policy_specs=policy_specs)


def _structure(policy_spec: PolicySpec) -> dict[str, Any]:
    # As they are saved, with lists for tuples.
    parts = [policy_spec.algorithm.structure, policy_spec.to_json()["model"]]
    algorithm, model = json.loads(json.dumps(parts, default=saved_setting))
    return {
        **algorithm,
        **{f"model.{key}": value for key, value in model.items() if key != "precision"},
        "The list of agents": list(policy_spec.agents),
        "The observation space": policy_spec.observation,
        "The action space": policy_spec.action,
        "The size of a team": policy_spec.members,
        "The global state": policy_spec.state,
    }
