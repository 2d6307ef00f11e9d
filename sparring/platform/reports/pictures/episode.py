"""A short film of the trained policy, where the environment renders."""

from sparring.platform.reports.pictures.subject import Subject
from sparring.platform.reports.video import NothingToFilm, film

MOST_FRAMES, PATIENCE_SECONDS = 250, 1.0


def picture(subject: Subject) -> bytes | None:
    config = subject.plan.config
    if not config.evaluation.episodes:
        return None
    try:
        made = film(
            config,
            subject.networks,
            greedy=config.evaluation.greedy,
            most_frames=MOST_FRAMES,
            patience=PATIENCE_SECONDS,
        )
    except NothingToFilm:
        return None
    return made.gif
