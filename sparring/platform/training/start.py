"""Starting a run, and going on with one."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import ExitStack

from sparring.platform.config import Config, Overrides, load_config
from sparring.platform.config.building import refuse_missing
from sparring.platform.loading import find_run
from sparring.platform.planning.plan import Plan
from sparring.platform.rllib import SparringAlgorithm, plan_for, rllib_config
from sparring.platform.runs import RunFolder
from sparring.platform.runs.metrics import Record
from sparring.platform.training import changes
from sparring.platform.training.run import Run
from sparring.platform.training.session import Session
from sparring.platform.training.signals import Signals

OnIteration = Callable[[Record], None] | None
OnStart = Callable[[RunFolder], None] | None
logger = logging.getLogger(__name__)


def train(config: Config, on_iteration: OnIteration = None, on_start: OnStart = None) -> Run:
    """If `output` holds a run of this same config, go on with that one."""
    if config.output and RunFolder.exists(config.output):
        folder = RunFolder.open(config.output)
        return _go_on(folder, changes.resubmitted(folder, config), on_iteration, on_start)
    with Signals() as signals, ExitStack() as stack:
        # All that can be wrong with the input shows here, before there is a folder.
        algorithm = _build(plan_for(config), stack)
        folder = RunFolder.create(algorithm.plan.config, given=config)
        stack.enter_context(folder.lock())
        # Another process may have had the lock since the folder was made.
        return Session(algorithm, folder, signals, on_iteration, folder.newest_checkpoint()).run(on_start)


def resume(
    run: str, overrides: Overrides = (), on_iteration: OnIteration = None, on_start: OnStart = None
) -> Run:
    folder = find_run(run)
    return _go_on(folder, load_config(folder.config, overrides), on_iteration, on_start)


def _go_on(folder: RunFolder, config: Config, on_iteration: OnIteration, on_start: OnStart) -> Run:
    with Signals() as signals, folder.lock(), ExitStack() as stack:
        if checkpoint := folder.newest_checkpoint():
            changes.check_settings(folder.config, config)
            # The run that the first weights came from may be gone by now.
            plan = plan_for(config.model_copy(update={"init": None}))
            plan = changes.fit_to_checkpoint(checkpoint, plan)
        else:
            refuse_missing(config)
            plan = plan_for(config)
        session = Session(_build(plan, stack), folder, signals, on_iteration, checkpoint)
        folder.mend()
        folder.write_config(plan.config.model_copy(update={"init": config.init}))
        if session.algorithm.run_metrics.reaches(plan.config.stop):
            logger.warning("The run has already reached its `stop`, so nothing is trained. Give a later one.")
        return session.run(on_start)


def _build(plan: Plan, stack: ExitStack) -> SparringAlgorithm:
    algorithm = SparringAlgorithm(rllib_config(plan.config), plan=plan)
    stack.callback(algorithm.stop)
    return algorithm
