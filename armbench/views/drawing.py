"""A picture with the boxes, masks and poses that a model found drawn on it."""

from __future__ import annotations

import colorsys
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from armbench.pipeline.frame import Mask
from armbench.pipeline.pictures import open_picture
from armbench.results.record import Prediction
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, atomic_write
from armbench.tasks.detect.poses import VISIBLE_SCORE

if TYPE_CHECKING:
    from PIL.ImageDraw import ImageDraw

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}
GOLDEN_TURN = 0.618  # neighbouring classes get hues that are far apart
MASK_OPACITY = 120  # of 255
# COCO's keypoints that are joined by lines: the face, the arms with the shoulders, and the legs with the trunk.
COCO_KEYPOINTS, COCO_LIMBS = 17, ((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12))


def format_of(path: PathLike) -> str:
    if not (format := FORMATS.get(Path(path).suffix.lower())):
        raise UsageError(f"--save-image must end in one of {', '.join(FORMATS)}, not '{path}'")
    return format


def save_with_findings(source: PathLike, found: Sequence[Prediction], masks: Sequence[Mask], path: PathLike) -> None:
    """The best are drawn last, and all the captions above all the rest. There is a mask for each, or for none."""
    from PIL import Image, ImageDraw, ImageFont

    picture = open_picture(source, str(source)).convert("RGB")
    pen, width = ImageDraw.Draw(picture), max(round(max(picture.size) / 320), 1)
    font = ImageFont.load_default(max(6 * width, 10))
    for one, mask in reversed(list(zip(found, masks, strict=False))):
        if mask.inside.any():
            picture.paste(_colour(one.id), mask.box, Image.fromarray(mask.inside * np.uint8(MASK_OPACITY)))
    for one in reversed(found):
        if one.box:
            left, top, right, bottom = one.box
            pen.rectangle((left, top, max(left, right), max(top, bottom)), outline=_colour(one.id), width=width)
        _draw_pose(pen, one.keypoints or (), _colour(one.id + 1), width)
    for number, one in reversed(list(enumerate(found))):
        left, top = one.box[:2] if one.box else _middle(masks[number])
        caption = f"{one.label or one.id} {one.score:{'.2f' if one.box else '.1%'}}"
        _, _, across, down = pen.textbbox((2 * width, width), caption, font)
        x, y = max(min(left, picture.width - across), 0), max(top - down, 0)
        pen.rectangle((x, y, x + across, y + down), _colour(one.id))
        pen.text((x + width, y), caption, "black", font)
    with atomic_write(path) as file:
        picture.save(file, format_of(path), quality=92)


def _draw_pose(pen: ImageDraw, keypoints: Sequence[Sequence[float]], colour: tuple[int, ...], width: int) -> None:
    seen = {number: (x, y) for number, (x, y, score) in enumerate(keypoints) if score >= VISIBLE_SCORE}
    for limb in COCO_LIMBS if len(keypoints) == COCO_KEYPOINTS else ():
        for start, end in itertools.pairwise(limb):
            if start in seen and end in seen:
                pen.line((seen[start], seen[end]), colour, width)
    for x, y in seen.values():
        pen.ellipse((x - 2 * width, y - 2 * width, x + 2 * width, y + 2 * width), "white", colour)


def _middle(mask: Mask) -> tuple[float, float]:
    """A point that lies on it, whatever its shape."""
    rows, columns = np.nonzero(mask.inside)
    on_middle_row = columns[rows == rows[len(rows) // 2]]
    return mask.box[0] + int(on_middle_row[len(on_middle_row) // 2]), mask.box[1] + int(rows[len(rows) // 2])


def _colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb((0.3 + number * GOLDEN_TURN) % 1, 0.65, 1))
