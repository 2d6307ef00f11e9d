"""Which module decides the `auto` settings of each family of algorithms."""

from typing import Any, Protocol

from sparring.platform.config import Config
from sparring.platform.planning import cloning, defaults, lookup
from sparring.platform.planning.workload import Workload
from sparring.policies.settings import (
    Algorithm,
    Bandit,
    BehaviourCloning,
    GradientAlgorithm,
    ModelSettings,
    ValueTable,
    by_family,
)


class Defaults(Protocol):
    def choose_model(self, model: ModelSettings, settings: Any, work: Workload) -> ModelSettings: ...

    def choose_copies(self, config: Config, settings: Any, work: Workload) -> int: ...

    def choose_batch(self, config: Config, settings: Any, work: Workload, copies: int) -> int: ...

    def choose_settings(
        self, config: Config, settings: Any, model: ModelSettings, work: Workload, batch: int
    ) -> Algorithm: ...


DEFAULTS: dict[type[Algorithm], Defaults] = {
    GradientAlgorithm: defaults,
    BehaviourCloning: cloning,
    ValueTable: lookup,
    Bandit: lookup,
}


def defaults_for(settings: Algorithm) -> Defaults:
    return by_family(DEFAULTS, settings)
