"""Which module decides the `auto` settings of each family of algorithms."""

from typing import Any, Protocol

from sparring.platform.config import Config
from sparring.platform.planning import cloning, defaults, lookup
from sparring.platform.planning.workload import Workload
from sparring.policies.settings import (
    BanditSettings,
    CloningSettings,
    DeepSettings,
    ModelSettings,
    Settings,
    TableSettings,
    by_family,
)


class Defaults(Protocol):
    def choose_model(self, model: ModelSettings, settings: Any, work: Workload) -> ModelSettings: ...

    def choose_copies(self, config: Config, settings: Any, work: Workload) -> int: ...

    def choose_batch(self, config: Config, settings: Any, work: Workload, copies: int) -> int: ...

    def choose_settings(
        self, config: Config, settings: Any, model: ModelSettings, work: Workload, batch: int
    ) -> Settings: ...


DEFAULTS: dict[type[Settings], Defaults] = {
    DeepSettings: defaults,
    CloningSettings: cloning,
    TableSettings: lookup,
    BanditSettings: lookup,
}


def defaults_for(settings: Settings) -> Defaults:
    return by_family(DEFAULTS, settings)
