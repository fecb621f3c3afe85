"""A model whose task is not known. Its outputs may still show it for certain, once it has run."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from armbench.graph.model import Model
from armbench.graph.outputs import Output
from armbench.graph.reference import Arrays
from armbench.pipeline.decoder import are_probabilities
from armbench.pipeline.frame import as_maps
from armbench.support.classes import IMAGENET_COUNTS
from armbench.tasks.classify import Classify, is_row_of_scores
from armbench.tasks.segment import Segment
from armbench.tasks.task import Ratio, Task


class Decoded(NamedTuple):
    """What the outputs say to the `task` that they look like. It is None where they look like none."""

    outputs: Arrays
    task: Task | None
    answer: Any


class Unknown(Classify):
    """A file that cannot be imported shows its outputs only when it runs. With labels, it is scored as a classifier."""

    name = "fidelity"

    def decode(self, outputs: Arrays) -> Any:
        task = self._looks_like(outputs)
        return Decoded(outputs, task, task and task.decode(outputs))

    def agreement(self, expected: Any, actual: Any) -> Ratio:
        if certain_task(self.model, expected.outputs):
            return expected.task.agreement(expected.answer, actual.answer) if actual.task else (0, 1)
        return self._of_steps(expected.outputs, actual.outputs)

    def likeness(self, expected: Any, actual: Any) -> Ratio:
        if expected.task:
            return expected.task.likeness(expected.answer, actual.answer) if actual.task else (0, 1)
        return self._of_steps(expected.outputs, actual.outputs)

    def drift(self, expected: Any, actual: Any) -> Ratio | None:
        is_mask = certain_task(self.model, expected.outputs) is Segment and actual.task
        return expected.task.drift(expected.answer, actual.answer) if is_mask else None

    def settled(self, outputs: Arrays, labels: str | None) -> Task | None:
        is_named_row = labels and is_row_of_scores(next(iter(outputs.values())).shape)
        task = Classify if is_named_row else certain_task(self.model, self.each_sample(outputs, 1)[0])
        return task(self.model) if task else None

    def _looks_like(self, outputs: Arrays) -> Task | None:
        """A smaller map that is one of several outputs is likelier a detector's."""
        first, (_, spec) = next(iter(outputs.values())), self.model.first_input
        if is_row_of_scores(first.shape):
            return Classify(self.model)
        maps = as_maps(first, spec)
        is_map = maps is not None and (len(outputs) == 1 or set(maps.shape[1:]) <= set(spec.shape))
        return Segment(self.model) if is_map else None

    def _of_steps(self, expected: Arrays, actual: Arrays) -> Ratio:
        """For a sequence of probabilities, such as a line of text."""
        wanted, got = (next(iter(outputs.values())) for outputs in (expected, actual))
        if len(expected) > 1 or wanted.ndim != 3 or not _sum_to_one(wanted):
            return 0, 0
        if got.shape != wanted.shape or np.isnan(got).any():
            return 0, 1
        return float(np.mean(wanted.argmax(2) == got.argmax(2))), 1


def certain_task(model: Model, outputs: Arrays) -> type[Task] | None:
    """By one sample's outputs, whose values may be blank. An embedding is a row too, and depths are a map."""
    (name, first), is_alone, (_, spec) = next(iter(outputs.items())), len(outputs) == 1, model.first_input
    kind, names = model.outputs.get(name, Output()).kind, len(model.hints.classes)
    if is_row_of_scores(first.shape):
        is_softmax = kind == "probabilities" or (not model.graph and first.size > 1 and _sum_to_one(first.ravel()))
        is_named = first.size in (*IMAGENET_COUNTS, names) or bool(model.hints.labels)
        return Classify if is_softmax or (is_alone and (is_named or (kind, first.size) == ("scores", 1))) else None
    if is_alone and (maps := as_maps(first, spec)) is not None:
        is_mask = kind == "scores" and len(maps) == 1
        return Segment if is_mask or kind in ("probabilities", "labels") or len(maps) == names else None
    return None


def _sum_to_one(values: np.ndarray) -> bool:
    return are_probabilities(values) and np.allclose(values.sum(-1), 1, atol=0.05)
