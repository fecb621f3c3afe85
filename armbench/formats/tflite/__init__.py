"""TFLite."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path

from armbench.formats.artifact import cannot_be_made, to_file_layout
from armbench.formats.converting import converting, kept_float
from armbench.formats.format import Format, Operators, Precision, Step
from armbench.formats.sizes import Sizes
from armbench.formats.tflite.layout import SIGNATURE, file_orders
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.graph.ops import Shape
from armbench.options import ModelOptions
from armbench.results.identity import Part
from armbench.support.packages import versions

_CONVERTERS = ["litert-quantizer", "ai-edge-litert"]


class Tflite(Format):
    name = "tflite"
    suffixes = (".tflite", ".lite")
    model_options = ("batch", "shape", "dim", "signature")

    def open(self, path: Path, options: ModelOptions) -> Model:
        from armbench.formats.tflite.opening import open_tflite

        return open_tflite(path, Sizes.of(options), options.signature)

    def write(self, graph: Graph, path: Path, half: bool = False) -> list[Path]:
        from armbench.formats.tflite.export import write_tflite

        return write_tflite(graph, path, half)

    def make(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        if precision.type == "int8":
            return self._make_int8(model, precision, path)
        if not model.graph:
            assert model.file
            raise cannot_be_made(model.file, precision.type)
        return self.write(model.graph, path, half=precision.type == "f16")

    def _make_int8(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        from armbench.formats.tflite.precision import write_int8

        orders, signature = self.tensor_orders(model), None
        samples = (to_file_layout(arrays, orders) for arrays in precision.calibration)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            if model.graph:
                (floats,) = self.write(model.graph, Path(folder, path.name))
                signature = SIGNATURE
            elif model.file:
                floats, signature = model.file.paths[0], model.file.signature
            with converting(self.name, precision.type):
                kept = kept_float(model, precision.keep_float, lambda: self.steps(floats))
                write_int8(floats, signature, path, samples, kept)
        return [path]

    def shaped_by(self, model: Model, precision: Precision) -> Part:
        return {"converters": versions(_CONVERTERS)} if precision.type == "int8" else {}

    def tensor_orders(self, model: Model) -> Mapping[str, Shape]:
        return file_orders(model.graph) if model.graph else {}

    def signature(self, model: Model, precision: Precision) -> str:
        return (model.file and model.file.signature) or SIGNATURE

    def steps(self, path: Path) -> list[Step]:
        return self.operators(path, None).steps

    def operators(self, path: Path, signature: str | None) -> Operators:
        from armbench.formats.tflite.operators import TfliteOperators

        return TfliteOperators(path, signature)


TFLITE = Tflite()
