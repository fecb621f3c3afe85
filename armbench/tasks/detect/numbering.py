"""Which of a dataset's categories each of a model's classes stands for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from armbench.datasets.boxes import BoxDataset, Category
from armbench.results.record import Notice
from armbench.results.warnings import warning
from armbench.support.classes import Names
from armbench.support.errors import UsageError
from armbench.support.labels import NAMELESS

# By COCO's ids, from 1. A dash is an id that COCO left unused.
_BY_ID = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,backpack,umbrella,-,-,handbag,tie,suitcase,"
    "frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,-,"
    "wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,"
    "toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)
COCO = {90: tuple(_BY_ID.split(","))}
COCO |= {80: tuple(name for name in COCO[90] if name != NAMELESS), 91: (NAMELESS, *COCO[90])}
_DARKNET = {"motorbike": "motorcycle", "aeroplane": "airplane", "sofa": "couch", "tvmonitor": "tv"}
REMEDY = "Name the model's classes with --labels, or give --label-offset N if its class is a category's id plus N"


@dataclass
class Numbering:
    """`names` are the model's, if it has them. `likeliest` orders COCO's numberings for a model of this family."""

    dataset: BoxDataset
    names: Names
    offset: int | None
    likeliest: Sequence[int]
    notices: list[Notice] = field(default_factory=list)

    def classes(self, count: int | None, seen: np.ndarray) -> dict[int, int]:
        """The class for the id of each category that has objects. Without a `count`, the classes `seen` must tell."""
        names = self.names.by_class(count)
        count = count or len(names) or None
        found = self._all(names, count, seen)
        for category in self.dataset.used_categories:
            if category.id not in found or not 0 <= found[category.id] < (count or np.inf):
                among = f"the model's {count} classes" if count else "the model's classes"
                raise UsageError(f"{self.dataset.path} has the category {category}, which is none of {among}", REMEDY)
        return {category.id: found[category.id] for category in self.dataset.used_categories}

    def names_by_class(self, count: int | None) -> list[str]:
        """The categories' own. Without a `count`, the model has a class for each, unless they may be COCO's."""
        categories = self.dataset.categories
        if count is None and self.offset is None and len(categories) >= min(COCO):
            return []
        found = self._all((), count or len(categories), np.zeros(0, int))
        names = {found[one.id]: one.name for one in categories if one.id in found}
        return [names.get(number) or NAMELESS for number in range(count or max(names, default=-1) + 1)]

    def _all(self, names: Sequence[str], count: int | None, seen: np.ndarray) -> dict[int, int]:
        categories = self.dataset.categories
        in_order = {category.id: place for place, category in enumerate(categories)}
        is_named = all(category.name for category in categories)
        if self.offset is not None:
            return {category.id: category.id + self.offset for category in categories}
        if names and is_named:
            matched = by_name(categories, names)
            only_spelled_otherwise = count == len(categories) and matched.items() <= in_order.items()
            return in_order if only_spelled_otherwise else matched
        has_these_classes = count == len(categories) if count else seen.max(initial=0) < len(categories) < 80
        if (count is None or count in COCO) and not (has_these_classes and count is None) and not names:
            named = categories if is_named or not self.dataset.ids_are_classes else _with_coco_names(categories)
            if {one.id for one in self.dataset.used_categories} <= by_name(named, COCO[80]).keys():
                return by_name(named, COCO[count or self._coco_count(seen)])
        if self.dataset.ids_are_classes and (has_these_classes or not is_named):
            return {category.id: category.id for category in categories}
        if has_these_classes or (count is None and seen.max(initial=0) < len(categories)):
            return in_order
        if count in COCO:
            return by_name(categories, COCO[count])
        has = f"{count} classes" if count else f"classes up to {seen.max()}"
        raise UsageError(f"{self.dataset.path} has {len(categories)} categories, but the model has {has}", REMEDY)

    def _coco_count(self, seen: np.ndarray) -> int:
        """The numbering in which the fewest detections are of no class. How well they score has no say."""
        strays = {}
        for count in self.likeliest:
            real = [number for number, name in enumerate(COCO[count]) if name != NAMELESS]
            strays[count] = int(np.isin(seen, real, invert=True).sum())
        best, *rivals = (count for count in strays if strays[count] == min(strays.values()))
        if rivals and len(seen):
            message = f"The model does not say how it numbers COCO's classes. They were taken as 0 to {best - 1}."
            self.notices.append(warning("guessed-classes", message, f"{REMEDY}."))
        return best


def by_name(categories: Sequence[Category], names: Sequence[str]) -> dict[int, int]:
    classes = {_plain(name): number for number, name in reversed(list(enumerate(names))) if _plain(name)}
    return {one.id: classes[_plain(one.name)] for one in categories if one.name and _plain(one.name) in classes}


def _plain(name: str) -> str:
    letters = re.sub(r"[\s_-]+", "", name.casefold())
    return _DARKNET.get(letters, letters)


def _with_coco_names(categories: Sequence[Category]) -> list[Category]:
    return [Category(one.id, COCO[80][one.id]) for one in categories if one.id < 80]
