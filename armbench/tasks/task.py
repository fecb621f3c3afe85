"""The seam of a task: what a model's outputs mean, and how good they are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Protocol

import numpy as np

from armbench.graph.reference import Arrays
from armbench.results.record import Accuracy, Prediction
from armbench.support.images import Preprocessing


@dataclass(frozen=True)
class Metric:
    """How a metric is shown. More is better. One that `counts` is a share of the samples."""

    label: str
    counts: bool = False

    def shown(self, value: float) -> str:
        return f"{value:.2%}" if self.counts else f"{value:.4g}"


class Scorer(Protocol):
    def add(self, outputs: Arrays, truths: np.ndarray) -> None:
        """One batch's outputs, and what the dataset says of each sample. Rows beyond the last truth are padding."""

    def accuracy(self, dataset_name: str | None = None) -> Accuracy: ...


class Task:
    name: str
    metrics: Mapping[str, Metric] = MappingProxyType({})
    """By name. The first is the one that a table shows."""
    preprocessing: Preprocessing | None = None
    """For a model that has none of its own."""

    def decode(self, outputs: Arrays, labels: str | None) -> list[Prediction]:
        """What the outputs say of the first sample. `labels` is the file of the classes' names."""
        raise NotImplementedError

    def scorer(self, label_offset: int = 0) -> Scorer:
        raise NotImplementedError
