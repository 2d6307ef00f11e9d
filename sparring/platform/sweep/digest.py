"""The checksum by which a sweep is found again. It stays the same from one release to the next."""

import hashlib
from typing import Any

from sparring.platform.config import Config, config_data
from sparring.platform.config.restoring import MAX_STEPS_OF_FORMAT_1
from sparring.platform.runs.metrics import to_json

_ADDED: dict[str, dict[str, Any]] = {
    "model": {"board": "auto", "critic_network": None, "module": None, "network_args": {}},
    "self_play": {"exploiters": 0, "exploiter_steps": "auto"},
}
"""Keys that format 1 lacked. They count only where they differ from these defaults."""
_ORDER_OF_Q_KEYS = (
    "name", "gamma", "batch", "lr", "momentum", "minibatch", "epochs", "max_grad_norm", "sequence",
    "compile", "head", "atoms", "support", "temperature", "risk", "epsilon", "lambda", "n_step", "double",
    "dueling", "mixer", "replay", "prioritized", "steps_per_update", "warmup", "symmetries", "target_every",
    "sampler", "particles", "target_entropy",
)  # fmt: skip


def digest_of(config: Config) -> str:
    """Equal for configs that learn the same, wherever they run and report."""
    data = config_data(config) | dict.fromkeys(["tracking", "output", "resources", "checkpoint"])
    return hashlib.sha256(to_json(_as_in_format_1(data))).hexdigest()


def _as_in_format_1(data: dict[str, Any]) -> dict[str, Any]:
    for block, added in _ADDED.items():
        data[block] = {key: value for key, value in data[block].items() if (key, value) not in added.items()}
    if data["evaluation"]["max_steps"] == "auto":
        data["evaluation"]["max_steps"] = MAX_STEPS_OF_FORMAT_1
    if data["self_play"]["openings"] == "auto":
        data["self_play"]["openings"] = 0
    algorithm = data["algorithm"]
    if algorithm["name"] == "mmd" and algorithm["gamma"] == "auto":
        algorithm["gamma"] = 1.0
    if "head" in algorithm:
        data["algorithm"] = {key: algorithm[key] for key in _ORDER_OF_Q_KEYS if key in algorithm} | algorithm
    elif algorithm.get("symmetries") is True:
        del algorithm["symmetries"]
    return data
