"""Samples for several inputs at once: a .npz with an array under each input's name."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from armbench.datasets.arrays import LABEL_NAMES
from armbench.datasets.dataset import Dataset, Indices
from armbench.formats import npy
from armbench.graph.inputs import from_array
from armbench.graph.model import InputSpec, Model
from armbench.graph.reference import Arrays
from armbench.pipeline.preprocessing import Jitter
from armbench.support.errors import UsageError
from armbench.support.stopwatch import Stopwatch


def names_later_inputs(path: str, model: Model) -> bool:
    """Whether it is a .npz for more than the first input, which is all that any other dataset feeds."""
    later = list(model.inputs)[1:]
    return bool(later) and npy.is_archive(path) and not npy.archive_shapes(path).keys().isdisjoint(later)


def has_several_inputs(path: str) -> bool:
    """Whether it may be such a file, which only a model can tell."""
    names = [name.lower() for name in npy.archive_shapes(path)] if npy.is_archive(path) else []
    return len(names) > 1 and not any(name in LABEL_NAMES for name in names)


class NamedSamples:
    """An array's first axis counts the samples. One that has just the input's own shape serves for every sample."""

    def __init__(self, path: str, model: Model) -> None:
        self.shapes, self._path, self._specs = npy.archive_shapes(path), path, model.inputs
        if strangers := [name for name in self.shapes if name not in model.inputs]:
            raise UsageError(
                f"{path} holds {', '.join(strangers)}, but the model's inputs are {', '.join(model.inputs)}"
            )
        counts = {name: self._count(name) for name, shape in self.shapes.items() if shape != self._specs[name].shape}
        if len(set(counts.values())) > 1 or 0 in counts.values():
            listed = ", ".join(f"{count} for '{name}'" for name, count in counts.items())
            raise UsageError(f"{path} must hold as many samples for each input, and at least one, but has {listed}")
        self.count = max(counts.values(), default=1)

    def batches(self, samples: np.ndarray) -> Iterator[Arrays]:
        """`samples` has a row of numbers for each batch."""
        arrays = npy.read_archive(self._path)
        for row in samples:
            yield {name: self._batch(name, array, row) for name, array in arrays.items()}

    def _count(self, name: str) -> int:
        shape, wanted = self.shapes[name], self._specs[name].shape
        if not shape or shape[1:] not in (wanted[1:], wanted):
            raise UsageError(f"'{name}' in {self._path} has shape {shape}, but the model's input is {wanted}")
        return shape[0]

    def _batch(self, name: str, array: np.ndarray, row: np.ndarray) -> np.ndarray:
        spec = self._specs[name]
        if array.shape != spec.shape:
            array = array[row[0]] if array.shape[1:] == spec.shape else array[row]
        return from_array(np.asarray(array), spec, f"'{name}' in {self._path}")


class NamedDataset(Dataset):
    """The same, to be scored. It has no labels."""

    def __init__(self, path: str, model: Model) -> None:
        self._samples, self._batch = NamedSamples(path, model), model.batch
        self.names = list(self._samples.shapes)
        super().__init__(Path(path), self._samples.count, None)

    def by_name(self, limit: int | None, stopwatch: Stopwatch) -> Iterator[Arrays]:
        count = len(chosen := self.chosen(limit))
        rows = np.arange(-(-count // self._batch) * self._batch).clip(max=count - 1).reshape(-1, self._batch)
        batches = self._samples.batches(chosen[rows])
        for _ in rows:
            with stopwatch.timing(self._batch):
                arrays = next(batches)
            yield arrays

    def _read(self, indices: Indices, spec: InputSpec, jitter: Jitter | None) -> np.ndarray:
        raise UsageError(f"{self.path} holds several inputs for each sample")
