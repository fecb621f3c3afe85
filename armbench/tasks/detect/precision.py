"""COCO's average precision.

Each picture's detections are matched as they come, and twelve bytes are kept of each. Every draw of the pictures, which
an interval needs, then only weighs those.
"""

from __future__ import annotations

import array
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from armbench.tasks.intervals import Draws

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
VALUES_AT_ONCE = 1 << 19

# The last two have a bit for each threshold.
_OUTCOME = np.dtype([("score", "f4"), ("place", "u4"), ("hit", "u2"), ("ignored", "u2")])


def matches(overlaps: np.ndarray, ignored: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """The thresholds at which each detection is a hit, and those at which it does not count, as two rows of bits.

    `overlaps` has a row for each detection, the best first, and a column for each object. A detection takes the free
    object that it overlaps most, and an `ignored` one only for want of another. A crowd is always free.
    """
    rows, columns = np.nonzero(overlaps >= THRESHOLDS[0])
    order = np.lexsort((-columns, -overlaps[rows, columns], ignored[columns], rows))
    rows, columns = rows[order], columns[order]
    reached = (1 << np.searchsorted(THRESHOLDS, overlaps[rows, columns], "right")) - 1
    hit, skipped, taken = [0] * len(overlaps), [0] * len(overlaps), [0] * len(ignored)
    for row, column, thresholds in zip(rows.tolist(), columns.tolist(), reached.tolist(), strict=True):
        won = thresholds & ~(hit[row] | skipped[row] | taken[column])
        (skipped if ignored[column] else hit)[row] |= won
        taken[column] |= 0 if crowds[column] else won
    return np.array([hit, skipped], np.uint16)


class Tally:
    """Of equal scores, that in the picture with the lowest of the `ranks` comes first."""

    def __init__(self, draws: Draws, ranks: np.ndarray) -> None:
        order = np.argsort(ranks)
        self._draws, self._places, self._group_at = draws, np.argsort(order), draws.group_of[order]
        self._outcomes: dict[int, bytearray] = defaultdict(bytearray)
        self._objects: dict[int, array.array[int]] = defaultdict(lambda: array.array("H"))  # the group of each

    def add(
        self, picture: int, objects: np.ndarray, classes: np.ndarray, scores: np.ndarray, matched: np.ndarray
    ) -> None:
        """`objects` has the class of each that counts. The rest are the detections'."""
        group, place = self._draws.group_of[picture], self._places[picture]
        for number in objects.tolist():
            self._objects[number].append(group)
        outcomes = np.empty(len(scores), _OUTCOME)
        outcomes["score"], outcomes["place"], (outcomes["hit"], outcomes["ignored"]) = scores, place, matched
        for number in np.unique(classes).tolist():
            self._outcomes[number] += outcomes[classes == number].tobytes()

    @property
    def object_count(self) -> int:
        return sum(map(len, self._objects.values()))

    def means(self, update: Callable[[], object]) -> np.ndarray:
        """Over the classes that have objects, for each row of the draws' weights and each threshold."""
        total, classes = np.zeros((len(self._draws.weights), len(THRESHOLDS))), np.zeros(len(self._draws.weights))
        for number, groups in self._objects.items():
            objects = self._draws.sums_by_group(np.bincount(groups, minlength=self._draws.weights.shape[1]))
            total += self._precision(np.frombuffer(self._outcomes[number], _OUTCOME), objects)
            classes += objects > 0
            update()
        with np.errstate(invalid="ignore"):
            return total / classes[:, None]

    def _precision(self, outcomes: np.ndarray, objects: np.ndarray) -> np.ndarray:
        last_hit = outcomes["score"][outcomes["hit"] > 0].min(initial=np.inf)
        outcomes = outcomes[outcomes["score"] >= last_hit]  # what follows it changes nothing
        outcomes = outcomes[np.lexsort((outcomes["place"], -outcomes["score"]))]
        hits, ignored = (
            [np.flatnonzero(outcomes[kind] & 1 << bit) for bit in range(len(THRESHOLDS))] for kind in ("hit", "ignored")
        )
        precision, groups = np.zeros((len(objects), len(THRESHOLDS))), self._group_at[outcomes["place"]]
        step = VALUES_AT_ONCE // (len(outcomes) + 1) + 1
        for start in range(0, len(objects), step):
            rows = slice(start, start + step)
            weights = self._draws.weights[rows].take(groups, 1)
            precision[rows] = _weighed(weights, hits, ignored, np.maximum(objects[rows], 1))
        return precision


def _weighed(weights: np.ndarray, hits: list[np.ndarray], ignored: list[np.ndarray], objects: np.ndarray) -> np.ndarray:
    """`weights` has a row for each draw, and a column for each detection. The lists have places, by threshold."""
    all_so_far, precision = weights.cumsum(1), np.zeros((len(objects), len(THRESHOLDS)))
    for threshold, (places, skipped) in enumerate(zip(hits, ignored, strict=True)):
        right, counted = weights[:, places].cumsum(1, float), all_so_far[:, places]
        if len(skipped):
            sums = np.hstack([np.zeros_like(weights[:, :1]), weights[:, skipped].cumsum(1)])
            counted = counted - sums[:, np.searchsorted(skipped, places)]
        best_from_here = np.maximum.accumulate((right / np.maximum(counted, 1))[:, ::-1], 1)[:, ::-1]
        recalls_reached = np.searchsorted(RECALLS, right / objects[:, None], "right") * (right > 0)
        precision[:, threshold] = (best_from_here * np.diff(recalls_reached, prepend=0)).sum(1) / len(RECALLS)
    return precision
