"""A user's .onnx file as a model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from armbench.errors import UnsupportedError
from armbench.formats.onnx_file import OnnxFile
from armbench.formats.sizes import Sizes
from armbench.model import InputSpec, Model


def open_onnx(path: Path, sizes: Sizes, outputs: Sequence[str] = ()) -> Model:
    source = OnnxFile(path)
    problem = "armbench does not import .onnx files into its graph"
    if outputs:
        raise UnsupportedError(problem)
    file = source.describe()
    dtypes = {name: source.dtype(name) for name in source.inputs}
    shapes = sizes.settle({name: source.dimensions(name) for name in source.inputs}, path)
    specs = {name: InputSpec(shapes[name], dtypes[name]) for name in shapes}
    return Model(path.stem, specs, file=file, import_problem=problem)
