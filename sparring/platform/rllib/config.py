"""A Sparring config as an RLlib AlgorithmConfig."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

from sparring.platform.config import Config, load_config
from sparring.platform.config.loader import read_source
from sparring.platform.config.schema import as_tree
from sparring.platform.config.trees import flatten
from sparring.platform.config.unused import warn_of
from sparring.platform.rllib.stock_settings import unused_stock_settings

MIRRORED = {
    "env": "env",
    "num_env_runners": "resources.runners",
    "num_envs_per_env_runner": "resources.envs_per_runner",
    "num_cpus_per_env_runner": "resources.cpus_per_runner",
    "num_gpus_per_env_runner": "resources.gpus_per_runner",
    "num_learners": "resources.learners",
    "num_gpus_per_learner": "resources.gpus_per_learner",
    "lr": "algorithm.lr",
    "gamma": "algorithm.gamma",
    "minibatch_size": "algorithm.minibatch",
    "num_epochs": "algorithm.epochs",
    "evaluation_duration": "evaluation.episodes",
    "seed": "seed",
}
"""RLlib's settings that stand for one of Sparring's, so that RLlib's methods and Tune can change them."""


@dataclass(frozen=True, repr=False)
class Origin:
    """The config, and how it was mirrored. RLlib's many deep copies leave the user's objects in it alone."""

    config: Config
    mirror: dict[str, Any]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class SparringConfig(AlgorithmConfig):
    def __init__(self, algo_class: type | None = None) -> None:
        from sparring.platform.rllib.algorithm import SparringAlgorithm

        super().__init__(algo_class=algo_class or SparringAlgorithm)
        self.origin: Origin | None = None
        self.changes: dict[str, Any] = {}
        self.log_sys_usage = False
        # RLlib's checks concern its own connectors and models; `resolve` checks what is used here.
        self._validate_config = False

    def sparring(self, changes: dict[str, Any]) -> Self:
        """Change any of Sparring's settings, by dotted key. Values may be Tune's search spaces."""
        self.changes = {**self.changes, **changes}
        return self

    def resolve(self) -> Config:
        """The Sparring config, with all that has been changed through this object."""
        assert self.origin, "A SparringConfig comes from sparring.rllib_config()."
        mirror = self.origin.mirror
        changed = {key: self[name] for name, key in MIRRORED.items() if self[name] != mirror[name]}
        changed |= {"env_args": self.env_config} if self.env_config else {}
        changed |= self.changes
        return load_config(read_source(self.origin.config), changed) if changed else self.origin.config

    def validate(self) -> None:
        super().validate()
        warn_of(unused_stock_settings(self, MIRRORED))

    def unseeded(self) -> AlgorithmConfig:
        """For EnvRunner and Learner, where a seed would put the whole process on torch's slow paths."""
        return self.copy(copy_frozen=False).debugging(seed=None)


def rllib_config(config: Config) -> SparringConfig:
    rllib = SparringConfig()
    table = dict(flatten(as_tree(config)))
    # What is not a number is None there, but for a resource, which Tune must reserve.
    mirror: dict[str, Any] = {
        name: table[key] if isinstance(table.get(key), int | float) else None
        for name, key in MIRRORED.items()
    }
    mirror["num_gpus_per_learner"] = mirror["num_gpus_per_learner"] or 0
    for name, value in mirror.items():
        setattr(rllib, name, value)
    rllib.origin = Origin(config, mirror)
    return rllib
