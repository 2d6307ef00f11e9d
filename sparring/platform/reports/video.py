"""Episodes of a policy as an animated GIF."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from gymnasium.error import DependencyNotInstalled

from sparring.envs.protocol import BatchedEnv, Frame
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.evaluation import EVALUATION, Cutoff, make_evaluation_env, sampler_for, sides_of
from sparring.platform.reports.gif import to_gif, to_image
from sparring.platform.rollout import Sampler
from sparring.platform.rollout.opponents import Reference, Trained
from sparring.policies.networks import Network

MOST_FRAMES = 1500
ENOUGH_MS = 5000
"""Unless their number is given, episodes are played until they last this long."""
SHORTEST_FRAME_MS = 20
"""Browsers slow down a GIF whose frames are shorter."""
PAUSE_MS = 1000
"""On the last frame of an episode."""
NO_WINDOW = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


class CannotRender(InputError):
    """The environment does not render, or not with the packages that are installed."""


@dataclass(frozen=True)
class Video:
    gif: bytes
    frames: int
    episodes: int
    """Those that it shows to their end."""
    cut: int
    """Those that it shows only the start of."""
    seconds: float


def record_video(
    config: Config,
    networks: dict[str, Network],
    *,
    greedy: bool,
    against: Reference | None = None,
    episodes: int | None = None,
    most_frames: int = MOST_FRAMES,
    patience: float = math.inf,
) -> Video:
    """It is cut short at `most_frames`, or once playing has taken `patience` seconds."""
    own = Trained(networks, "greedy" if greedy else "sample")
    rng = np.random.default_rng([config.seed, EVALUATION])
    images, durations, ended, whole = [], [], 0, 0
    with (
        patch.dict(os.environ, NO_WINDOW),
        warnings.catch_warnings(action="ignore"),
        closing(make_evaluation_env(config, None, 1, config.seed, render=True)) as env,
    ):
        sampler = sampler_for(config, env, sides_of(config, env.spec, own, against)[0], rng)
        frame_ms, deadline = _frame_ms(env), None
        for frame, is_last in _frames(sampler, Cutoff(config).limit(env)):
            deadline = deadline or time.monotonic() + patience  # the first frame loads the renderer
            images.append(to_image(frame))
            durations.append(frame_ms + PAUSE_MS * is_last)
            ended, whole = ended + is_last, whole + bool(is_last and env.done[0])
            enough = is_last and (ended == episodes if episodes else sum(durations) >= ENOUGH_MS)
            if enough or len(images) == most_frames or time.monotonic() > deadline:
                break
    cut = ended - whole + (not is_last)
    return Video(to_gif(images, durations), len(images), whole, cut, sum(durations) / 1000)


def _frames(sampler: Sampler, max_steps: int) -> Iterator[tuple[Frame, bool]]:
    """The first copy's, for ever, each with whether it ends an episode."""
    env = sampler.env
    while True:
        for _ in range(max_steps):
            yield _render(env), False
            sampler.sample(1)
            if env.done[0]:
                break
        yield _render(env) if env.final_frame is None or not env.done[0] else env.final_frame, True
        if not (env.done[0] and env.acting[0].any()):
            sampler.reset()


def _render(env: BatchedEnv) -> Frame:
    try:
        if (frame := env.render()) is not None:
            return frame
    except (ImportError, DependencyNotInstalled) as error:
        raise CannotRender(f"The environment needs another package to render: {error}") from None
    except NotImplementedError:
        pass
    raise CannotRender(
        'This environment does not render. List "rgb_array" in its metadata["render_modes"], '
        "and return an image from render()."
    )


def _frame_ms(env: BatchedEnv) -> int:
    rate = (env.attribute("metadata") or {}).get("render_fps") or env.render_fps
    return max(round(1000 / rate), SHORTEST_FRAME_MS)
