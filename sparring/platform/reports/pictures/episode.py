"""A short video of the trained policy, where the environment renders."""

from sparring.platform.reports.pictures.finished_run import FinishedRun
from sparring.platform.reports.video import CannotRender, record_video

MOST_FRAMES, PATIENCE_SECONDS = 250, 1.0


def picture(run: FinishedRun) -> bytes | None:
    config = run.plan.config
    if not config.evaluation.episodes:
        return None
    try:
        video = record_video(
            config,
            run.networks,
            greedy=config.evaluation.greedy,
            most_frames=MOST_FRAMES,
            patience=PATIENCE_SECONDS,
        )
    except CannotRender:
        return None
    return video.gif
