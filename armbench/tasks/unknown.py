"""A model whose task is not known. Its outputs' shapes may still show a row of classes, or a map of pixels."""

from __future__ import annotations

import numpy as np

from armbench.graph.inputs import picture_shape
from armbench.graph.reference import Arrays
from armbench.results.record import Prediction
from armbench.support.images import Size
from armbench.tasks.classify import Classify, are_probabilities, is_row_of_scores
from armbench.tasks.task import Ratio

LEAST_AREA = 0.02  # of a picture, so that a speck in an empty mask is not taken for its loss


class Unknown(Classify):
    """A file that cannot be imported shows its outputs only when it runs, so this may turn out to be a classifier."""

    name = "fidelity"

    def agreement(self, expected: np.ndarray, actual: np.ndarray) -> Ratio:
        if is_row_of_scores(expected.shape):
            return super().agreement(expected, actual)
        axis = self._class_axis(expected)
        if axis is None:
            return 0, 0
        if actual.shape != expected.shape or np.isnan(actual).any():
            return 0, 1
        if expected.dtype.kind != "f":
            return float(np.mean(expected == actual)), 1
        if expected.shape[axis] > 1:
            return float(np.mean(expected.argmax(axis) == actual.argmax(axis))), 1
        if not are_probabilities(expected) and expected.min() >= 0:
            return 0, 0  # such as depths, which no threshold divides
        threshold = 0.5 if are_probabilities(expected) else 0
        return float(np.mean((expected > threshold) == (actual > threshold))), 1

    def drift(self, expected: np.ndarray, actual: np.ndarray) -> Ratio | None:
        """A mask's is the share of its area that changes side, which is about 1 less the IoU."""
        axis, kinds = self._class_axis(expected), [output.kind for output in self.model.outputs.values()]
        if axis is None or expected.shape[axis] > 1 or kinds != ["scores"] or actual.shape != expected.shape:
            return None
        inside = expected > 0.5
        changed = np.where(inside, ~(actual > 0.5), ~(actual <= 0.5))  # NaN is on neither side
        return int(changed.sum()), max(int(inside.sum()), LEAST_AREA * inside.size)

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction] | None:
        first = next(iter(outputs.values()))
        return super().predictions(outputs, labels, picture) if is_row_of_scores(first.shape) else None

    def _class_axis(self, output: np.ndarray) -> int | None:
        """A smaller map, or a sequence of probabilities, that is one of several outputs is likelier a detector's."""
        _, spec = self.model.first_input
        size = picture_shape(spec)[:2] if len(spec.shape) == 4 else None
        is_alone = self.model.graph is not None and len(self.model.graph.outputs) == 1
        if output.ndim == 4 and size:
            if size in (output.shape[1:3], output.shape[2:]):
                return 3 if output.shape[1:3] == size else 1
            return (3 if spec.channels_last else 1) if is_alone else None
        if output.ndim == 3 and output.shape[1:] == size:
            return 0  # the batch of one serves as its one channel
        if output.ndim == 3 and is_alone and are_probabilities(output) and np.allclose(output.sum(2), 1, atol=0.05):
            return 2
        return None
