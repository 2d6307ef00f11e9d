"""Pictures of a finished run. Each is a function that gives a figure or a file's bytes, or None."""

import logging
from contextlib import closing

from sparring.platform.process.watchdog import Watchdog
from sparring.platform.reports.figures import to_png
from sparring.platform.reports.pictures import episode, grid, multi_goal, regret, returns
from sparring.platform.reports.pictures.finished_run import FinishedRun
from sparring.platform.runs.folder import PICTURES_FOLDER

__all__ = ["FinishedRun", "draw_pictures"]

PICTURES = {
    "return-distributions.png": returns.picture,
    "regret.png": regret.picture,
    "gridworld.png": grid.picture,
    "multi-goal.png": multi_goal.picture,
    "episode.gif": episode.picture,
}

logger = logging.getLogger(__name__)


def draw_pictures(run: FinishedRun) -> None:
    with closing(Watchdog(run.plan.config)) as watchdog:
        _draw_each(run, watchdog)


def _draw_each(run: FinishedRun, watchdog: Watchdog) -> None:
    for name, picture in PICTURES.items():
        try:
            drawn = watchdog.run(picture, run)
            if drawn is not None:
                content = drawn if isinstance(drawn, bytes) else to_png(drawn)
                run.folder.storage.write(f"{PICTURES_FOLDER}/{name}", content)
        except Exception as error:  # the policy is saved, so a failed plot must not fail the run
            logger.warning("The picture %s could not be drawn: %s", name, error)


Subject = FinishedRun
