"""ACL's accessors and preprocessors: where weights and inputs come from, and where outputs go."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from armbench.formats import npy
from armbench.frontend.enums import DataLayout, DataType
from armbench.frontend.infos import TensorShape
from armbench.frontend.paramspec import ParamSpec
from armbench.graph import inputs, ops
from armbench.graph.model import InputSpec
from armbench.pipeline.decoder import top_classes
from armbench.pipeline.inputs import from_image
from armbench.pipeline.preprocessing import Preprocessing
from armbench.support.classes import Names
from armbench.support.errors import UsageError
from armbench.support.files import PathLike

NPY_TOLERANCE = 1e-4


@dataclass(frozen=True, kw_only=True)
class DummyAccessor:
    """Seeded synthetic values for a weight or an input; discards an output. The other accessors build on it."""

    param: ParamSpec | None = None

    def _write(self, output: np.ndarray) -> None:
        """Take an output of `graph.run()`."""


@dataclass(frozen=True)
class WeightsAccessor(DummyAccessor):
    path: str
    file: str
    file_layout: DataLayout


@dataclass(frozen=True)
class InputAccessor(DummyAccessor):
    path: str
    preprocessing: Preprocessing | None
    bgr: bool

    def _read(self, spec: InputSpec) -> np.ndarray:
        if self.path.lower().endswith(".npy"):
            return inputs.from_array(npy.open_array(self.path), spec, self.path)
        return from_image(self.path, replace(spec, preprocessing=spec.preprocessing or Preprocessing(self.bgr)))


@dataclass(frozen=True)
class RandomAccessor(DummyAccessor):
    lower: float
    upper: float
    seed: int

    def _values(self, shape: ops.Shape) -> np.ndarray:
        draws = np.random.RandomState(self.seed).randint(2**32, size=shape, dtype=np.uint32)  # mt19937, as in ACL
        return (draws / 2**32 * (self.upper - self.lower) + self.lower).astype(np.float32)


@dataclass(frozen=True)
class TopNAccessor(DummyAccessor):
    labels: str
    top_n: int

    def _write(self, output: np.ndarray) -> None:
        print(f"---------- Top {self.top_n} predictions ----------\n")
        names = Names.of(self.labels).by_class(np.atleast_2d(output)[0].size)
        for one in top_classes(output, self.top_n):
            print(f"{one['score']:.4f} - [id = {one['class']}], {names[one['class']]}")


@dataclass(frozen=True)
class NpyOutputAccessor(DummyAccessor):
    path: str

    def _write(self, output: np.ndarray) -> None:
        expected = npy.open_array(self.path)
        if not ops.same_shape(expected.shape, output.shape):
            raise UsageError(f"{self.path} has shape {expected.shape}, but the output is {output.shape}")
        matching = np.abs(output - expected) <= NPY_TOLERANCE
        print(f"Results: {100 * matching.mean():g} % matches with the provided output[{self.path}].")


@dataclass(frozen=True)
class SaveNpyAccessor(DummyAccessor):
    path: str

    def _write(self, output: np.ndarray) -> None:
        npy.write_arrays({"output": output}, self.path)


def get_weights_accessor(
    path: PathLike, data_file: str, file_layout: DataLayout = DataLayout.NCHW, *, param: ParamSpec | None = None
) -> WeightsAccessor:
    """The weight `data_file` under `path`. An empty `path` gives synthetic values."""
    return WeightsAccessor(os.fspath(path), data_file, file_layout, param=param)


def get_input_accessor(
    path: PathLike = "", preprocessor: Preprocessing | None = None, bgr: bool = True
) -> InputAccessor:
    """A .npy file or a picture. With an empty `path` the input is generated, unless the command gives one."""
    return InputAccessor(os.fspath(path), preprocessor and replace(preprocessor, bgr=bgr), bgr)


def get_random_accessor(lower: float, upper: float, seed: int = 0, *, param: ParamSpec | None = None) -> RandomAccessor:
    return RandomAccessor(lower, upper, seed, param=param)


def get_output_accessor(labels_path: PathLike = "", top_n: int = 5) -> DummyAccessor:
    return TopNAccessor(os.fspath(labels_path), top_n) if labels_path else DummyAccessor()


def get_npy_output_accessor(
    npy_path: PathLike,
    shape: TensorShape | None = None,
    data_type: DataType = DataType.F32,
    data_layout: DataLayout = DataLayout.NCHW,
) -> DummyAccessor:
    return NpyOutputAccessor(os.fspath(npy_path)) if npy_path else DummyAccessor()


def get_save_npy_output_accessor(npy_name: PathLike, is_fortran: bool = False) -> DummyAccessor:
    return SaveNpyAccessor(os.fspath(npy_name)) if npy_name else DummyAccessor()


def CaffePreproccessor(mean: Sequence[float] = (0, 0, 0), bgr: bool = True, scale: float = 1.0) -> Preprocessing:
    """(x - mean) * scale. `mean` is R, G, B, and `bgr` must agree with the input accessor's."""
    return Preprocessing(mean=tuple(mean[::-1] if bgr else mean) if any(mean) else (0.0,), std=(1 / scale,))


def TFPreproccessor(min_range: float = -1.0, max_range: float = 1.0) -> Preprocessing:
    return Preprocessing(scale=(max_range - min_range) / 255, mean=(-min_range,))
