"""The files that a runtime loads: the user's own, or exports from the cache."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from armbench.formats.tflite.layout import SIGNATURE, file_orders
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.graph.ops import Shape
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import without_traces
from armbench.options import TypeOptions
from armbench.support import cache, progress
from armbench.support.errors import UnsupportedError, UsageError, require
from armbench.support.files import file_hash, text_hash


@dataclass(frozen=True)
class Artifact:
    """`files` maps each path to its hash, the model first. `orders` gives the tensors whose axes it has reordered."""

    files: Mapping[Path, str]
    orders: Mapping[str, Shape] = field(default_factory=dict)
    signature: str | None = None

    @property
    def path(self) -> Path:
        return next(iter(self.files))

    @property
    def hash(self) -> str:
        return text_hash(*self.files.values()) if len(self.files) > 1 else self.files[self.path]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)

    def to_file_layout(self, arrays: Arrays) -> Arrays:
        return {name: x.transpose(self.orders[name]) if name in self.orders else x for name, x in arrays.items()}

    def to_declared_layout(self, arrays: Arrays) -> Arrays:
        inverse = {name: np.argsort(order) for name, order in self.orders.items()}
        return {name: x.transpose(inverse[name]) if name in inverse else x for name, x in arrays.items()}


def write_graph(graph: Graph, path: Path, format: str, half: bool = False) -> list[Path]:
    if format == "tflite":
        from armbench.formats.tflite.export import write_tflite

        return write_tflite(graph, path, half)
    require("onnx", "onnx", "Writing an .onnx file")
    from armbench.formats.onnx.export import write_onnx

    return write_onnx(graph, path)


def own_file(model: Model) -> Artifact:
    assert model.file
    return Artifact({path: file_hash(path) for path in model.file.paths}, signature=model.file.signature)


def build_artifact(
    model: Model, format: str, type: str, options: TypeOptions, inputs: Callable[[], Arrays], for_arm: bool = True
) -> Artifact:
    """`format` is onnx or tflite. `inputs` gives the model's input, which is among those that calibrate int8."""
    file = model.file if model.file and model.file.format == format else None
    if (options.keep_float or options.calibration) and (type != "int8" or (file and file.type == type)):
        raise UsageError("--calibration and --keep-float are for turning a float model into --type int8")
    if file and type == file.type:
        return own_file(model)
    if file and (file.type != "f32" or (type, format) == ("f16", "tflite")):
        raise UnsupportedError(f"{file.paths[0]} is {file.type} and cannot be made {type}; export it again as {type}")
    if not file and not model.graph:
        raise UnsupportedError(f"{model.name} cannot be converted to {format}: {model.import_problem}")
    half = (type, format) == ("f16", "tflite")
    floats = _exported(model.graph, format, half) if model.graph else own_file(model)
    if type == "f32" or half:
        return floats
    from armbench.measure import precision

    if type == "f16":
        return precision.half_onnx(floats)
    return precision.int8(floats, format, model, options, inputs(), for_arm)


def _exported(graph: Graph, format: str, half: bool) -> Artifact:
    def export(folder: Path) -> list[Path]:
        with progress.task(f"Exporting {graph.name} to {format}"):
            return write_graph(without_traces(graph), folder / f"model.{format}", format, half)

    files = cache.cached((format, half, graph.structure_hash, graph.weights_hash), export)
    return Artifact(files, file_orders(graph), SIGNATURE) if format == "tflite" else Artifact(files)


def arrays_hash(arrays: Arrays) -> str:
    digests = [(name, x.dtype.str, x.shape, hashlib.sha256(x.tobytes()).hexdigest()) for name, x in arrays.items()]
    return text_hash(digests)
