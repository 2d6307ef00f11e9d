"""Pictures of a finished run. Each is a function that gives a figure, or None if it has nothing to show."""

import io
import logging

from sparring.platform.pictures import grid, multi_goal, regret, returns
from sparring.platform.pictures.subject import Subject
from sparring.platform.runs.folder import PICTURES_FOLDER
from sparring.platform.watchdog import watching

__all__ = ["Subject", "draw_pictures"]

PICTURES = {
    "return-distributions": returns.picture,
    "regret": regret.picture,
    "gridworld": grid.picture,
    "multi-goal": multi_goal.picture,
}

logger = logging.getLogger(__name__)


def draw_pictures(subject: Subject) -> None:
    for name, picture in PICTURES.items():
        try:
            with watching(subject.plan.config):
                figure = picture(subject)
            if figure is not None:
                figure.savefig(png := io.BytesIO(), format="png")
                subject.folder.storage.write(f"{PICTURES_FOLDER}/{name}.png", png.getvalue())
        except Exception as error:  # the policy is saved, and no picture is worth failing its run for
            logger.warning("The picture %s could not be drawn: %s", name, error)
