"""Semantic segmentation: a class for each pixel. A map of one channel has two, of which 0 is the background."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from armbench.datasets.boxes import BoxDataset
from armbench.datasets.dataset import Dataset
from armbench.datasets.masks import MaskDataset
from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.model import Model
from armbench.graph.outputs import Output
from armbench.graph.reference import Arrays
from armbench.results.record import Prediction
from armbench.support.classes import name_of
from armbench.support.images import Preprocessing, Size
from armbench.tasks.classify import are_probabilities
from armbench.tasks.frame import Frame, Mask, as_maps
from armbench.tasks.segment.scoring import METRICS, Scorer, names_for
from armbench.tasks.task import Labelling, Ratio, Task

LEAST_AREA = 0.02  # of a picture, so that a speck in an empty mask is not taken for its loss
NO_CLASS = -1  # that of a pixel whose values are NaN


class Segment(Task):
    name = "segment"
    metrics = METRICS
    preprocessing = Preprocessing(resize="stretch", guessed=True)
    finds_masks = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        _, self._spec = model.first_input
        if blank := self.blank_outputs():
            self._maps(blank)

    def decode(self, outputs: Arrays) -> np.ndarray:
        """The class of each cell."""
        maps, are_classes = self._maps(outputs)
        return np.where(np.isnan(maps).any(0), NO_CLASS, maps[0] if are_classes else maps.argmax(0)).astype(np.int32)

    def agreement(self, expected: np.ndarray, actual: np.ndarray) -> Ratio:
        """The IoU of all that is not background."""
        if actual.shape != expected.shape:
            return 0, 1
        either = (expected != 0) | (actual != 0)
        return float(np.mean(either & (expected == actual))), float(either.mean())

    def likeness(self, expected: np.ndarray, actual: np.ndarray) -> Ratio:
        return float(np.mean(expected == actual)) if actual.shape == expected.shape else 0, 1

    def drift(self, expected: np.ndarray, actual: np.ndarray) -> Ratio:
        """The share of the masks' area that changes class, which is about 1 less the IoU."""
        changed = np.count_nonzero(expected != actual) if actual.shape == expected.shape else expected.size
        return int(changed), max(int(np.count_nonzero(expected)), LEAST_AREA * expected.size)

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction]:
        first = self.each_sample(outputs, 1)[0]
        classes, count = self.in_picture(first, picture)
        names = names_for(self.names(labels), count)
        return [
            Prediction(id=number, score=share, label=name_of(number, names), share=share)
            for number, share in _shares(classes)
        ]

    def masks(self, outputs: Arrays, picture: Size) -> list[Mask]:
        classes, _ = self.in_picture(self.each_sample(outputs, 1)[0], picture)
        return [Mask((0, 0, *picture), classes == number) for number, _ in _shares(classes)]

    def in_picture(self, outputs: Arrays, picture: Size | None) -> tuple[np.ndarray, int | None]:
        """Each pixel's class, and the number of classes if that is known. Scores are enlarged, and then compared."""
        frame, (maps, are_classes) = Frame.of(self._spec, picture), self._maps(outputs)
        region = frame.under(frame.kept, maps)
        if are_classes:
            classes = np.nan_to_num(region.in_pixels(region.cells[0], smooth=False)).astype(np.int32)
            return Mask(region.box, classes).whole(frame.picture), self._count_of_choices()
        first, *others = np.unique(region.cells.argmax(0)).tolist()  # one that wins no cell hardly wins a pixel
        best = region.in_pixels(region.cells[first])
        classes = np.full(best.shape, first, np.int32)
        for number in others:
            scores = region.in_pixels(region.cells[number])
            classes[scores > best] = number
            best = np.maximum(best, scores)
        return Mask(region.box, classes).whole(frame.picture), len(maps)

    def has_truth_in(self, dataset: Dataset) -> bool:
        return isinstance(dataset, MaskDataset) or (isinstance(dataset, BoxDataset) and dataset.has_masks)

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> Scorer:
        assert isinstance(dataset, MaskDataset | BoxDataset)
        return Scorer(self, self.in_picture, dataset, chosen, self.names(labelling.names), labelling.offset)

    def _maps(self, outputs: Arrays) -> tuple[np.ndarray, bool]:
        """The first output that is a map, as (C, H, W), and whether it holds classes. Otherwise each has its scores."""
        for name, output in outputs.items():
            if (maps := as_maps(output, self._spec)) is None:
                continue
            if len(maps) > 1:
                return maps, False
            kind = self.model.outputs.get(name, Output()).kind
            if maps.dtype.kind != "f" or kind == "labels":
                return maps, True
            threshold = 0.5 if kind == "scores" or are_probabilities(maps) else 0
            return np.concatenate([np.full_like(maps, threshold), maps]), False
        raise self.misfit("(N, classes, H, W), (N, H, W, classes) or (N, H, W) in the input's proportions", outputs)

    def _count_of_choices(self) -> int | None:
        """For a model that gives classes, and not their scores."""
        nodes: Sequence[Node] = self.model.graph.nodes if self.model.graph else ()
        for node in reversed(nodes):
            if isinstance(node.op, ops.Reduce) and node.op.kind == "argmax":
                return node.inputs[0].shape[node.op.axes[0]]
            if isinstance(node.op, ops.TopK) and node.op.count == 1:
                return node.inputs[0].shape[node.op.axis]
            if isinstance(node.op, ops.Compare):
                return 2
        return None


def _shares(classes: np.ndarray) -> Iterator[tuple[int, float]]:
    """Of the classes that are there, but the background. The largest comes first."""
    numbers, counts = np.unique(classes[classes > 0], return_counts=True)
    for place in np.argsort(-counts, kind="stable"):
        yield int(numbers[place]), float(counts[place] / classes.size)
