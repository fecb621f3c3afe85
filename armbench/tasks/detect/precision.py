"""COCO's average precision for one category.

faster-coco-eval gives the figure. An interval needs it again for hundreds of draws of the pictures, so for those the
detections are matched once here, and then only weighed.
"""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from armbench.support.errors import require
from armbench.tasks.detect.boxes import area, intersection
from armbench.tasks.intervals import Draws

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = 100
VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Boxes:
    """Of one category, in the order of their `pictures`. `marks` are detections' scores, or truths' flags of crowds."""

    pictures: np.ndarray
    boxes: np.ndarray
    marks: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Boxes:
        return Boxes(self.pictures[rows], self.boxes[rows], self.marks[rows])


def library() -> ModuleType:
    return require("faster_coco_eval", "faster-coco-eval", "mAP")


def average_precision(truths: Boxes, found: Boxes, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """At each threshold: the library's, and that in each row of the draws' weights."""
    hits, ignored = _matches(truths, found)
    matter = found.marks >= found.marks[hits.any(1)].min(initial=np.inf)  # what follows the last hit changes nothing
    return _exact(truths, found[matter]), _redrawn(truths, found[matter], hits[matter], ignored[matter], draws)


def _exact(truths: Boxes, found: Boxes) -> np.ndarray:
    if not len(found.boxes):
        return np.zeros(len(THRESHOLDS))
    pictures = [{"id": number} for number in np.union1d(truths.pictures, found.pictures).tolist()]
    sets = [
        library().COCO({"images": pictures, "categories": [{"id": 1}], "annotations": _annotations(boxes, mark)})
        for boxes, mark in ((truths, "iscrowd"), (found, "score"))
    ]
    evaluation = library().COCOeval_faster(*sets, "bbox")
    settings = evaluation.params  # one range of areas, the whole, and one limit
    settings.areaRng, settings.areaRngLbl, settings.maxDets = [[0, 1e10]], ["all"], [100]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][:, :, 0, 0, 0].mean(1)


def _annotations(boxes: Boxes, mark: str) -> list[dict[str, Any]]:
    corners = boxes.boxes.astype(float)
    sized = np.hstack([corners[:, :2], np.maximum(corners[:, 2:] - corners[:, :2], 0)])
    rows = zip(boxes.pictures.tolist(), sized.tolist(), boxes.marks.tolist(), strict=True)
    return [
        {"id": number, "image_id": picture, "category_id": 1, "bbox": box, "area": box[2] * box[3], mark: value}
        for number, (picture, box, value) in enumerate(rows, 1)
    ]


def _redrawn(truths: Boxes, found: Boxes, hits: np.ndarray, ignored: np.ndarray, draws: Draws) -> np.ndarray:
    """It is NaN in a draw that has none of these objects."""
    order = np.argsort(-found.marks, kind="stable")
    hits, ignored, groups = hits[order], ignored[order], draws.group_of[found.pictures[order]]
    holders, counts = np.unique(draws.group_of[truths.pictures[truths.marks == 0]], return_counts=True)
    objects = (draws.weights[:, holders] * counts).sum(1)
    precision = np.zeros((len(objects), len(THRESHOLDS)))
    step = VALUES_AT_ONCE // (len(order) + 1) + 1
    for start in range(0, len(objects), step):
        rows = slice(start, start + step)
        weights = draws.weights[rows].T.take(groups, 0)
        precision[rows] = _weighed(weights, hits, ignored, np.maximum(objects[rows], 1))
    return np.where(objects[:, None] > 0, precision, np.nan)


def _weighed(weights: np.ndarray, hits: np.ndarray, ignored: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """`weights` has a row for each detection, the best first, and a column for each draw."""
    all_so_far, precision = weights.cumsum(0), np.zeros((len(objects), len(THRESHOLDS)))
    for threshold in np.flatnonzero(hits.any(0)):
        places, skipped = np.flatnonzero(hits[:, threshold]), np.flatnonzero(ignored[:, threshold])
        right, counted = weights[places].cumsum(0), all_so_far[places]
        if len(skipped):
            sums = np.vstack([np.zeros_like(weights[:1]), weights[skipped].cumsum(0)])
            counted = counted - sums[np.searchsorted(skipped, places)]
        best_from_here = np.maximum.accumulate((right / np.maximum(counted, 1))[::-1])[::-1]
        steps_reached = np.floor(RECALL_STEPS * right / objects) + (right > 0)
        steps_reached[1:] -= steps_reached[:-1].copy()
        precision[:, threshold] = (best_from_here * steps_reached).sum(0) / (RECALL_STEPS + 1)
    return precision


def _matches(truths: Boxes, found: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """For each detection and threshold: whether it is a hit, and whether it is in a crowd, and so does not count."""
    hits, ignored = np.zeros((2, len(found.boxes), len(THRESHOLDS)), bool)
    for picture in np.intersect1d(truths.pictures, found.pictures):
        own, rows = (slice(*np.searchsorted(one.pictures, (picture, picture + 1))) for one in (truths, found))
        objects, crowds, boxes = truths.boxes[own], truths.marks[own] > 0, found.boxes[rows, None]
        shared = intersection(boxes, objects)
        overlaps = shared / np.maximum(np.where(crowds, area(boxes), area(boxes) + area(objects) - shared), 1e-12)
        free = np.tile(np.where(crowds, 0.0, 1.0), (len(THRESHOLDS), 1))
        for row in np.flatnonzero((overlaps * ~crowds).max(1) >= THRESHOLDS[0]):
            offered = overlaps[row] * free
            hits[rows.start + row] = hit = offered.max(1) >= THRESHOLDS
            free[hit, offered.argmax(1)[hit]] = 0
        ignored[rows] = ((overlaps * crowds).max(1)[:, None] >= THRESHOLDS) & ~hits[rows]
    return hits, ignored
