"""How far one detector's findings are from another's, on the same picture."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from armbench.pipeline.detectors.boxes import Detections, iou
from armbench.pipeline.detectors.findings import MAX_DETECTIONS, SHOWN_SCORE, Candidates, Findings
from armbench.tasks.task import BACKGROUND_SCORE, Ratio

NEARLY_SHOWN_SCORE = 0.2
SAME_IOU = 0.5

Similarity = Callable[[int, int], float]  # from 0 to 1, of two detections by their rows


def drift(expected: Findings, actual: Findings) -> Ratio:
    if not isinstance(expected, Candidates):
        return _of_chosen(*(one.detections(1e-6)[:MAX_DETECTIONS] for one in (expected, actual)))
    return _of_candidates(expected, actual) if isinstance(actual, Candidates) else (1, 1)


def _of_candidates(wanted: Candidates, got: Candidates) -> Ratio:
    """Over the scores that stand out in either, before suppression, whose choices are not smooth."""
    floor = min(BACKGROUND_SCORE, float(np.nanmax(wanted.scores)) / 2)
    rows, classes = np.divmod(np.flatnonzero((wanted.scores > floor) | (got.scores > floor)), wanted.scores.shape[1])
    return _drift(wanted.scores[rows, classes], got.scores[rows, classes], iou(wanted.boxes[rows], got.boxes[rows]))


def _of_chosen(wanted: Detections, got: Detections) -> Ratio:
    found = partners(wanted, got, SAME_IOU)
    paired, lost, extra = found[found >= 0], wanted.scores[found < 0], np.delete(got.scores, found[found >= 0])
    overlaps = iou(wanted.boxes[found >= 0], got.boxes[paired])
    moved, _ = _drift(wanted.scores[found >= 0], got.scores[paired], overlaps)
    return moved + float(np.square(lost).sum() + np.square(extra).sum()), float(np.square(wanted.scores).sum())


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


def partners(expected: Detections, actual: Detections, least_iou: float) -> np.ndarray:
    """For each expected one in turn, the free actual one of its class that overlaps it most, or -1."""
    overlaps = iou(expected.boxes[:, None], actual.boxes) * (expected.classes[:, None] == actual.classes)
    found = np.full(len(expected), -1)
    for row in np.flatnonzero((overlaps >= least_iou).any(1)):
        if overlaps[row].max() >= least_iou:
            found[row] = overlaps[row].argmax()
            overlaps[:, found[row]] = 0
    return found
