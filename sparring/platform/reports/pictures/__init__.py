"""Pictures of a finished run. Each is a function that gives a figure or a file's bytes, or None."""

import logging
from contextlib import closing

from sparring.platform.process.watchdog import Watchdog
from sparring.platform.reports.figures import to_png
from sparring.platform.reports.pictures import episode, grid, multi_goal, regret, returns
from sparring.platform.reports.pictures.subject import Subject
from sparring.platform.runs.folder import PICTURES_FOLDER

__all__ = ["Subject", "draw_pictures"]

PICTURES = {
    "return-distributions.png": returns.picture,
    "regret.png": regret.picture,
    "gridworld.png": grid.picture,
    "multi-goal.png": multi_goal.picture,
    "episode.gif": episode.picture,
}

logger = logging.getLogger(__name__)


def draw_pictures(subject: Subject) -> None:
    with closing(Watchdog(subject.plan.config)) as watchdog:
        _draw_each(subject, watchdog)


def _draw_each(subject: Subject, watchdog: Watchdog) -> None:
    for name, picture in PICTURES.items():
        try:
            drawn = watchdog.run(picture, subject)
            if drawn is not None:
                content = drawn if isinstance(drawn, bytes) else to_png(drawn)
                subject.folder.storage.write(f"{PICTURES_FOLDER}/{name}", content)
        except Exception as error:  # the policy is saved, and no picture is worth failing its run for
            logger.warning("The picture %s could not be drawn: %s", name, error)
