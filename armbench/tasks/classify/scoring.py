"""Top-1 and top-5, counted batch by batch."""

from __future__ import annotations

from types import MappingProxyType

import numpy as np

from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy
from armbench.support.errors import UsageError
from armbench.tasks.intervals import Draws, accuracy_of

METRICS = MappingProxyType(
    {"top1": Quantity("top-1", "{:.2%}", (0, 1), counts=True), "top5": Quantity("top-5", "{:.2%}", (0, 1), counts=True)}
)


class Scorer:
    """`label_offset` is added to each label: 1 suits a TensorFlow model whose class 0 is the background."""

    def __init__(self, label_offset: int = 0) -> None:
        self._label_offset = label_offset
        self._count = 0
        self._top1, self._top5 = bytearray(), bytearray()  # whether each sample was right
        self._single_scores: list[tuple[np.ndarray, np.ndarray]] = []

    def add_scores(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """One batch of outputs. Rows beyond the last label are padding."""
        scores = np.asarray(scores)
        if scores.ndim < 2:  # one sample's classes, or one score for each sample
            scores = scores.reshape(1, -1) if len(labels) == 1 else scores.reshape(-1, 1)
        if len(scores) < len(labels) or sum(n > 1 for n in scores.shape[1:]) > 1:
            problem = f"an output of shape {scores.shape} is not a row of class scores for each sample"
            raise UsageError(problem, "Say what it is with --task, or set the labels aside with --task fidelity")
        scores = scores.reshape(len(scores), -1)[: len(labels)]
        classes = self._classes(np.asarray(labels), max(scores.shape[1], 2))
        if scores.shape[1] == 1:
            self._single_scores.append((scores[:, 0].astype(float), classes))
            self._top5 += (~np.isnan(scores)).tobytes()
        else:
            # A class that ties with the right one outranks it.
            places = (scores >= scores[np.arange(len(scores)), classes, None]).sum(1)
            valid = ~np.isnan(scores).any(1)
            self._top1 += (valid & (places <= 1)).tobytes()
            self._top5 += (valid & (places <= 5)).tobytes()
        self._count += len(labels)

    def accuracy(self) -> Accuracy:
        if not self._count:
            raise UsageError("no samples were scored")
        draws, hits = Draws(self._count), {"top1": self._top1 + self._binary_hits(), "top5": self._top5}
        drawn = draws.sums(np.ones(self._count))
        values = {name: draws.sums(np.frombuffer(right, bool)) / drawn for name, right in hits.items()}
        return accuracy_of(self._count, values, METRICS.__getitem__)

    def _classes(self, labels: np.ndarray, count: int) -> np.ndarray:
        classes = labels.astype(np.int64) + self._label_offset
        if len(bad := np.flatnonzero((classes < 0) | (classes >= count))):
            offset = f" (plus the offset, {self._label_offset})" if self._label_offset else ""
            raise UsageError(
                f"sample {self._count + bad[0]} has the label {labels[bad[0]]}{offset}, "
                f"but the model's classes are 0 to {count - 1}"
            )
        return classes

    def _binary_hits(self) -> bytes:
        """One output is the probability of class 1, or its logit if any score lies outside 0..1."""
        if not self._single_scores:
            return b""
        scores, classes = map(np.concatenate, zip(*self._single_scores, strict=True))
        threshold = 0 if ((scores < -1e-3) | (scores > 1 + 1e-3)).any() else 0.5  # a fast sigmoid may overshoot
        return np.where(classes == 1, scores > threshold, scores < threshold).tobytes()
