"""From whatever an environment renders to the frames of a GIF."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sparring.envs.canvas import INK, PAPER
from sparring.envs.protocol import Frame
from sparring.errors import InputError

LONGEST_SIDE = 480


def to_image(frame: Frame) -> Image.Image:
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


def to_gif(images: list[Image.Image], durations: list[int]) -> bytes:
    """Frames of different sizes, as those of text are, share the top left corner of the largest."""
    size = max(image.width for image in images), max(image.height for image in images)

    def padded(image: Image.Image) -> Image.Image:
        if image.size == size:
            return image
        sheet = Image.new("RGB", size, PAPER)
        sheet.paste(image)
        return sheet

    first, *rest = map(padded, images)
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False)
    return file.getvalue()
