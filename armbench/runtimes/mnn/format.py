"""MNN's .mnn files."""

from __future__ import annotations

import json
import math
import sys
import tempfile
from pathlib import Path

from armbench.formats import npy, own_files, ultralytics
from armbench.formats.converter import ConversionFailed, Converter
from armbench.formats.converting import layer_of
from armbench.formats.format import Precision, Step
from armbench.formats.from_onnx import SOURCE, FromOnnx, as_onnx, run_converter
from armbench.graph.graph import SYNTHETIC, Graph
from armbench.graph.model import Hints, Model, ModelFile
from armbench.options import ModelOptions
from armbench.runtimes.mnn import file, scales
from armbench.support import progress
from armbench.support.errors import UnsupportedError

CONVERTER = Converter("MNN", ("MNN",), "armbench setup --runtime mnn", with_dependencies=False)  # NumPy is here

_CHILD = [sys.executable, "-m", "armbench.runtimes.mnn.child"]
_CONVERTED, _FLOATS, _SCALES = "model.mnn", "floats.mnn", "scales.json"
_CONVERT = [*_CHILD, "convert", "--MNNModel", _CONVERTED]


class Mnn(FromOnnx):
    name = "mnn"
    suffixes = (".mnn",)
    model_options = own_files.MODEL_OPTIONS
    converter = CONVERTER
    spreads_scales = True

    def open(self, path: Path, options: ModelOptions) -> Model:
        ops, note = file.read_outline(path)
        weights = path.with_name(f"{path.name}.weight")
        paths = (path, weights) if weights.is_file() else (path,)
        own = ModelFile(self.name, paths, type="int8" if any(op.is_int8 for op in ops) else "f32")
        inputs = {op.outputs[0]: op.declared for op in ops if op.declared}
        hints = Hints(type="f16" if any(op.has_half_weights for op in ops) else None)
        return own_files.open_own_file(own, inputs, options, hints, ultralytics.described(note))

    def make(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        from armbench.runtimes.mnn.source import rewrite

        if model.file and model.file.format == self.name:
            raise UnsupportedError(f"{model.file.paths[0]} cannot be made {precision.type}", "Start from its ONNX file")
        if (model.is_quantised and model.file) or precision.keep_float:
            problem = "MNN's converter takes no quantised file, and no layers to leave in floats"
            raise UnsupportedError(problem, "Give the float model with --type int8 alone, or use another --runtime")
        scaled = model.graph if model.is_quantised else None
        model = model.with_graph(scales.in_floats(scaled)) if scaled else model
        with as_onnx(model, path.parent) as inputs, tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            inputs[SOURCE] = rewrite(inputs[SOURCE], Path(scratch, SOURCE), is_export=bool(model.graph))
            flags = ["--framework", "ONNX", "--modelFile", SOURCE, "--useGeluApproximation", "0"]
            flags += ["--bizCode", "=".join(SYNTHETIC)] if model.graph and model.graph.is_synthetic else []
            if precision.type == "f16":
                flags.append("--fp16")
            run_converter(CONVERTER, model, [*_CONVERT, *flags], inputs, {_CONVERTED: path})
            if precision.type == "int8":
                _quantise(model, scaled, precision, path, Path(scratch))
        return [path]

    def steps(self, path: Path) -> list[Step]:
        layers = [op for op in file.read_ops(path) if op.type != file.CONSTANT]
        return [Step(layer_of(op.name.removesuffix("__matmul_converted")), "", (op.name,)) for op in layers]


def _whole_ranges(
    model: Model, layers: list[file.Op], precision: Precision, path: Path, scratch: Path
) -> scales.Ranges:
    """As the other vendors' quantisers take them."""
    (scratch / "tensors.json").write_text(json.dumps(scales.tensors_of(layers)))
    with progress.task("Finding int8's ranges"):
        for number, sample in enumerate(precision.calibration):
            npy.write_arrays(sample, scratch / f"{number}.npz")
        command = [*_CHILD, "find_ranges", _FLOATS, str(scratch.absolute()), "ranges.json"]
        CONVERTER.run(command, {_FLOATS: path}, {"ranges.json": scratch / "ranges.json"}, f"calibrate {model.name}")
    return json.loads((scratch / "ranges.json").read_text())


def _quantise(model: Model, scaled: Graph | None, precision: Precision, path: Path, scratch: Path) -> None:
    """`path` holds the model in floats, and then in int8. `scaled` is its graph with armbench's scales."""
    ops = file.read_ops(path)
    layers = scales.quantisable(ops)
    if not layers:
        raise UnsupportedError(f"{model.name} has no convolution or dense layer, which are what MNN runs in int8")
    if scaled:
        layers, ranges = scales.taken_from(scaled, layers)
    else:
        ranges = _whole_ranges(model, layers, precision, path, scratch)
    if not all(math.isfinite(high - low) for low, high in ranges.values()):
        raise UnsupportedError(f"{model.name} cannot be made int8: its layers give NaN or infinite values")
    (scratch / _SCALES).write_text(json.dumps(scales.compression_settings(ops, layers, ranges)))
    # Given the scales with the ONNX file, the converter garbles the weights of large layers.
    flags = ["--framework", "MNN", "--modelFile", _FLOATS, "--optimizeLevel", "0", "--compressionParamsFile", _SCALES]
    inputs = {_FLOATS: path, _SCALES: scratch / _SCALES}
    CONVERTER.run([*_CONVERT, *flags], inputs, {_CONVERTED: path}, f"convert {model.name}")
    if not any(op.is_int8 for op in file.read_ops(path)):
        raise ConversionFailed(f"MNN {CONVERTER.version} left every layer of {model.name} in floats")


MNN = Mnn()
