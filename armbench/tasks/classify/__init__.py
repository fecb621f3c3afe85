"""Classification: the first output is a row of class scores for each sample."""

from __future__ import annotations

import numpy as np

from armbench.datasets.dataset import Dataset
from armbench.graph.ops import Shape
from armbench.graph.reference import Arrays
from armbench.results.record import Accuracy, Notice, Prediction
from armbench.support.classes import top_classes
from armbench.support.images import Size
from armbench.support.stopwatch import Stopwatch
from armbench.tasks import task
from armbench.tasks.classify.scoring import METRICS, Scorer
from armbench.tasks.task import Labelling, Ratio, Task

SHOWN_CLASSES = 5


def is_row_of_scores(shape: Shape) -> bool:
    return sum(length > 1 for length in shape[1:]) <= 1


def are_probabilities(values: np.ndarray) -> bool:
    """A fast sigmoid may overshoot a little."""
    return bool(((values >= -1e-3) & (values <= 1 + 1e-3)).all())


class Classify(Task):
    name = "classify"
    metrics = METRICS

    def decode(self, outputs: Arrays) -> np.ndarray:
        return next(iter(outputs.values()))

    def agreement(self, expected: np.ndarray, actual: np.ndarray) -> Ratio:
        if expected.size != actual.size or np.isnan(actual).any():
            return 0, 1
        if expected.size > 1:
            return float(expected.argmax() == actual.argmax()), 1
        threshold = 0.5 if are_probabilities(expected) and are_probabilities(actual) else 0
        return float((expected.item() > threshold) == (actual.item() > threshold)), 1

    def drift(self, expected: np.ndarray, actual: np.ndarray) -> Ratio | None:
        """The roots of probabilities let the runners-up count too."""
        if expected.size != actual.size or not (are_probabilities(expected) and are_probabilities(actual)):
            return None
        a, b = (np.sqrt(values.astype(float).ravel().clip(0)) for values in (expected, actual))
        return float(np.square(a - b).sum()), float(np.square(a).sum())

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction] | None:
        classes = top_classes(next(iter(outputs.values())), SHOWN_CLASSES, labels)
        return [Prediction(id=index, score=score, label=label) for index, score, label in classes]

    def has_truth_in(self, dataset: Dataset) -> bool:
        return dataset.labels is not None

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> task.Scorer:
        assert dataset.labels is not None
        return _Scorer(dataset.labels[chosen], labelling.offset or 0)


class _Scorer:
    def __init__(self, labels: np.ndarray, offset: int) -> None:
        self._labels, self._counter = labels, Scorer(offset)
        self.notices: list[Notice] = []

    def add(self, outputs: Arrays, count: int, decoding: Stopwatch) -> None:
        labels, self._labels = self._labels[:count], self._labels[count:]
        with decoding.timing(count):
            self._counter.add_scores(next(iter(outputs.values())), labels)

    def accuracy(self) -> Accuracy:
        return self._counter.accuracy()
