"""The outputs that the user says are right, with --expect."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from armbench.formats import npy
from armbench.graph.ops import Shape, same_shape
from armbench.graph.reference import Arrays
from armbench.support.errors import UsageError

REFERENCE_NAME = "--expect"


class ExpectedFile:
    """A .npy for a model of one output, or a .npz by name, which may leave outputs out."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.arrays = npy.read_archive(path) if npy.is_archive(path) else {"": np.array(npy.open_array(path))}

    def fitted_to(self, shapes: Mapping[str, Shape]) -> Arrays:
        """With the model's names and axes of length 1. Converters rename outputs, so a lone one needs no name."""
        arrays = self.arrays
        if len(arrays) == len(shapes) == 1:
            arrays = dict(zip(shapes, arrays.values(), strict=True))
        if not arrays or not arrays.keys() <= shapes.keys():
            held = "one array" if "" in arrays else ", ".join(arrays) or "nothing"
            problem = f"{self.path} holds {held}, but the model's outputs are {', '.join(shapes)}"
            raise UsageError(problem, "Give --expect a .npz with those names")
        return {name: _shaped(array, shapes[name]) for name, array in arrays.items()}


def _shaped(array: np.ndarray, shape: Shape) -> np.ndarray:
    return array.reshape(shape) if same_shape(array.shape, shape) else array
