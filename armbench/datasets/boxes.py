"""Pictures with the boxes of the objects in them, and perhaps their outlines or keypoints."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from armbench.datasets.outlines import Corners, Polygon, Runs, filled, outline_in, polygon_of
from armbench.datasets.pictures import PictureDataset
from armbench.pipeline.pictures import Size, picture_size
from armbench.support.errors import UsageError
from armbench.support.files import text_hash

PROPORTION_SLACK = 0.02
FILLED_SHARE = 0.53  # of its box, for an object of no stated area, as Ultralytics takes it
SHARES = (1, 1)


class Category(NamedTuple):
    id: int
    name: str | None

    def __str__(self) -> str:
        return f"{self.id} ({self.name!r})" if self.name else str(self.id)


@dataclass(frozen=True, slots=True)
class Truth:
    """One picture's objects, in the pixels of a picture of `size`.

    A box is left, top, right and bottom, and `ids` are categories'. A keypoint is x, y and its visibility, which is
    above 0 where it is labelled.
    """

    size: Size
    boxes: np.ndarray
    ids: np.ndarray
    crowds: np.ndarray
    areas: np.ndarray
    keypoints: np.ndarray | None
    _mask: Callable[[int], np.ndarray] = field(repr=False)

    def mask(self, number: int) -> np.ndarray:
        """Which pixels (height, width) belong to this object. One that has no outline fills its box."""
        return self._mask(number)


class Object(NamedTuple):
    """An `outline` may still be COCO's text. `keypoints` has three values for each."""

    id: int
    box: Corners
    crowd: bool = False
    area: float | None = None
    outline: msgspec.Raw | list[Polygon] | None = None
    keypoints: Sequence[float] = ()


class Annotated(NamedTuple):
    """The objects are for a picture of `size`. With None that is the file's own, and with `SHARES` they are shares."""

    size: Size | None
    objects: list[Object]


@dataclass
class Census:
    """What a set's objects have between them. Its reader counts each one as it first checks it."""

    ids: set[int] = field(default_factory=set)
    has_masks: bool = False
    keypoint_count: int = 0

    def count(self, one: Object) -> None:
        self.ids.add(one.id)
        self.has_masks |= one.outline is not None
        self.keypoint_count = max(self.keypoint_count, len(one.keypoints) // 3)


class BoxDataset(PictureDataset):
    """`annotated` reads a picture's objects again whenever they are wanted, so that they take no memory meanwhile.

    `ids_are_classes` where the format numbers categories as a model does, from 0 and with no gaps. `sigmas` has each
    keypoint's tolerance, where the set states them. `ranks` is the order in which pictures win a tie of scores.
    """

    def __init__(
        self,
        path: Path,
        pictures: Sequence[str],
        annotated: Callable[[int], Annotated],
        categories: Sequence[Category],
        census: Census,
        ids_are_classes: bool,
        sigmas: Sequence[float] = (),
    ) -> None:
        super().__init__(path, pictures, None)
        self.ranks = np.arange(len(pictures))
        self._annotated, self.ids_are_classes = lru_cache(8)(annotated), ids_are_classes
        self.categories = [Category(number, name and " ".join(name.split())) for number, name in sorted(categories)]
        self.used_categories = [category for category in self.categories if category.id in census.ids]
        self.has_masks, self.keypoint_count = census.has_masks, census.keypoint_count
        self.sigmas = tuple(sigmas) if self.keypoint_count else ()
        if self.sigmas and (len(sigmas) != self.keypoint_count or not all(0 < one < math.inf for one in sigmas)):
            raise UsageError(f"{path} needs a sigma above 0 for each of its {self.keypoint_count} keypoints")

    @property
    def is_labelled(self) -> bool:
        """A list of pictures with no objects at all, as COCO's test sets are, has nothing to score against."""
        return bool(self.used_categories)

    def truth(self, index: int) -> Truth:
        picture, (stated, objects) = self.origin(index), self._annotated(index)
        size = picture_size(picture, picture)
        stated = stated or size
        if stated != SHARES and not same_proportions(size, stated):
            problem = f"{picture} is {size[0]}x{size[1]} when upright, but {self.path} says {stated[0]}x{stated[1]}"
            raise UsageError(problem, "Its boxes would not fit: mend the size, or the picture's EXIF rotation")
        zoom = size[0] / stated[0], size[1] / stated[1]
        return Truth(
            size,
            np.array([one.box for one in objects], float).reshape(-1, 4) * (zoom * 2),
            np.array([one.id for one in objects], np.int64),
            np.array([one.crowd for one in objects], bool),
            np.array([_area(one) for one in objects], float) * math.prod(zoom),
            self._keypoints(objects) * (*zoom, 1) if self.keypoint_count else None,
            partial(self._mask, index, zoom, size),
        )

    def _keypoints(self, objects: list[Object]) -> np.ndarray:
        """A category may have fewer than another."""
        points = np.zeros((len(objects), self.keypoint_count, 3))
        for row, one in zip(points, objects, strict=True):
            row.flat[: len(one.keypoints)] = one.keypoints
        return np.where(points[..., 2:] > 0, points, 0)

    def _mask(self, index: int, zoom: tuple[float, float], size: Size, number: int) -> np.ndarray:
        one = self._annotated(index).objects[number]
        try:
            outline = outline_in(one.outline) if isinstance(one.outline, msgspec.Raw) else one.outline
            if isinstance(outline, Runs) and not same_proportions(size, outline.size[::-1]):
                raise ValueError(f"its size is {outline.size[1]}x{outline.size[0]}, and not {size[0]}x{size[1]}")
            return filled(outline or [polygon_of(one.box)], zoom, size)
        except UsageError:
            raise
        except (ValueError, RuntimeError, msgspec.DecodeError) as error:
            raise UsageError(
                f"{self.path}: cannot read the mask of an object in {self.origin(index)}: {error}"
            ) from None

    def _content_hash(self, indices: np.ndarray) -> str:
        objects = [text_hash(msgspec.json.encode(self._annotated(index))) for index in indices]
        return text_hash(super()._content_hash(indices), objects, self.categories, self.sigmas)


def same_proportions(size: Size, other: Size) -> bool:
    return math.isclose(size[0] * other[1], size[1] * other[0], rel_tol=PROPORTION_SLACK)


def _area(one: Object) -> float:
    left, top, right, bottom = one.box
    return one.area or FILLED_SHARE * (right - left) * (bottom - top)
