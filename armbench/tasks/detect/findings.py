"""What a detector says of one picture, with boxes in its input's pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armbench.tasks.detect.boxes import Detections, iou, partners, suppressed
from armbench.tasks.task import BACKGROUND_SCORE, Ratio

MAX_CANDIDATES, MAX_DETECTIONS = 10_000, 100
SHOWN_SCORE = 0.25
NEARLY_SHOWN_SCORE = 0.2
SAME_IOU = 0.5


@dataclass(frozen=True)
class Candidates:
    """A box for each of a fixed set of places, with a score for each class."""

    boxes: np.ndarray
    scores: np.ndarray

    @property
    def class_count(self) -> int | None:
        return self.scores.shape[1]

    def detections(self, least: float) -> Detections:
        classes = self.scores.argmax(1)
        each = Detections(self.boxes, self.scores[np.arange(len(classes)), classes], classes)
        return suppressed(each.best(least, MAX_CANDIDATES), MAX_DETECTIONS)

    def drift_to(self, actual: Findings) -> Ratio:
        """Over the scores that stand out in either, before suppression, whose choices are not smooth."""
        assert isinstance(actual, Candidates)
        floor = min(BACKGROUND_SCORE, float(np.nanmax(self.scores)) / 2)
        rows, classes = np.divmod(np.flatnonzero((self.scores > floor) | (actual.scores > floor)), self.scores.shape[1])
        overlaps = iou(self.boxes[rows], actual.boxes[rows])
        return _drift(self.scores[rows, classes], actual.scores[rows, classes], overlaps)


@dataclass(frozen=True)
class Chosen:
    """The detections of a model that suppresses overlaps itself. They do not show how many classes it has."""

    found: Detections
    class_count: int | None = None

    def detections(self, least: float) -> Detections:
        return self.found.best(least, MAX_DETECTIONS)

    def drift_to(self, actual: Findings) -> Ratio:
        wanted, got = self.detections(1e-6), actual.detections(1e-6)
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


def matched(wanted: Detections, got: Detections) -> Ratio:
    """Of the detections that either would show, those that the other has too.

    The other's may score a little less, so that one which only hovers about the threshold is not counted as lost.
    """
    found = partners(wanted, got, SAME_IOU)
    wanted_shown, got_shown = wanted.scores >= SHOWN_SCORE, got.scores >= SHOWN_SCORE
    same = wanted_shown[found >= 0].sum() + got_shown[found[found >= 0]].sum()
    return int(same), int(wanted_shown.sum() + got_shown.sum())
