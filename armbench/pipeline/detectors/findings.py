"""What a detector says of one picture, with boxes in its input's pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

import numpy as np

from armbench.pipeline.detectors.boxes import Detections, suppressed

MAX_CANDIDATES = 10_000
MAX_DETECTIONS = 100  # of each class in a picture, as COCO counts them
SHOWN_SCORE = 0.25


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


Findings = Union[Candidates, Chosen]
