"""Writes what was decided back into the config, so that training from it repeats the run."""

import glob
from typing import Any

from sparring.platform.config import Config, PolicyEntry
from sparring.platform.config.block import spelling
from sparring.platform.config.schema import as_tree
from sparring.policies.algorithms import Algorithm
from sparring.policies.settings import ModelSettings
from sparring.policies.spec import PolicySpec


def completed(config: Config, policy_specs: dict[str, PolicySpec], copies: int, **self_play: Any) -> Config:
    update: dict[str, Any] = {
        "resources": config.resources.model_copy(update={"envs_per_runner": copies}),
        "self_play": config.self_play.model_copy(update=self_play),
    }
    entries = config.entries
    first, *others = ((policy_spec.algorithm, policy_spec.model) for policy_spec in policy_specs.values())
    if all(other == first for other in others) and not any(e.algorithm or e.model for e in entries.values()):
        return config.model_copy(update=update | {"algorithm": first[0], "model": first[1]})
    table = dict(entries)
    for name, policy_spec in policy_specs.items():
        entry = entries.get(name) or PolicyEntry(agents=[glob.escape(agent) for agent in policy_spec.agents])
        blocks = {
            "algorithm": _changes(policy_spec.algorithm, config.algorithm, entry.algorithm),
            "model": _changes(policy_spec.model, config.model, entry.model),
        }
        table[name] = entry.model_copy(update=blocks)
    return config.model_copy(update=update | {"policies": table})


def _changes(
    block: Algorithm | ModelSettings, base: Algorithm | ModelSettings, given: dict[str, Any] | None
) -> dict[str, Any]:
    own, shared, kept = as_tree(block), as_tree(base), set(map(spelling, given or {}))
    if own.get("name") != shared.get("name"):
        return own
    return {key: value for key, value in own.items() if value != shared[key] or key in kept}
