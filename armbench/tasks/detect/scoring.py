"""mAP and mAP50. Only each picture's truth and its best detections are kept."""

from __future__ import annotations

from collections.abc import Callable
from types import MappingProxyType

import numpy as np

from armbench.datasets.boxes import Truth
from armbench.graph.reference import Arrays
from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.images import Size
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.detect import precision
from armbench.tasks.detect.boxes import Detections
from armbench.tasks.detect.numbering import Numbering
from armbench.tasks.detect.precision import Boxes
from armbench.tasks.intervals import Draws, accuracy_of
from armbench.tasks.task import Task

METRICS = MappingProxyType({"map": Quantity("mAP", "{:.4f}", (0, 1)), "map50": Quantity("mAP50", "{:.4f}", (0, 1))})

# From one sample's outputs and its picture's size, to its detections and the number of the model's classes.
Finder = Callable[[Arrays, Size], tuple[Detections, int | None]]


class Scorer:
    def __init__(self, task: Task, find: Finder, numbering: Numbering, chosen: np.ndarray) -> None:
        precision.library()
        self._task, self._find, self._numbering, self.notices = task, find, numbering, numbering.notices
        self._truths: list[Truth] = [numbering.dataset.truth(index) for index in chosen]
        self._found: list[Detections] = []
        self._classes: dict[int, int] | None = None
        if all(truth.crowds.all() for truth in self._truths):
            raise UsageError(f"the {len(chosen)} chosen picture(s) of {numbering.dataset.path} have no objects to find")

    def add(self, outputs: Arrays, count: int, decoding: Stopwatch) -> None:
        for one in self._task.each_sample(outputs, count):
            with decoding.timing():
                found, classes = self._find(one, self._truths[len(self._found)].size)
            self._found.append(found)
            if self._classes is None and (classes or self._numbering.names):  # a misfit is named at once
                self._classes = self._numbering.classes(classes, found.classes)

    def accuracy(self) -> Accuracy:
        truths, found, draws = self._truths, self._found, Draws(len(self._found))
        ids, objects = _joined([(one.ids, one.boxes, one.crowds.astype(int)) for one in truths])
        classes, detections = _joined([(one.classes, one.boxes, one.scores) for one in found])
        class_of = self._classes or self._numbering.classes(None, classes)
        exact, redrawn = [], []
        categories = np.unique(ids[objects.marks == 0]).tolist()
        with progress.task("Working out mAP", len(categories)) as update:
            for category in categories:
                pair = objects[ids == category], detections[classes == class_of[category]]
                own, in_draws = map(_at_all_and_at_half, precision.average_precision(*pair, draws))
                exact.append(own)
                redrawn.append(in_draws)
                update(len(exact))
        with np.errstate(invalid="ignore"):
            means = np.nansum(redrawn, 0) / np.isfinite(redrawn).sum(0)
        values = means - means[:, :1] + np.mean(exact, 0)[:, None]
        return accuracy_of(len(found), dict(zip(METRICS, values, strict=True)), METRICS.__getitem__)


def _joined(pictures: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> tuple[np.ndarray, Boxes]:
    """From each picture's kinds, boxes and marks."""
    kinds, boxes, marks = map(np.concatenate, zip(*pictures, strict=True))
    return kinds, Boxes(np.repeat(np.arange(len(pictures)), [len(one[0]) for one in pictures]), boxes, marks)


def _at_all_and_at_half(by_threshold: np.ndarray) -> np.ndarray:
    return np.array([by_threshold.mean(-1), by_threshold[..., 0]])
