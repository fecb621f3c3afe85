"""ExecuTorch. The file has settled its backend and its precision."""

from __future__ import annotations

import mmap
from typing import NamedTuple

import numpy as np
from executorch.version import __version__

from armbench.worker.adapter import Adapter, Facts, Settings, Unavailable
from armbench.worker.flatbuffer import Table

from . import binding

VERSION = __version__

# Places in the file's schema.
_METHODS, _NAME, _VALUES, _INPUTS, _OPERATORS, _DELEGATES, _TENSOR, _AXIS_ORDER = 1, 0, 2, 3, 6, 7, 1, 3


class Model(Adapter):
    def __init__(self, path: str, settings: Settings) -> None:
        if settings.options:
            raise Unavailable("ExecuTorch has no options here: a .pte file's are set as it is exported")
        self._path, self._settings = path, settings
        self._threads = binding.use_threads(settings.threads)
        self._program = binding.load_program(path)
        self._method = self._program.load_method(settings.signature)
        self._inputs: list[np.ndarray] = []

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        if not self._inputs:
            self._outline = _outline(self._path, self._settings.signature)
        orders = self._outline.axis_orders
        self._inputs = [_stored_as(arrays[name], order) for name, order in zip(_names("input", len(orders)), orders)]

    def infer(self) -> None:
        """The inputs are set each time, since the file's memory plan may use their place for something else."""
        self._method.set_inputs(self._inputs)
        self._method.execute()

    def outputs(self) -> dict[str, np.ndarray]:
        answers = self._method.get_outputs()
        arrays = dict(zip(_names("output", len(answers)), map(np.array, answers)))
        return {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}

    def describe(self) -> Facts:
        return Facts(kernels=self._outline.kernels, precision=self._settings.type, threads=self._threads)


class _Outline(NamedTuple):
    axis_orders: list[list[int]]
    kernels: str


def _outline(path: str, name: str | None) -> _Outline:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        method = next(method for method in Table(content).tables(_METHODS) if method.text(_NAME) == name)
        values = method.tables(_VALUES)
        orders = [values[number].table(_TENSOR).numbers(_AXIS_ORDER, "B") for number in method.numbers(_INPUTS)]
        used = {"XNNPACK": method.tables(_DELEGATES), "ExecuTorch's own": method.tables(_OPERATORS)}
    return _Outline(orders, " and ".join(kernels for kernels, uses in used.items() if uses))


def _names(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{number}" for number in range(count)]


def _stored_as(array: np.ndarray, order: list[int]) -> np.ndarray:
    """The same shape, with its axes in that order in memory, as in PyTorch's channels_last."""
    return array.transpose(order).copy().transpose(np.argsort(order))
