"""Takes what a model finds in its input back to the picture that the input was made from."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armbench.pipeline.inputs import Input, input_size
from armbench.pipeline.pictures import Box, Size
from armbench.pipeline.preprocessing import Preprocessing

MARGIN = 1  # cells beyond a box that an interpolation within it reads


class Mask(NamedTuple):
    """`inside` covers only the `box` of the picture."""

    box: Box
    inside: np.ndarray

    @property
    def window(self) -> tuple[slice, slice]:
        left, top, right, bottom = self.box
        return slice(top, bottom), slice(left, right)

    def whole(self, picture: Size) -> np.ndarray:
        pixels = np.zeros(picture[::-1], self.inside.dtype)
        pixels[self.window] = self.inside
        return pixels


class Region(NamedTuple):
    """The `cells` (C, H, W) of some maps that lie under a `box` of the picture. `within` is its place among them."""

    box: Box
    cells: np.ndarray
    within: tuple[float, float, float, float]

    def in_pixels(self, plane: np.ndarray, smooth: bool = True) -> np.ndarray:
        """From a value for each cell to one for each pixel."""
        from PIL import Image

        left, top, right, bottom = self.box
        if left == right or top == bottom:
            return np.zeros((bottom - top, right - left), np.float32)
        method = getattr(Image, "BILINEAR" if smooth else "NEAREST")
        image = Image.fromarray(plane.astype(np.float32, copy=False))
        return np.asarray(image.resize((right - left, bottom - top), method, self.within))


@dataclass(frozen=True)
class Frame:
    """The part `kept` of a `picture` was `placed` in an input of `size`."""

    size: Size
    picture: Size
    kept: Box
    placed: Box

    @classmethod
    def of(cls, spec: Input, picture: Size | None = None) -> Frame:
        """With no picture, the input stands for itself."""
        size = input_size(spec)
        if not picture:
            return cls(size, size, (0, 0, *size), (0, 0, *size))
        return cls(size, picture, *(spec.preprocessing or Preprocessing()).framing(picture, size))

    def in_picture(self, points: np.ndarray) -> np.ndarray:
        """Their last axis is x and y."""
        return _moved(points, self.placed, self.kept).clip(0, self.picture)

    def under(self, box: np.ndarray | Box, maps: np.ndarray) -> Region:
        """`maps` (C, H, W) cover the whole input, in cells of any size."""
        corners = np.reshape(box, (2, 2)).round().clip(self.kept[:2], self.kept[2:]).astype(int)
        corners[1] = corners.max(0)
        across_and_down = maps.shape[:0:-1]
        exact = (_moved(corners, self.kept, self.placed) * across_and_down / self.size).clip(0, across_and_down)
        left, top = (max(int(edge) - MARGIN, 0) for edge in exact[0])
        right, bottom = (math.ceil(edge) + MARGIN for edge in exact[1])
        within = (exact - (left, top)).ravel().tolist()
        return Region(tuple(corners.ravel().tolist()), maps[:, top:bottom, left:right], tuple(within))


def as_maps(output: np.ndarray, spec: Input) -> np.ndarray | None:
    """One sample's output as (C, H, W), if two of its axes have the input's proportions."""
    if output.ndim not in (3, 4) or len(spec.shape) != 4 or not len(output):
        return None
    first = output[0] if output.ndim == 4 else output[:1]
    orders = [first, first.transpose(2, 0, 1)] if output.ndim == 4 else [first]
    width, height = input_size(spec)
    for maps in orders[::-1] if spec.channels_last else orders:
        _, down, across = maps.shape
        if min(down, across) > 1 and math.isclose(down / height, across / width, rel_tol=0.1):
            return maps
    return None


def _moved(points: np.ndarray, source: Box, target: Box) -> np.ndarray:
    (start, end), (new_start, new_end) = np.reshape(source, (2, 2)), np.reshape(target, (2, 2))
    return (points - start) * (new_end - new_start) / (end - start) + new_start
