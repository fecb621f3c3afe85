"""A picture with a detector's boxes drawn on it."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from pathlib import Path

from armbench.results.record import Prediction
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, atomic_write
from armbench.support.images import open_picture

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}
GOLDEN_TURN = 0.618  # neighbouring classes get hues that are far apart


def format_of(path: PathLike) -> str:
    if not (format := FORMATS.get(Path(path).suffix.lower())):
        raise UsageError(f"--save-image must end in one of {', '.join(FORMATS)}, not '{path}'")
    return format


def save_with_boxes(source: PathLike, predictions: Sequence[Prediction], path: PathLike) -> None:
    """The best are drawn last, and all the captions above all the boxes."""
    from PIL import ImageDraw, ImageFont

    picture = open_picture(source, str(source)).convert("RGB")
    pen, width = ImageDraw.Draw(picture), max(round(max(picture.size) / 320), 1)
    font = ImageFont.load_default(max(6 * width, 10))
    boxes = [(one, one.box) for one in reversed(predictions) if one.box]
    for one, (left, top, right, bottom) in boxes:
        pen.rectangle((left, top, max(left, right), max(top, bottom)), outline=_colour(one.id), width=width)
    for one, (left, top, _, _) in boxes:
        caption = f"{one.label or one.id} {one.score:.2f}"
        _, _, across, down = pen.textbbox((2 * width, width), caption, font)
        x, y = max(min(left, picture.width - across), 0), max(top - down, 0)
        pen.rectangle((x, y, x + across, y + down), _colour(one.id))
        pen.text((x + width, y), caption, "black", font)
    with atomic_write(path) as file:
        picture.save(file, format_of(path), quality=92)


def _colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb((0.3 + number * GOLDEN_TURN) % 1, 0.65, 1))
