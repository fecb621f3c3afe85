"""Boxes, as rows of left, top, right and bottom."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

SUPPRESSED_IOU = 0.65


@dataclass(frozen=True)
class Detections:
    """The highest score comes first."""

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> Detections:
        return Detections(self.boxes[rows], self.scores[rows], self.classes[rows])

    def best(self, least: float, count: int) -> Detections:
        """In order of score. A row with a NaN is no detection."""
        rows = np.flatnonzero(self.scores >= least)
        rows = rows[np.isfinite(self.boxes[rows]).all(1) & np.isfinite(self.scores[rows])]
        return self[rows[np.argsort(-self.scores[rows], kind="stable")[:count]]]


def from_centres(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def area(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[..., 2] - boxes[..., 0], 0) * np.maximum(boxes[..., 3] - boxes[..., 1], 0)


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The boxes broadcast against each other."""
    across = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    down = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(across, 0) * np.maximum(down, 0)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        shared = intersection(a, b)
        return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def suppressed(found: Detections, count: int) -> Detections:
    """The best `count` of those that no better one of their own class overlaps much."""
    kept = np.zeros(0, int)
    for start in range(0, len(found), 2 * count):  # a detection depends only on better ones, so the rest can wait
        rows = np.concatenate([kept, np.arange(start, min(start + 2 * count, len(found)))])
        boxes, classes = found.boxes[rows], found.classes[rows]
        better, worse = np.nonzero(np.triu(classes[:, None] == classes, 1))
        close = iou(boxes.take(better, 0), boxes.take(worse, 0)) > SUPPRESSED_IOU
        dropped = set()
        for one, other in zip(better[close].tolist(), worse[close].tolist(), strict=True):
            if one not in dropped:
                dropped.add(other)
        kept = np.delete(rows, list(dropped))
        if len(kept) >= count:
            break
    return found[kept[:count]]


def partners(expected: Detections, actual: Detections, least_iou: float) -> np.ndarray:
    """For each expected one in turn, the free actual one of its class that overlaps it most, or -1."""
    overlaps = iou(expected.boxes[:, None], actual.boxes) * (expected.classes[:, None] == actual.classes)
    found = np.full(len(expected), -1)
    for row in np.flatnonzero((overlaps >= least_iou).any(1)):
        if overlaps[row].max() >= least_iou:
            found[row] = overlaps[row].argmax()
            overlaps[:, found[row]] = 0
    return found
