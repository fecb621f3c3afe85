"""mAP and mAP50, by the boxes and by whatever else a detection has."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from armbench.datasets.boxes import Truth
from armbench.graph.reference import Arrays
from armbench.pipeline.detectors import Seen
from armbench.pipeline.detectors.boxes import area, intersection, iou, ranks_in_class
from armbench.pipeline.detectors.findings import MAX_DETECTIONS, SHOWN_SCORE
from armbench.pipeline.pictures import Size
from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy
from armbench.results.warnings import warning
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.detect.comparing import SAME_IOU
from armbench.tasks.detect.numbering import Numbering
from armbench.tasks.detect.precision import Tally, matches
from armbench.tasks.intervals import Draws, accuracy_of
from armbench.tasks.task import OTHER_NUMBERS, OTHER_PIXELS, Task, near_chance

TRIAL_PICTURES = 200  # these settle what a model does not say: its classes' numbering, and its boxes' order
CHANCE_MAP50, TELLING_OBJECTS = 0.02, 10


def metrics_named(name: str, label: str) -> dict[str, Quantity]:
    return {name + end: Quantity(label + end, "{:.4f}", (0, 1)) for end in ("", "50")}


METRICS = MappingProxyType(metrics_named("map", "mAP"))


Finder = Callable[[Arrays, Size], Seen]


class Criterion(NamedTuple):
    """What a detection is matched by. `overlaps` gets and gives a row for each, with a column for each object."""

    metric: str
    overlaps: Callable[[Seen, Truth, np.ndarray], np.ndarray]
    is_unscored: Callable[[Truth], np.ndarray | bool] = lambda truth: False
    most: int = MAX_DETECTIONS


def _box_overlaps(seen: Seen, truth: Truth, same_class: np.ndarray) -> np.ndarray:
    """That with a crowd is the share of the detection that lies in it."""
    boxes = seen.found.boxes[:, None]
    both = intersection(boxes, truth.boxes)
    either = np.where(truth.crowds, area(boxes), area(boxes) + area(truth.boxes) - both)
    return both / np.maximum(either, 1e-12) * same_class


BOXES = Criterion("map", _box_overlaps)


class Scorer:
    """`rival` is the name and the finder of another way to read the outputs."""

    def __init__(
        self,
        task: Task,
        find: Finder,
        criteria: Sequence[Criterion],
        numbering: Numbering,
        chosen: np.ndarray,
        rival: tuple[str, Finder] | None = None,
    ) -> None:
        self._task, self._find, self._numbering, self._chosen, self._rival = task, find, numbering, chosen, rival
        self.notices, dataset, draws = numbering.notices, numbering.dataset, Draws(len(chosen))
        self._tallies = {criterion: Tally(draws, dataset.ranks[chosen]) for criterion in criteria}
        self._count = self._own_finds = self._rival_finds = 0
        self._waiting: list[tuple[int, Seen, Truth]] = []
        self._class_of: dict[int, int] | None = None
        if not sum(np.count_nonzero(~dataset.truth(index).crowds) for index in chosen):  # a bad one is named now
            raise UsageError(f"the {len(chosen)} chosen picture(s) of {dataset.path} have no objects to find")
        if (headline := next(iter(task.metrics))) != criteria[0].metric:
            message = f"{dataset.path} has only boxes, so there is no {task.metrics[headline].label}."
            self.notices.append(warning("only-boxes", message))

    def add(self, outputs: Arrays, count: int, decoding: Stopwatch) -> None:
        for one in self._task.each_sample(outputs, count):
            truth = self._numbering.dataset.truth(self._chosen[self._count])
            with decoding.timing():
                seen = self._find(one, truth.size)
            if self._rival and self._count < TRIAL_PICTURES:
                self._own_finds += _finds(seen, truth)
                self._rival_finds += _finds(self._rival[1](one, truth.size), truth)
            self._waiting.append((self._count, seen, truth))
            self._count += 1
            if seen.class_count or self._numbering.names.listed or self._count >= TRIAL_PICTURES:
                self._match_waiting()

    def accuracy(self) -> Accuracy:
        self._match_waiting()
        values: dict[str, np.ndarray] = {}
        done = itertools.count(1)
        with progress.task("Working out mAP", len(self._tallies) * len(self._class_of or ())) as update:
            for criterion, tally in self._tallies.items():
                means = tally.means(lambda: update(next(done)))
                values |= {criterion.metric: means.mean(1), f"{criterion.metric}50": means[:, 0]}
        return accuracy_of(self._count, values, self._task.metrics.__getitem__)

    def objection(self, accuracy: Accuracy) -> str | None:
        if self._rival and self._rival_finds > 1.5 * self._own_finds + 3:
            return f"is not its true score: its boxes fit with x and y exchanged. Give --task {self._rival[0]}"
        for criterion, tally in self._tallies.items():
            if tally.object_count >= TELLING_OBJECTS and accuracy.metrics[f"{criterion.metric}50"] < CHANCE_MAP50:
                return near_chance("it is of another family (--task)", OTHER_NUMBERS, OTHER_PIXELS)
        return None

    def _match_waiting(self) -> None:
        if self._class_of is None:
            classes = np.concatenate([seen.found.classes for _, seen, _ in self._waiting])
            self._class_of = self._numbering.classes(self._waiting[0][1].class_count, classes)
        for picture, seen, truth in self._waiting:
            found, objects = seen.found, np.array([self._class_of[category] for category in truth.ids.tolist()], int)
            for criterion, tally in self._tallies.items():
                counts = ranks_in_class(found.classes) < criterion.most
                overlaps = criterion.overlaps(seen, truth, found.classes[:, None] == objects)[counts]
                ignored = truth.crowds | criterion.is_unscored(truth)
                matched = matches(overlaps, ignored, truth.crowds)
                tally.add(picture, objects[~ignored], found.classes[counts], found.scores[counts], matched)
        self._waiting.clear()


def _finds(seen: Seen, truth: Truth) -> int:
    """How many objects have a box on them, of whatever class."""
    boxes = seen.found.boxes[seen.found.scores >= SHOWN_SCORE]
    return int((iou(boxes[:, None], truth.boxes) >= SAME_IOU).any(0).sum())
