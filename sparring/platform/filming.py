"""Episodes of a policy as an animated GIF."""

from __future__ import annotations

import io
import math
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sparring.envs.canvas import INK, PAPER
from sparring.envs.protocol import BatchedEnv, Frame
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.evaluation import EVALUATION, make_evaluation_env, sampler_for, sides_of
from sparring.platform.sampling import Sampler
from sparring.platform.sampling.opponents import Reference, Trained
from sparring.policies.networks import Network

LONGEST_SIDE = 480
MOST_FRAMES = 1500
ENOUGH_MS = 5000
"""Unless their number is given, episodes are played until they last this long."""
SHORTEST_FRAME_MS = 20
"""Browsers slow down a GIF whose frames are shorter."""
PAUSE_MS = 1000
"""On the last frame of an episode."""
NO_WINDOW = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


class NothingToFilm(InputError):
    """The environment does not render, or not with the packages that are installed."""


@dataclass(frozen=True)
class Film:
    gif: bytes
    frames: int
    episodes: int
    """Those that it shows to their end."""
    seconds: float


def film(
    config: Config,
    networks: dict[str, Network],
    *,
    greedy: bool,
    against: Reference | None = None,
    episodes: int | None = None,
    most_frames: int = MOST_FRAMES,
    patience: float = math.inf,
) -> Film:
    """It is cut short at `most_frames`, or once playing has taken `patience` seconds."""
    own, rng = (
        Trained(networks, "greedy" if greedy else "sample"),
        np.random.default_rng([config.seed, EVALUATION]),
    )
    images, durations, ended = [], [], 0
    with (
        patch.dict(os.environ, NO_WINDOW),
        warnings.catch_warnings(action="ignore"),
        closing(make_evaluation_env(config, None, 1, config.seed, render=True)) as env,
    ):
        sampler = sampler_for(config, env, sides_of(config, env.spec, own, against)[0], rng)
        frame_ms, deadline = _frame_ms(env), None
        for frame, is_last in _frames(sampler, config.evaluation.max_steps):
            deadline = deadline or time.monotonic() + patience  # the first frame loads the renderer
            images.append(_image(frame))
            durations.append(frame_ms + PAUSE_MS * is_last)
            ended += is_last
            enough = is_last and (ended == episodes if episodes else sum(durations) >= ENOUGH_MS)
            if enough or len(images) == most_frames or time.monotonic() > deadline:
                break
    return Film(_gif(images, durations), len(images), ended, sum(durations) / 1000)


def _frames(sampler: Sampler, max_steps: int) -> Iterator[tuple[Frame | None, bool]]:
    """The first copy's, for ever, each with whether it ends an episode."""
    env = sampler.env
    while True:
        for _ in range(max_steps):
            yield _render(env), False
            sampler.sample(1)
            if env.done[0]:
                break
        yield env.final_frame if env.done[0] else env.render(), True
        if not (env.done[0] and env.acting[0].any()):
            sampler.reset()


def _render(env: BatchedEnv) -> Frame | None:
    from gymnasium.error import DependencyNotInstalled

    try:
        return env.render()
    except (ImportError, DependencyNotInstalled) as error:
        raise NothingToFilm(f"The environment needs another package to render: {error}") from None
    except NotImplementedError:
        return None


def _frame_ms(env: BatchedEnv) -> int:
    rate = (env.attribute("metadata") or {}).get("render_fps") or env.render_fps
    return max(round(1000 / rate), SHORTEST_FRAME_MS)


def _image(frame: Frame | None) -> Image.Image:
    if frame is None:
        raise NothingToFilm(
            'This environment does not render. List "rgb_array" in its metadata["render_modes"], '
            "and return an image from render()."
        )
    image = _typeset(frame) if isinstance(frame, str) else _from_pixels(np.asarray(frame))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    if (zoom := LONGEST_SIDE // max(image.size)) > 1:
        image = image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST)
    return image.quantize(method=Image.Quantize.FASTOCTREE)


def _from_pixels(pixels: np.ndarray) -> Image.Image:
    if (
        not pixels.size
        or pixels.dtype.kind not in "biuf"
        or pixels.shape[2:] not in ((), (1,), (3,), (4,))
        or pixels.ndim < 2
    ):
        raise InputError(f"render() must return [height, width, 3] numbers or text, not {pixels!r:.60}.")
    if pixels.dtype.kind in "bf" and pixels.max() <= 1:
        pixels = 255 * pixels
    grey = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8)).convert("RGB")


def _typeset(text: str) -> Image.Image:
    from matplotlib import get_data_path
    from rich.text import Text

    font, margin = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSansMono.ttf", 18), 12
    plain = "\n".join(line[:200] for line in Text.from_ansi(text).plain.splitlines()[:100])
    _, _, width, height = ImageDraw.Draw(Image.new("RGB", (1, 1))).textbbox((margin, margin), plain, font)
    image = Image.new("RGB", (max(int(width) + margin, LONGEST_SIDE // 2 + 1), int(height) + margin), PAPER)
    ImageDraw.Draw(image).text((margin, margin), plain, INK, font)
    return image


def _gif(images: list[Image.Image], durations: list[int]) -> bytes:
    """Frames of different sizes, as those of text are, share the top left corner of the largest."""
    size = max(image.width for image in images), max(image.height for image in images)

    def padded(image: Image.Image) -> Image.Image:
        if image.size == size:
            return image
        sheet = Image.new("RGB", size, PAPER)
        sheet.paste(image)
        return sheet

    first, *rest = map(padded, images)
    first.save(file := io.BytesIO(), "GIF", append_images=rest, duration=durations, loop=0, optimize=False)
    return file.getvalue()
