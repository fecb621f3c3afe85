"""The shape of an object, as COCO writes it: polygons, or the lengths of the runs down the picture's columns."""

from __future__ import annotations

from types import ModuleType

import msgspec
import numpy as np

from armbench.pipeline.pictures import Size
from armbench.support.errors import require

Corners = tuple[float, float, float, float]  # left, top, right, bottom
Polygon = list[float]  # x, y, x, y and so on
MOST_OVERHANG = 10  # in sides of the picture: drawing an edge takes memory in proportion to its length
MOST_PIXELS = 1 << 28


class Runs(msgspec.Struct):
    size: tuple[int, int]  # height, width
    counts: list[int] | str


Outline = list[Polygon] | Runs


def outline_in(text: msgspec.Raw) -> Outline:
    """Some tools give a lone polygon without a list around it. One of two points encloses nothing."""
    given = msgspec.json.decode(text, type=list[Polygon | float] | Runs, strict=False)
    if isinstance(given, Runs):
        return given
    polygons = [*(part for part in given if isinstance(part, list)), [x for x in given if isinstance(x, float)]]
    if any(len(polygon) % 2 for polygon in polygons):
        raise ValueError("a polygon needs an x and a y for each corner")
    if not (enclosing := [polygon for polygon in polygons if len(polygon) >= 6]) and len(given) > 2:
        raise ValueError("a polygon is one flat list of x, y, x, y")
    return enclosing


def polygon_of(box: Corners) -> Polygon:
    left, top, right, bottom = box
    return [left, top, right, top, right, bottom, left, bottom]


def box_around(outline: Outline) -> Corners:
    if isinstance(outline, Runs):
        left, top, width, height = _library().toBbox(_compressed(outline)).tolist()
        return left, top, left + width, top + height
    if not outline:
        raise ValueError("there is no polygon")
    xs, ys = ([value for polygon in outline for value in polygon[axis::2]] for axis in (0, 1))
    return min(xs), min(ys), max(xs), max(ys)


def filled(outline: Outline, zoom: tuple[float, float], size: Size) -> np.ndarray:
    """Its pixels in a picture of `size`. Polygons are multiplied by `zoom`, and runs state their own size."""
    library = _library()
    if isinstance(outline, Runs):
        return resized(library.decode(_compressed(outline)) > 0, size)
    polygons = [(np.reshape(polygon, (-1, 2)) * zoom).ravel() for polygon in outline]
    if not all(np.abs(polygon).max() <= MOST_OVERHANG * max(size) for polygon in polygons):
        raise ValueError("a polygon lies far outside the picture")
    parts = library.frPyObjects([polygon.tolist() for polygon in polygons], size[1], size[0])
    return library.decode(library.merge(parts)) > 0


def resized(mask: np.ndarray, size: Size) -> np.ndarray:
    """Each pixel takes the value at its centre."""
    if mask.shape == size[::-1]:
        return mask
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(mask.shape, size[::-1], strict=True)
    )
    return mask[np.ix_(rows, columns)]


def _compressed(runs: Runs) -> dict[str, object]:
    height, width = runs.size
    if not (height > 0 and 0 < height * width <= MOST_PIXELS):
        raise ValueError(f"its size is {width}x{height}")
    given: dict[str, object] = {"size": [height, width], "counts": runs.counts}
    if isinstance(runs.counts, str):
        return given
    if sum(runs.counts) != height * width or min(runs.counts) < 0:
        raise ValueError(f"its runs do not add up to {width}x{height} pixels")
    return _library().frPyObjects(given, height, width)


def _library() -> ModuleType:
    return require("faster_coco_eval", "faster-coco-eval", "Reading an object's mask").mask
