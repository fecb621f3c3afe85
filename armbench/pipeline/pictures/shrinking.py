"""Shrinks a camera's large frame in about half the time that Pillow's own filter takes.

Blocks of pixels are averaged first, which a JPEG's decoder does for nothing. Less than a halving is then left, so a
blend of the two nearest pixels each way misses none of them.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Sequence

import numpy as np

from armbench.pipeline.pictures import Size

if TYPE_CHECKING:
    from PIL import Image

_STEPS = 16  # between two pixels. Both ways' weights then still fit 16 bits with a pixel's 8
_BANDS = 4  # Pillow pads RGB so


def shrunk(image: Image.Image, size: Size, box: Sequence[float]) -> np.ndarray:
    """The part `box` of an RGB picture, as (H, W, 3) levels."""
    across, down = (max(int((box[axis + 2] - box[axis]) / size[axis]), 1) for axis in (0, 1))
    if across * down > 1:
        image = image.reduce((across, down))
    left, right, of_left, of_right = _taps(box[0] / across, box[2] / across, image.width, size[0], _BANDS)
    top, bottom, of_top, of_bottom = _taps(box[1] / down, box[3] / down, image.height, size[1], 1)
    source = np.frombuffer(image.tobytes("raw", "RGBX"), np.uint8).reshape(image.height, -1)
    rows = source[top] * of_top[:, None]
    rows += source[bottom] * of_bottom[:, None]
    whole_pixels = rows.view(np.uint64)  # so that one step moves all four bands
    sums, others = (whole_pixels.take(columns, 1).view(np.uint16) for columns in (left, right))
    sums *= of_left
    others *= of_right
    sums += others
    sums += _STEPS**2 // 2
    sums >>= 8
    return sums.reshape(size[1], size[0], _BANDS)[..., :3]


@functools.lru_cache(16)
def _taps(start: float, end: float, length: int, count: int, repeats: int) -> tuple[np.ndarray, ...]:
    """For each of `count` places: the pixel before it, the one after it, and their weights."""
    places = (start + (np.arange(count) + 0.5) * (end - start) / count - 0.5).clip(0, length - 1)
    before = places.astype(int)
    weights = np.rint((places - before) * _STEPS).astype(np.uint16).repeat(repeats)
    return before, np.minimum(before + 1, length - 1), np.uint16(_STEPS) - weights, weights
