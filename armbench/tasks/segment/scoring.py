"""The mean over the classes of each one's IoU, on all the pictures' pixels together."""

from __future__ import annotations

from collections.abc import Sequence
from types import MappingProxyType

import numpy as np

from armbench.datasets.boxes import BoxDataset, Category
from armbench.datasets.masks import MaskDataset
from armbench.graph.reference import Arrays
from armbench.pipeline.segmenter import Segmenter
from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy, Notice
from armbench.results.warnings import warning
from armbench.support.classes import BACKGROUND, Names, is_background
from armbench.support.errors import UsageError
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.detect.numbering import REMEDY, by_name
from armbench.tasks.intervals import Draws, accuracy_of
from armbench.tasks.task import OTHER_NUMBERS, OTHER_PIXELS, Task, near_chance

METRICS = MappingProxyType({"miou": Quantity("mIoU", "{:.4f}", (0, 1))})
_VOC = (
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorbike,person,potted plant,"
    "sheep,sofa,train,tv monitor"
)
VOC = (BACKGROUND, *_VOC.split(","))
MOST_CLASSES = 255  # all that a PNG mask can hold, for a model that does not show its own
CHANCE_MARGIN, TELLING_PICTURES = 0.02, 4


def names_for(names: Names, count: int | None) -> Sequence[str]:
    """A model that has as many classes as Pascal VOC, and no names, gets those."""
    return names.by_class(count, has_background=True) or (VOC if count == len(VOC) else ())


class Scorer:
    def __init__(
        self,
        task: Task,
        decoder: Segmenter,
        dataset: MaskDataset | BoxDataset,
        chosen: np.ndarray,
        names: Names,
        offset: int | None,
    ) -> None:
        self._task, self._decoder, self._dataset, self._chosen = task, decoder, dataset, chosen
        self._names, self._offset = names, offset
        self._draws, self._count = Draws(len(chosen)), 0
        self._pixels = np.zeros((0, 3, 0))  # by group and class: those that are right, labelled and found
        self._class_of: dict[int, int] = {}
        self.notices: list[Notice] = []

    def add(self, outputs: Arrays, count: int, decoding: Stopwatch) -> None:
        for one in self._task.each_sample(outputs, count):
            if not self._count:
                self._begin(self._decoder.class_count(one))
            truth, classes = self._truth(int(self._chosen[self._count])), self._pixels.shape[2]
            with decoding.timing():
                found = self._decoder.in_picture(one, truth.shape[::-1])
            truth, found = truth[truth >= 0], found[truth >= 0]
            parts = truth[truth == found], truth, found[(found >= 0) & (found < classes)]
            self._pixels[self._draws.group_of[self._count]] += [np.bincount(part, minlength=classes) for part in parts]
            self._count += 1

    def accuracy(self) -> Accuracy:
        right, labelled, found = self._draws.sums_by_group(self._pixels).transpose(1, 0, 2)
        return accuracy_of(self._count, {"miou": _mean_iou(right, labelled, found)}, METRICS.__getitem__)

    def objection(self, accuracy: Accuracy) -> str | None:
        """Chance is what the same number of pixels of each class would score in any places."""
        _, labelled, found = self._pixels.sum(0)
        if self._count < TELLING_PICTURES or np.count_nonzero(labelled) < 2:
            return None
        chance = _mean_iou(labelled * found / labelled.sum(), labelled, found)
        is_near = accuracy.metrics["miou"] < chance + CHANCE_MARGIN
        return near_chance(OTHER_PIXELS, OTHER_NUMBERS, "its map is not one of classes") if is_near else None

    def _begin(self, count: int | None) -> None:
        names = names_for(self._names, count)
        self._pixels = np.zeros((self._draws.weights.shape[1], 3, count or len(names) or MOST_CLASSES))
        if isinstance(self._dataset, BoxDataset):
            self._class_of = self._of_categories(self._dataset, names, count)
        elif self._offset is None and self._names.listed:
            self._class_of = self._of_values(self._dataset.class_names, names)

    def _truth(self, index: int) -> np.ndarray:
        """Each pixel's class, or -1 if it has none. Where objects overlap, the smaller one is in front."""
        classes = self._pixels.shape[2]
        if isinstance(self._dataset, MaskDataset):
            own = len(self._dataset.class_names) if self._class_of else classes - (self._offset or 0)
            renumbered = [self._class_of.get(value, value + (self._offset or 0)) for value in range(own)]
            return np.array([*renumbered, -1])[self._dataset.mask(index, own)]
        truth = self._dataset.truth(index)
        pixels = np.zeros(truth.size[::-1], np.int32)
        for number in np.argsort(-truth.areas, kind="stable"):
            if truth.ids[number] in self._class_of:
                pixels[truth.mask(number)] = self._class_of[truth.ids[number]]
        return pixels

    def _of_values(self, own: Sequence[str], names: Sequence[str]) -> dict[int, int]:
        """By name if the model has every one of the masks' own, and otherwise as they are."""
        found = by_name([Category(*pair) for pair in enumerate(own)], names)
        if own and names and is_background(own[0]) and is_background(names[0]):
            found[0] = 0
        return found if len(found) == len(own) else {}

    def _of_categories(self, dataset: BoxDataset, names: Sequence[str], count: int | None) -> dict[int, int]:
        """An object that is none of the model's classes is background."""
        categories, classes = dataset.categories, self._pixels.shape[2]
        if self._offset is not None:
            found = {one.id: one.id + self._offset for one in categories if 0 <= one.id + self._offset < classes}
        elif not (found := by_name(categories, names)) and count in (len(categories), len(categories) + 1):
            found = {one.id: place for place, one in enumerate(categories, classes - len(categories))}
        others = [one for one in dataset.used_categories if one.id not in found]
        if len(others) == len(dataset.used_categories):
            problem = f"none of the {len(categories)} categories of {dataset.path} is known to be one of the model's"
            raise UsageError(f"{problem} {count or 'own'} classes", REMEDY)
        if others:
            message = f"The model has no class for {len(others)} of the categories, such as {others[0]}."
            self.notices.append(warning("unknown-categories", f"{message} Their objects count as background."))
        return found


def _mean_iou(right: np.ndarray, labelled: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Over the last axis, of the classes that either side has."""
    either = labelled + found - right
    with np.errstate(invalid="ignore"):
        return np.nansum(right / either, -1) / np.count_nonzero(either, -1)
