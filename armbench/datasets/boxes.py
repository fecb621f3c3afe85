"""Pictures with the boxes of the objects in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from armbench.datasets.pictures import PictureDataset
from armbench.support.errors import UsageError
from armbench.support.files import text_hash
from armbench.support.images import Size, picture_size

PROPORTION_SLACK = 0.02


class Category(NamedTuple):
    id: int
    name: str | None

    def __str__(self) -> str:
        return f"{self.id} ({self.name!r})" if self.name else str(self.id)


@dataclass(frozen=True)
class Truth:
    """One picture's objects. A box is left, top, right and bottom in a picture of `size`, and `ids` are categories'."""

    size: Size
    boxes: np.ndarray
    ids: np.ndarray
    crowds: np.ndarray


class Annotated(NamedTuple):
    """`rows` has a category's id, a box and a crowd's flag for each object.

    The boxes are for a picture of `size`. With None that is the file's own, and with `SHARES` they are shares of it.
    """

    picture: str
    size: Size | None
    rows: np.ndarray


SHARES = (1, 1)


def as_rows(objects: Sequence[Sequence[float]]) -> np.ndarray:
    return np.array(objects, float).reshape(-1, 6)


class BoxDataset(PictureDataset):
    """`ids_are_classes` where the format numbers categories as a model does, from 0 and with no gaps."""

    def __init__(
        self, path: Path, pictures: Sequence[Annotated], categories: Sequence[Category], ids_are_classes: bool
    ) -> None:
        super().__init__(path, [one.picture for one in pictures], None)
        self._pictures, self.ids_are_classes = pictures, ids_are_classes
        self.categories = sorted(categories, key=lambda category: category.id)
        ids = set(np.concatenate([one.rows[:, 0] for one in pictures]).tolist())
        self.used_categories = [category for category in self.categories if category.id in ids]

    @property
    def is_labelled(self) -> bool:
        """A list of pictures with no objects at all, as COCO's test sets are, has nothing to score against."""
        return bool(self.used_categories)

    def truth(self, index: int) -> Truth:
        picture, stated, rows = self._pictures[index]
        size = picture_size(picture, picture)
        stated = stated or size
        zoom = size[0] / stated[0], size[1] / stated[1]
        if stated != SHARES and not math.isclose(*zoom, rel_tol=PROPORTION_SLACK):
            problem = f"{picture} is {size[0]}x{size[1]} when upright, but {self.path} says {stated[0]}x{stated[1]}"
            raise UsageError(problem, "Its boxes would not fit: mend the size, or the picture's EXIF rotation")
        return Truth(size, rows[:, 1:5] * (zoom * 2), rows[:, 0].astype(np.int64), rows[:, 5] > 0)

    def _content_hash(self, indices: np.ndarray) -> str:
        objects = [text_hash(self._pictures[i].size, self._pictures[i].rows.tobytes()) for i in indices]
        return text_hash(super()._content_hash(indices), objects, self.categories)
