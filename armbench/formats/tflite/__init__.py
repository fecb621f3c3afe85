"""TFLite."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from armbench.formats.artifact import cannot_be_made
from armbench.formats.batching import with_any_batch
from armbench.formats.converting import converting, kept_float
from armbench.formats.format import Format, Operators, Precision, Step
from armbench.formats.sizes import Sizes
from armbench.formats.tflite.layout import SIGNATURE, file_orders
from armbench.formats.tflite.precision import QUANTISER, write_int8, write_int8_dynamic
from armbench.formats.tflite.scheme import Int8Scheme
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.graph.ops import Shape
from armbench.options import ModelOptions
from armbench.pipeline.inputs import to_file_layout
from armbench.results.identity import Part


class Tflite(Format):
    name = "tflite"
    suffixes = (".tflite", ".lite")
    model_options = ("batch", "shape", "dim", "signature", "outputs")
    keeps_f32_layers = True

    def __init__(self, scheme: Int8Scheme | None = None) -> None:
        self.scheme = scheme or Int8Scheme()

    def open(self, path: Path, options: ModelOptions) -> Model:
        from armbench.formats.tflite.opening import open_tflite

        opened = partial(open_tflite, path, signature=options.signature, outputs=options.outputs or ())
        return with_any_batch(opened, Sizes.of(options), path)

    def write(self, graph: Graph, path: Path, half: bool = False, in_f32: Collection[str] = ()) -> list[Path]:
        from armbench.formats.tflite.export import write_tflite

        return write_tflite(graph, path, half, self.scheme.float_padding, in_f32)

    def make(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        if _is_quantising(model, precision):
            return self._quantise(model, precision, path)
        if not model.graph:
            raise cannot_be_made(model, precision.type)
        in_f32 = kept_float(model, precision.keep_float, list) if precision.keep_float else ()
        return self.write(model.graph, path, half=precision.type == "f16", in_f32=in_f32)

    def _quantise(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        orders = self.tensor_orders(model)
        samples = (to_file_layout(arrays, orders) for arrays in precision.calibration)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            signature: str | None = SIGNATURE
            if model.graph:
                (floats,) = self.write(model.graph, Path(folder, path.name))
            elif model.file:
                floats, signature = model.file.paths[0], model.file.signature
            with converting(self.name, precision.type):
                kept = kept_float(model, precision.keep_float, lambda: self.steps(floats))
                if precision.type == "int8":
                    write_int8(floats, signature, path, samples, kept, self.scheme)
                else:
                    write_int8_dynamic(floats, signature, path, kept)
        return [path]

    def shaped_by(self, model: Model, precision: Precision) -> Part:
        if not _is_quantising(model, precision):
            return {"float_padding": True} if model.is_quantised and self.scheme.float_padding else {}
        version = QUANTISER.version if QUANTISER.is_installed else None  # the user's own file needs none
        return {"converters": {QUANTISER.name: version}, **asdict(self.scheme)}

    def tensor_orders(self, model: Model) -> Mapping[str, Shape]:
        return file_orders(model.graph) if model.graph else {}

    def signature(self, model: Model, precision: Precision) -> str:
        """An export of the graph has only its own, whichever of the user's it was imported from."""
        return (not model.graph and model.file and model.file.signature) or SIGNATURE

    def steps(self, path: Path) -> list[Step]:
        return self.operators(path, None).steps

    def operators(self, path: Path, signature: str | None) -> Operators:
        from armbench.formats.tflite.operators import TfliteOperators

        return TfliteOperators(path, signature)


def _is_quantising(model: Model, precision: Precision) -> bool:
    return precision.type in ("int8", "int8-dynamic") and not model.is_quantised


TFLITE = Tflite()
