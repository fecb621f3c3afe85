"""A model's classes: their names, and those that score highest."""

from __future__ import annotations

import numpy as np

from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.labels import read_labels


def top_classes(output: np.ndarray, count: int, labels_path: PathLike | None) -> list[tuple[int, float, str | None]]:
    """The first sample's highest scores, as (class, score, label)."""
    scores = np.atleast_2d(output)[0].ravel().astype(float)
    labels: list[str | None] = [*read_labels(labels_path)] if labels_path else [None] * len(scores)
    if (len(labels), len(scores)) == (1000, 1001):  # TensorFlow's ImageNet models put a background class first
        labels.insert(0, "background")
    if len(labels) != len(scores):
        raise UsageError(f"{labels_path} has {len(labels)} labels, but the model has {len(scores)} classes")
    return [(int(i), float(scores[i]), labels[i]) for i in np.argsort(-scores, kind="stable")[:count]]
