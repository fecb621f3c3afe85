"""Classification: the first output is a row of class scores for each sample."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armbench.datasets.dataset import Dataset
from armbench.graph.ops import Shape
from armbench.graph.reference import Arrays
from armbench.pipeline.decoder import are_probabilities
from armbench.pipeline.pictures import Size as Size
from armbench.results.record import Accuracy, Notice
from armbench.results.record import Prediction as Prediction
from armbench.support.classes import IMAGENET_COUNTS, Names
from armbench.support.stopwatch import Stopwatch
from armbench.tasks import task
from armbench.tasks.classify.scoring import METRICS, Scorer
from armbench.tasks.task import OTHER_NUMBERS, OTHER_PIXELS, Labelling, Ratio, Task, near_chance

# Shares of the way from chance to perfection. A score below the first is near chance, if the second is ruled out.
NEAR_CHANCE, USEFUL = 0.05, 0.25


def is_row_of_scores(shape: Shape) -> bool:
    return sum(length > 1 for length in shape[1:]) <= 1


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

    def has_truth_in(self, dataset: Dataset) -> bool:
        return dataset.labels is not None

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> task.Scorer:
        assert dataset.labels is not None
        labels, names = dataset.labels[chosen], self.names(labelling.names)
        return _Scorer(labels, labelling.offset, dataset.class_names, names)


class _Scorer:
    """`own_names` are the dataset's. If the model has them all, they say which class each label is."""

    def __init__(self, labels: np.ndarray, offset: int | None, own_names: Sequence[str], names: Names) -> None:
        self._labels, self._counter, self._classes = labels, Scorer(offset or 0), 0
        self._own_names, self._names = own_names if offset is None else (), names
        self.notices: list[Notice] = []

    def add(self, outputs: Arrays, count: int, decoding: Stopwatch) -> None:
        scores = next(iter(outputs.values()))
        if not self._classes:
            self._classes = max(scores[0].size if scores.ndim > 1 else scores.size // count, 2)
            self._renumber()
        labels, self._labels = self._labels[:count], self._labels[count:]
        with decoding.timing(count):
            self._counter.add_scores(scores, labels)

    def accuracy(self) -> Accuracy:
        return self._counter.accuracy()

    def objection(self, accuracy: Accuracy) -> str | None:
        chance = 1 / self._classes
        gain, most = ((x - chance) / (1 - chance) for x in (accuracy.metrics["top1"], accuracy.ci95["top1"][1]))
        background = ["its class 0 is a background (--label-offset 1)"] * (self._classes == IMAGENET_COUNTS[1])
        return near_chance(*background, OTHER_PIXELS, OTHER_NUMBERS) if gain < NEAR_CHANCE and most < USEFUL else None

    def _renumber(self) -> None:
        classes = {name: number for number, name in enumerate(self._names.by_class(self._classes))}
        if self._own_names and classes.keys() >= set(self._own_names):
            self._labels = np.array([classes[name] for name in self._own_names])[self._labels]
