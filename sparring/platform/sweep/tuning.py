"""Has Ray Tune schedule the runs, restart those that die, and optionally stop poor ones early (ASHA)."""

from __future__ import annotations

import logging
import os
import signal
import tempfile
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from sparring.platform.config import Config
from sparring.platform.sweep.placement import reservation
from sparring.platform.sweep.spec import SweepSettings
from sparring.platform.sweep.trainable import RunTrainable
from sparring.platform.sweep.trials import Trial
from sparring.platform.training.signals import Signals

RESTARTS = 3
_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output ignores verbose=0
    "RAY_CHDIR_TO_TRIAL_DIR": "0",  # the user's code and relative paths are in the working folder
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # a run has no value until an episode ends
}
OnEnd = Callable[[Trial, str | None], None]
"""Called with a run that ended and, if it failed, the traceback."""


def run_trials(
    runs: list[tuple[Trial, Config]], settings: SweepSettings, anywhere: bool, signals: Signals, on_end: OnEnd
) -> None:
    trainable = tune.with_parameters(
        RunTrainable, runs=[(config, trial.measure) for trial, config in runs], folder=os.getcwd()
    )
    needs = {each: reservation(each, anywhere) for each in {config.resources for _, config in runs}}
    by_index = [needs[config.resources] for _, config in runs]
    stopping = settings.search and settings.search.early_stopping
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    signals.on_signal = lambda: None  # the callback passes it on
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, _TUNE_SETTINGS):
        tune.Tuner(
            tune.with_resources(trainable, lambda config: by_index[config["index"]]),
            param_space={"index": tune.grid_search(range(len(runs)))},
            tune_config=tune.TuneConfig(
                scheduler=_successive_halving(settings.mode) if stopping else None,
                max_concurrent_trials=settings.parallel or (None if anywhere else os.cpu_count()),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Watcher([trial for trial, _ in runs], signals, on_end)],
                failure_config=tune.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


def _successive_halving(mode: str) -> ASHAScheduler:
    """The worse half stops at 15%, 30% and 60% of its run."""
    return ASHAScheduler("percent", "value", mode, max_t=101, grace_period=15, reduction_factor=2)


class _Watcher(tune.Callback):
    def __init__(self, trials: list[Trial], signals: Signals, on_end: OnEnd) -> None:
        self._trials, self._signals, self._on_end = trials, signals, on_end

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its callbacks in order to restore them, which the run folders make needless."""
        return tune.Callback, ()

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        if self._signals.number:
            # Once Tune winds down, it kills whatever has not saved within ten seconds.
            saving = [
                each.temporary_state.ray_actor.cleanup.remote()
                for each in trials
                if each.status == each.RUNNING
            ]
            ray.wait(saving, num_returns=len(saving))
            signal.raise_signal(signal.SIGUSR1)  # Tune's request to wind down

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        ours = self._trials[trial.config["index"]]
        if not trial.last_result.get("ended"):
            ours.note_early_stop()
        self._on_end(ours, trial.last_result.get("failure"))

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        ours = self._trials[trial.config["index"]]
        if folder := ours.folder:
            folder.set_status("FAILED")
        self._on_end(
            ours,
            f"Its process died {RESTARTS + 1} times. If the environment crashed, or hung for "
            "resources.env_timeout, the output above shows where.",
        )
