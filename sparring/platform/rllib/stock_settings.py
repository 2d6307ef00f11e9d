"""RLlib's own settings, most of which configure parts that Sparring replaces."""

from collections.abc import Collection

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

from sparring.platform.config.unused import keys_outside
from sparring.policies.algorithms.base import Unused

_USED = ("env_config", "evaluation_interval", "log_level", "log_sys_usage", "logger_*", "callbacks_class")
_CALLBACKS = ("algorithm_init", "train_result", "evaluate_start", "evaluate_end", "checkpoint_loaded")
_REWRITTEN = ("origin", "changes", "policies", "_is_frozen")
"""By Sparring or by RLlib itself, so a change says nothing of the user."""


def unused_stock_settings(config: AlgorithmConfig, mirrored: Collection[str]) -> Unused:
    """Those that were changed, and that neither Sparring nor RLlib's base classes read."""
    usual, own = vars(type(config)()), vars(config)
    changed = [name for name in usual if repr(own.get(name)) != repr(usual[name])]
    callbacks = [f"callbacks_on_{event}" for event in _CALLBACKS]
    unread = keys_outside(changed, (*mirrored, *_USED, *callbacks, *_REWRITTEN))
    reason = "Sparring does not read it. Set its own keys with config.sparring({...})"
    return {f"RLlib's {name.removeprefix('_')}": reason for name in unread}
