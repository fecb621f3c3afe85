"""What a detector says of one picture, with boxes in its input's pixels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from armbench.tasks.detect.boxes import Detections, iou, partners, suppressed
from armbench.tasks.task import BACKGROUND_SCORE, Ratio

MAX_CANDIDATES = 10_000
MAX_DETECTIONS = 100  # of each class in a picture, as COCO counts them
SHOWN_SCORE = 0.25
NEARLY_SHOWN_SCORE = 0.2
SAME_IOU = 0.5

Similarity = Callable[[int, int], float]  # from 0 to 1, of two detections by their rows


@dataclass(frozen=True)
class Candidates:
    """A box for each of a fixed set of places, with a score for each class."""

    boxes: np.ndarray
    scores: np.ndarray
    extras: np.ndarray

    @property
    def class_count(self) -> int | None:
        return self.scores.shape[1]

    def detections(self, least: float) -> Detections:
        best = self.scores.max(1)
        rows = np.flatnonzero(best >= least)
        each = Detections(self.boxes[rows], best[rows], self.scores[rows].argmax(1), self.extras[rows])
        return suppressed(each.best(least, MAX_CANDIDATES), MAX_DETECTIONS)

    def drift_to(self, actual: Findings) -> Ratio:
        """Over the scores that stand out in either, before suppression, whose choices are not smooth."""
        if not isinstance(actual, Candidates):
            return 1, 1
        floor = min(BACKGROUND_SCORE, float(np.nanmax(self.scores)) / 2)
        rows, classes = np.divmod(np.flatnonzero((self.scores > floor) | (actual.scores > floor)), self.scores.shape[1])
        overlaps = iou(self.boxes[rows], actual.boxes[rows])
        return _drift(self.scores[rows, classes], actual.scores[rows, classes], overlaps)


@dataclass(frozen=True)
class Chosen:
    """The detections of a model that suppresses overlaps itself. Few show how many classes they have."""

    found: Detections
    class_count: int | None = None

    @property
    def scores(self) -> np.ndarray:
        return self.found.scores

    def detections(self, least: float) -> Detections:
        return self.found.best(least).best_of_each_class(MAX_DETECTIONS)

    def drift_to(self, actual: Findings) -> Ratio:
        wanted, got = self.detections(1e-6)[:MAX_DETECTIONS], actual.detections(1e-6)[:MAX_DETECTIONS]
        found = partners(wanted, got, SAME_IOU)
        paired, lost, extra = found[found >= 0], wanted.scores[found < 0], np.delete(got.scores, found[found >= 0])
        overlaps = iou(wanted.boxes[found >= 0], got.boxes[paired])
        moved, _ = _drift(wanted.scores[found >= 0], got.scores[paired], overlaps)
        return moved + float(np.square(lost).sum() + np.square(extra).sum()), float(np.square(wanted.scores).sum())


Findings = Candidates | Chosen


def _drift(expected: np.ndarray, actual: np.ndarray, overlaps: np.ndarray) -> Ratio:
    """A box that has moved right away costs as much as a score that has fallen to nothing."""
    expected, actual, overlaps = (np.nan_to_num(x.astype(float)).clip(0, 1) for x in (expected, actual, overlaps))
    moved = np.square(expected - actual) + expected * actual * np.square(1 - overlaps)
    return float(moved.sum()), float(np.square(expected).sum())


def matched(wanted: Detections, got: Detections, similarity: Similarity | None = None) -> Ratio:
    """Of the detections that either would show, those that the other has too, each as far as it is similar.

    The other's may score a little less, so that one which only hovers about the threshold is not counted as lost.
    """
    wanted_shown, got_shown = wanted.scores >= SHOWN_SCORE, got.scores >= SHOWN_SCORE
    same = 0.0
    for one, other in pairs(wanted, got):
        shown = int(wanted_shown[one]) + int(got_shown[other])
        same += shown * (similarity(one, other) if similarity and shown else 1)
    return same, int(wanted_shown.sum() + got_shown.sum())


def pairs(wanted: Detections, got: Detections) -> list[tuple[int, int]]:
    """The rows of those that are the same object."""
    return [(one, other) for one, other in enumerate(partners(wanted, got, SAME_IOU).tolist()) if other >= 0]
