"""A file that only its own runtime can run. armbench reads its inputs, and none of its layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from armbench.formats import npy, ultralytics
from armbench.formats.description import Description
from armbench.formats.sizes import Dimension, Sizes
from armbench.graph.inputs import has_channels_last
from armbench.graph.model import Hints, InputSpec, Model, ModelFile
from armbench.options import ModelOptions
from armbench.support.errors import UsageError

MODEL_OPTIONS = ("batch", "shape", "dim")


@dataclass(frozen=True)
class Declared:
    """What a file says of an input. None is what it does not say."""

    dims: Sequence[Dimension] | None = None
    dtype: str | None = None


def open_own_file(
    file: ModelFile,
    inputs: Mapping[str, Declared],
    options: ModelOptions,
    hints: Hints | None = None,
    description: Description | None = None,
) -> Model:
    """What the file leaves open comes from --shape, --input and its metadata. A type that nothing gives is float32."""
    path = file.paths[0]
    description = description or ultralytics.beside(path) or Description()
    sizes = description.settling(Sizes.of(options))
    if not inputs:
        raise UsageError(f"{path} has no inputs")
    shapes = sizes.settle({name: one.dims for name, one in inputs.items()}, path)
    given = {} if all(one.dtype for one in inputs.values()) else _types_in(sizes.input, next(iter(inputs)))
    specs = {
        name: InputSpec(shapes[name], one.dtype or given.get(name, "float32"), has_channels_last(shapes[name]))
        for name, one in inputs.items()
    }
    problem = f"armbench does not read the layers of {path.suffix} files"
    return description.laid_on(Model(path.stem, specs, file=file, import_problem=problem, hints=hints or Hints()))


def beside(path: Path, suffix: str) -> Path:
    """The file of a model's weights."""
    weights = path.with_suffix(suffix)
    if not weights.is_file():
        raise UsageError(f"{path} needs its weights beside it, in {weights.name}")
    return weights


def _types_in(path: str | None, first: str) -> dict[str, str]:
    if not path:
        return {}
    arrays = npy.read_archive(path) if npy.is_archive(path) else {first: npy.open_array(path)}
    return {name: "int32" for name, array in arrays.items() if np.issubdtype(array.dtype, np.signedinteger)}
