"""Writes what was decided back into the config, so that training from it repeats the run."""

import glob
from dataclasses import asdict
from typing import Any

from sparring.platform.config import Config, PolicyEntry
from sparring.policies.blueprint import Blueprint
from sparring.policies.settings import ModelSettings, Settings


def completed(config: Config, blueprints: dict[str, Blueprint], copies: int, negamax: bool) -> Config:
    update: dict[str, Any] = {
        "resources": config.resources.model_copy(update={"envs_per_runner": copies}),
        "self_play": config.self_play.model_copy(update={"negamax": negamax}),
    }
    entries = config.entries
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
