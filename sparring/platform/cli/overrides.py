"""The `key=value` arguments that each command uses. It warns of the others."""

from __future__ import annotations

from collections.abc import Sequence

from sparring.platform.config import Config, Evaluation, Stage, load_config
from sparring.platform.config.loader import nest
from sparring.platform.config.trees import flatten
from sparring.platform.config.unused import keys_outside, warn_of

ENVIRONMENT = ("env", "env_args", "wrappers", "resources.env_timeout")
_LAST_STAGE = (*ENVIRONMENT, "curriculum", "evaluation.env_args")
_SEATS = ("policies.*.agents", "policies.*.fixed", "teams")
_EPISODES = (*_LAST_STAGE, *_SEATS, "seed", "evaluation.max_steps", "evaluation.openings")
_PLAYING = (*_EPISODES, "evaluation.greedy")
_LEARNING = ("algorithm", "model", "policies", "curiosity", "hindsight", "shaping", "demonstrations")

USED = {
    "check": ENVIRONMENT,
    "evaluate": (*_PLAYING, "metrics", "evaluation.episodes", "evaluation.against"),
    "record": (*_PLAYING, "evaluation.episodes", "evaluation.against"),
    "play": (*_LAST_STAGE, "seed"),
    "tournament": (
        *_PLAYING,
        "evaluation.episodes",
        "evaluation.against",
        "resources.runners",
        "resources.address",
        "tracking.uri",
    ),
    "exploitability": _LAST_STAGE,
    "exploitability --best-response": (
        *_EPISODES,
        *_LEARNING,
        "metrics",
        "resources",
        "stop",
        "evaluation.episodes",
    ),
}


def overridden(base: Config | None, assignments: Sequence[str] | None, command: str) -> Config:
    """A run's config with the command's arguments on top."""
    config = load_config(base, assignments or [])
    warn_of_unused(config, assignments, command)
    table = nest(assignments or [])
    changed = set(table.get("env_args") or ()) - set((table.get("evaluation") or {}).get("env_args") or ())

    def uncovered[Layer: (Stage, Evaluation)](block: Layer) -> Layer:
        """`evaluation.env_args` takes precedence over `env_args`, and would hide the change."""
        kept = {name: value for name, value in block.env_args.items() if name not in changed}
        return block.model_copy(update={"env_args": kept})

    stages = [uncovered(stage) for stage in config.curriculum]
    return config.model_copy(update={"curriculum": stages, "evaluation": uncovered(config.evaluation)})


def warn_of_unused(config: Config, assignments: Sequence[str] | None, command: str) -> None:
    keys = keys_set_by(assignments) - ({"tracking"} if config.tracking is False else set())
    for key in keys_outside(keys, USED[command]):
        is_saved = command != "check" and key.partition(".")[0] in ("algorithm", "model")
        reason = "plays the policy as it was saved" if is_saved else "does not use it"
        warn_of({key: f"`sparring {command}` {reason}"})


def keys_set_by(assignments: Sequence[str] | None) -> set[str]:
    return {key for key, _ in flatten(nest(assignments or []))}
