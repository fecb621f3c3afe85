"""Semantic segmentation: a class for each pixel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armbench.datasets.boxes import BoxDataset
from armbench.datasets.dataset import Dataset
from armbench.datasets.masks import MaskDataset
from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.model import Model
from armbench.graph.outputs import Output as Output
from armbench.graph.reference import Arrays
from armbench.pipeline.decoder import are_probabilities as are_probabilities
from armbench.pipeline.frame import Frame as Frame
from armbench.pipeline.frame import Mask as Mask
from armbench.pipeline.frame import as_maps as as_maps
from armbench.pipeline.pictures import Size as Size
from armbench.pipeline.preprocessing import Preprocessing
from armbench.pipeline.segmenter import Segmenter
from armbench.results.record import Prediction as Prediction
from armbench.support.classes import Names
from armbench.tasks.segment.scoring import METRICS, Scorer, names_for
from armbench.tasks.task import Labelling, Ratio, Task

LEAST_AREA = 0.02  # of a picture, so that a speck in an empty mask is not taken for its loss
NO_CLASS = -1  # that of a pixel whose values are NaN


class Segment(Task):
    name = "segment"
    metrics = METRICS
    preprocessing = Preprocessing(resize="stretch", guessed=True)
    finds_masks = True
    decoder: Segmenter

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if blank := self.blank_outputs():
            self.decoder.maps(blank)

    def decode(self, outputs: Arrays) -> np.ndarray:
        """The class of each cell."""
        maps, are_classes = self.decoder.maps(outputs)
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

    def _names_of(self, count: int | None, names: Names) -> Sequence[str]:
        return names_for(names, count)

    def has_truth_in(self, dataset: Dataset) -> bool:
        return isinstance(dataset, MaskDataset) or (isinstance(dataset, BoxDataset) and dataset.has_masks)

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> Scorer:
        assert isinstance(dataset, MaskDataset | BoxDataset)
        return Scorer(self, self.decoder, dataset, chosen, self.names(labelling.names), labelling.offset)

    def _stated_count(self) -> int | None:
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
