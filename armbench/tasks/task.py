"""The seam of a task: what a model's outputs mean, and how good they are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Protocol

import msgspec
import numpy as np

from armbench.datasets.dataset import Dataset
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.pipeline.decoder import Decoder, Meaning, each_sample
from armbench.pipeline.frame import Mask
from armbench.pipeline.pictures import Size
from armbench.pipeline.preprocessing import Preprocessing
from armbench.pipeline.registry import DECODERS
from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy, Notice, Prediction
from armbench.support.classes import Names
from armbench.support.labels import NAMELESS
from armbench.support.stopwatch import Stopwatch

BACKGROUND_SCORE = 0.05  # a lower one is no finding, so a sample that has only such has little to lose
OTHER_PIXELS = "it was trained with other preprocessing (--scale, --mean, --std, --bgr, --resize)"
OTHER_NUMBERS = "it numbers its classes otherwise (--labels, --label-offset)"
Ratio = tuple[float, float]  # a part and its whole, which are each summed over the samples


def near_chance(*causes: str) -> str:
    return f"is near chance. Most likely {', or '.join(causes)}"


@dataclass(frozen=True)
class Labelling:
    """How a model's classes answer to a dataset's: by the file of their `names`, or by an `offset` to each label."""

    names: str | None = None
    offset: int | None = None


class Scorer(Protocol):
    notices: list[Notice]

    def add(self, outputs: Arrays, count: int, decoding: Stopwatch) -> None:
        """The outputs for the next `count` samples. The batch's other rows are padding."""

    def accuracy(self) -> Accuracy: ...

    def objection(self, accuracy: Accuracy) -> str | None:
        """Why a trained model cannot really have this score, in words that follow it, with the likely causes."""


class Task:
    """A task for one model. `name` is what --task takes."""

    name: str
    metrics: Mapping[str, Quantity] = MappingProxyType({})
    """Those that it scores against labels, by name. The first is the one that a table shows."""
    preprocessing: Preprocessing | None = None
    """Its values are for a model that has none of its own. Its way to resize is for any."""
    most_drift = 0.05
    """Its floor of fidelity, where there are no labels. It leaves room for samples that the search has not seen."""
    finds_boxes = finds_masks = False
    source_hash: str | None = None

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def decoder(self) -> Decoder:
        model, kinds = self.model, {name: output.kind for name, output in self.model.outputs.items()}
        meaning = Meaning(model.name, self.name, self._stated_count(), model.hints.keypoints, kinds)
        return DECODERS[self.name](model.first_input[1], meaning)

    def _stated_count(self) -> int | None:
        """Of the classes, for outputs that do not show it."""
        return None

    @staticmethod
    def fed(model: Model) -> Model:
        """With values for any inputs that follow from the task itself."""
        return model

    def vouch_for(self, outputs: Arrays) -> None:
        """Refuse an answer in floats whose values show that it means something else."""

    def decode(self, outputs: Arrays) -> Any:
        """What one sample's outputs say, in the form that `agreement` and `drift` take."""
        return outputs

    def agreement(self, expected: Any, actual: Any) -> Ratio:
        """How many findings are the same, and of how many. A task that cannot tell has none."""
        return 0, 0

    def likeness(self, expected: Any, actual: Any) -> Ratio:
        """The same, for the check. That only doubts an answer by it, and so a task may guess."""
        return self.agreement(expected, actual)

    def drift(self, expected: Any, actual: Any) -> Ratio | None:
        """How far the findings moved, as a smooth square. With None, the outputs' own error serves."""
        return None

    def settled(self, outputs: Arrays, labels: str | None) -> Task | None:
        """The task that decodes these outputs, if any does."""
        return self

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction] | None:
        """What to show of the first sample, if anything. `labels` is the file of the classes' names."""
        if not (task := self.settled(outputs, labels)):
            return None
        found = task.decoder.answer(outputs, picture, task.class_names(outputs, self.names(labels)))
        return [msgspec.convert({**one, "id": one["class"], "label": one["name"]}, Prediction) for one in found]

    def masks(self, outputs: Arrays, picture: Size) -> list[Mask]:
        """One for each of those predictions, if it finds masks."""
        return [one["mask"] for one in self.decoder.answer(outputs, picture, ()) if "mask" in one]

    def class_names(self, outputs: Arrays, names: Names) -> list[str | None]:
        count = self.decoder.class_count(self.each_sample(outputs, 1)[0])
        return [None if name == NAMELESS else name for name in self._names_of(count, names)]

    def _names_of(self, count: int | None, names: Names) -> Sequence[str]:
        return names.by_class(count)

    def names_in(self, dataset: Dataset, outputs: Arrays, labelling: Labelling) -> Sequence[str]:
        """The dataset's names for the classes of a model that has none, where it is plain which is which."""
        fits = len(dataset.class_names) == self.decoder.class_count(self.each_sample(outputs, 1)[0])
        return dataset.class_names if fits and not labelling.offset else ()

    def has_truth_in(self, dataset: Dataset) -> bool:
        return dataset.is_labelled

    def truth_hash(self, dataset: Dataset, chosen: np.ndarray) -> str | None:
        """Of any truth that is not in the dataset itself."""
        return None

    def can_score(self, metric: str) -> bool:
        return metric in self.metrics

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> Scorer:
        """For the samples at the places `chosen`, in that order."""
        raise NotImplementedError

    def names(self, labels: str | None) -> Names:
        return Names.of(labels, self.model.hints.classes)

    def blank_outputs(self) -> Arrays | None:
        """One sample's, by which to refuse their shapes before any work. Only a graph shows them."""
        if not (graph := self.model.graph):
            return None
        return self.each_sample({name: np.zeros(node.shape, node.dtype) for name, node in graph.outputs.items()}, 1)[0]

    def each_sample(self, outputs: Arrays, count: int | None = None) -> list[Arrays]:
        return each_sample(outputs, self.model.batch, count)
