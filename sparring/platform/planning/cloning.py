"""What each `auto` becomes for behaviour cloning."""

from sparring.platform.config import Config
from sparring.platform.planning import defaults
from sparring.platform.planning.defaults import MINIBATCH_BYTES, choose_batch, choose_copies, fill
from sparring.platform.planning.workload import Workload
from sparring.policies.settings import Algorithm, BehaviourCloning, ModelSettings

__all__ = ["choose_batch", "choose_copies", "choose_model", "choose_settings"]


def choose_model(model: ModelSettings, settings: BehaviourCloning, work: Workload) -> ModelSettings:
    wider = (
        model
        if work.is_visual
        else fill(model, hidden=[256, 256] if work.observation.size > 128 else [128, 128])
    )
    return defaults.choose_model(fill(wider, activation="relu"), settings, work)


def choose_settings(
    config: Config, settings: BehaviourCloning, model: ModelSettings, work: Workload, batch: int
) -> Algorithm:
    minibatch = min(64 if work.is_visual else 256, max(MINIBATCH_BYTES // work.row_bytes, 32))
    lr = [3e-4 if work.is_visual else 3e-3, 0.0]
    settings = fill(settings, batch=batch, lr=lr, minibatch=minibatch, epochs=1)
    return defaults.choose_compile(settings, model, pays=False)
