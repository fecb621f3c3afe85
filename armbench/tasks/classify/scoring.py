"""Top-1 and top-5, counted batch by batch."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from armbench.graph.reference import Arrays
from armbench.results.record import Accuracy, Interval
from armbench.support.errors import UsageError


class Scorer:
    """`label_offset` is added to each label: 1 suits a TensorFlow model whose class 0 is the background."""

    def __init__(self, label_offset: int = 0) -> None:
        self._label_offset = label_offset
        self._count = self._top1 = self._top5 = 0
        self._single_scores: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, outputs: Arrays, truths: np.ndarray) -> None:
        self.add_scores(next(iter(outputs.values())), truths)

    def add_scores(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """One batch of outputs. Rows beyond the last label are padding."""
        scores = np.asarray(scores)
        if scores.ndim < 2:  # one sample's classes, or one score for each sample
            scores = scores.reshape(1, -1) if len(labels) == 1 else scores.reshape(-1, 1)
        if len(scores) < len(labels) or sum(n > 1 for n in scores.shape[1:]) > 1:
            raise UsageError(f"an output of shape {scores.shape} is not a row of class scores for each sample")
        scores = scores.reshape(len(scores), -1)[: len(labels)]
        classes = self._classes(np.asarray(labels), max(scores.shape[1], 2))
        if scores.shape[1] == 1:
            self._single_scores.append((scores[:, 0].astype(float), classes))
            self._top5 += int((~np.isnan(scores)).sum())
        else:
            # A class that ties with the right one outranks it.
            places = (scores >= scores[np.arange(len(scores)), classes, None]).sum(1)
            valid = ~np.isnan(scores).any(1)
            self._top1 += int((valid & (places <= 1)).sum())
            self._top5 += int((valid & (places <= 5)).sum())
        self._count += len(labels)

    def accuracy(self, dataset_name: str | None = None) -> Accuracy:
        if not self._count:
            raise UsageError("no samples were scored")
        hits = {"top1": self._top1 + self._binary_hits(), "top5": self._top5}
        return Accuracy(
            count=self._count,
            dataset=dataset_name,
            metrics={name: count / self._count for name, count in hits.items()},
            ci95={name: wilson_interval(count, self._count) for name, count in hits.items()},
        )

    def _classes(self, labels: np.ndarray, count: int) -> np.ndarray:
        classes = labels.astype(np.int64) + self._label_offset
        if len(bad := np.flatnonzero((classes < 0) | (classes >= count))):
            offset = f" (plus the offset, {self._label_offset})" if self._label_offset else ""
            raise UsageError(
                f"sample {self._count + bad[0]} has the label {labels[bad[0]]}{offset}, "
                f"but the model's classes are 0 to {count - 1}"
            )
        return classes

    def _binary_hits(self) -> int:
        """One output is the probability of class 1, or its logit if any score lies outside 0..1."""
        if not self._single_scores:
            return 0
        scores, classes = map(np.concatenate, zip(*self._single_scores, strict=True))
        threshold = 0 if ((scores < -1e-3) | (scores > 1 + 1e-3)).any() else 0.5  # a fast sigmoid may overshoot
        return int(np.where(classes == 1, scores > threshold, scores < threshold).sum())


def wilson_interval(hits: int, count: int) -> Interval:
    z = NormalDist().inv_cdf(0.975)
    centre = (hits + z * z / 2) / (count + z * z)
    half = z * math.sqrt(hits * (count - hits) / count + z * z / 4) / (count + z * z)
    return (centre - half if hits else 0.0, centre + half if hits < count else 1.0)
