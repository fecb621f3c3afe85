"""FP16 and int8 artifacts, made from float ones by the runtimes' own tools."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from armbench.checking.expectation import ends_in_softmax
from armbench.datasets.opening import open_dataset
from armbench.formats.tflite.layout import SIGNATURE
from armbench.graph.graph import Graph
from armbench.graph.inputs import default_inputs, from_pixels, picture_shape
from armbench.graph.model import InputSpec, Model
from armbench.graph.ops import TO_NHWC
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise, without_traces
from armbench.measure.artifacts import Artifact, arrays_hash
from armbench.options import TypeOptions
from armbench.support import cache, progress
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError, require

CALIBRATION_SAMPLES = 128
GENERATED_SAMPLES = 32
_one_at_a_time = threading.Lock()  # the tools print, and silencing them is process-wide


def calibration_inputs(model: Model, options: TypeOptions, given: Arrays) -> Iterator[Arrays]:
    """Samples spread over --calibration, since datasets are often sorted by class; else generated ones."""
    if not options.calibration:
        pictures = {name: spec for name, spec in model.inputs.items() if _takes_pictures(spec)}
        for seed in range(-(-GENERATED_SAMPLES // model.batch)):
            yield default_inputs(model.inputs, seed) | {name: _blots(spec, seed) for name, spec in pictures.items()}
        yield given
        return
    dataset, (name, spec) = open_dataset(options.calibration, labelled=False), next(iter(model.inputs.items()))
    batches = -(-min(len(dataset), CALIBRATION_SAMPLES) // model.batch)
    for indices in np.linspace(0, len(dataset) - 1, batches * model.batch).round().astype(int).reshape(batches, -1):
        yield {**given, name: dataset.load(indices, spec)}


def _takes_pictures(spec: InputSpec) -> bool:
    return len(spec.shape) == 4 and spec.dtype == "float32" and not spec.default


def _blots(spec: InputSpec, seed: int) -> np.ndarray:
    """Sharp shapes of many sizes. White noise barely excites a trained network, which gives ranges far too narrow."""
    from PIL import Image

    random, (height, width, channels) = np.random.default_rng(seed), picture_shape(spec)
    planes = []
    for cells in random.integers(4, 12, spec.shape[0] * channels):
        coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
        planes.append(np.clip(3 * (smooth - random.uniform(0, 0.8)), 0, 1))
    pictures = np.reshape(planes, (-1, channels, height, width)).transpose(TO_NHWC)
    return from_pixels(pictures * (255 if spec.preprocessing else 1), spec)


def half_onnx(floats: Artifact) -> Artifact:
    def convert(path: Path) -> None:
        import onnx
        from onnxruntime.transformers.float16 import convert_float_to_float16
        from onnxruntime.transformers.onnx_model import OnnxModel

        # These are FP16's own limits; by default it would clip large weights at 10,000.
        model = convert_float_to_float16(onnx.load(floats.path), 5.96e-8, 65504, keep_io_types=True)
        OnnxModel.graph_topological_sort(model.graph)
        onnx.save(model, path)

    return _converted(floats, "onnx", "f16", (), convert)


def int8(floats: Artifact, format: str, model: Model, options: TypeOptions, inputs: Arrays, for_arm: bool) -> Artifact:
    samples = [floats.to_file_layout(arrays) for arrays in calibration_inputs(model, options, inputs)]
    kept = _kept_float(model, floats, format, options.keep_float or ())
    key = (sorted(kept), [arrays_hash(arrays) for arrays in samples], for_arm or format == "tflite")
    if format == "onnx":
        return _converted(floats, format, "int8", key, lambda path: _int8_onnx(floats, path, samples, kept, for_arm))
    quantised = _converted(floats, format, "int8", key, lambda path: _int8_tflite(floats, path, samples, kept))
    return replace(quantised, signature=floats.signature or SIGNATURE)


def _converted(floats: Artifact, format: str, type: str, key: object, convert: Callable[[Path], None]) -> Artifact:
    def make(folder: Path) -> list[Path]:
        with _one_at_a_time, progress.task(f"Converting to {type}"), _silence():
            try:
                convert(folder / f"model.{format}")
            except (ArmbenchError, OSError):
                raise
            except Exception as error:  # the tools raise whatever they meet
                raise UnsupportedError(f"the {format} model cannot be made {type}: {str(error)[:500]}") from None
        return [folder / f"model.{format}"]

    return replace(floats, files=cache.cached((type, floats.hash, key), make))


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """The tools print, log and draw progress bars, from native code too."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _kept_float(model: Model, floats: Artifact, format: str, patterns: tuple[str, ...]) -> set[str]:
    """The layers that stay float, by the names in the artifact. A final softmax always does: in 256 steps, most of a
    classifier's probabilities would be zero."""
    if model.graph:
        names, kept = _names_in_export(model.graph)
    else:
        from armbench.formats.tflite.operators import steps_in

        names, kept = {step.layer: {step.layer} for step in steps_in(floats.path, format)}, set()
    for pattern in patterns:
        matches = [pattern] if pattern in names else fnmatch.filter(names, pattern)
        if not matches:
            raise UsageError(f"--keep-float: {model.name} has no layer '{pattern}'; `armbench profile` lists them")
        kept.update(*(names[match] for match in matches))
    return kept


def _names_in_export(graph: Graph) -> tuple[dict[str, set[str]], set[str]]:
    graph = optimise(without_traces(graph))
    names: dict[str, set[str]] = {}
    softmax: set[str] = set()
    for node in graph.nodes:
        own = {node.name, *(name for name, output in graph.outputs.items() if output is node)}
        for layer in node.layers:
            names.setdefault(layer, set()).update(own)
        softmax |= own if ends_in_softmax(node) else set()
    return names, softmax


def _int8_onnx(floats: Artifact, path: Path, samples: list[Arrays], kept: set[str], for_arm: bool) -> None:
    import onnx

    tools: Any = require("onnxruntime.quantization", "onnxruntime", "--type int8")

    class Reader(tools.CalibrationDataReader):
        remaining = iter(samples)

        def get_next(self) -> Arrays | None:
            return next(self.remaining, None)

    # The tool writes beside its input, which may be the user's own file.
    source, model = path.parent / "float" / "model.onnx", onnx.load(floats.path)
    if max(entry.version for entry in model.opset_import if not entry.domain) < 13:  # no per-channel scales before it
        model = onnx.version_converter.convert_version(model, 13)
    source.parent.mkdir()
    onnx.save(model, source)
    excluded = [n.name for n in model.graph.node if n.op_type == "Softmax" or re.sub(r"#\d+$", "", n.name) in kept]
    # x86 kernels take unsigned activations, and overflow on 8-bit weights where the CPU lacks VNNI.
    settings = {} if for_arm else {"activation_type": tools.QuantType.QUInt8, "reduce_range": True}
    tools.quantize_static(source, path, Reader(), per_channel=True, nodes_to_exclude=excluded, **settings)
    shutil.rmtree(source.parent)


def _int8_tflite(floats: Artifact, path: Path, samples: list[Arrays], kept: set[str]) -> None:
    purpose = "int8 for TFLite, whose quantiser holds ai-edge-litert one release back,"
    tools: Any = require("litert_quantizer.quantizer", "litert-quantizer", purpose)
    from litert_quantizer.qtyping import TFLOperationName as Operator

    from armbench.formats.tflite.file import with_signature, with_signatures_mended

    content = floats.path.read_bytes() if floats.signature else bytes(with_signature(floats.path.read_bytes()))
    quantizer = tools.Quantizer(bytearray(content))
    quantizer.add_static_config(".*", Operator.ALL_SUPPORTED, 8, 8)
    # The file's own inputs and outputs stay float, so that every type takes and gives the same arrays.
    floating = [(".*", Operator.SOFTMAX), (".*", Operator.INPUT), (".*", Operator.OUTPUT)]
    floating += [(rf"^{re.escape(name)}(#\d+)?;?$", Operator.ALL_SUPPORTED) for name in sorted(kept)]
    for scope, operator in floating:
        quantizer.update_quantization_recipe(scope, operator, algorithm_key="no_quantize")
    feeds = [{name: np.ascontiguousarray(x) for name, x in arrays.items()} for arrays in samples]
    ranges = _widest(
        [quantizer.calibrate({floats.signature or SIGNATURE: [arrays]}, num_threads=1) for arrays in feeds]
    )
    result = quantizer.quantize(ranges, enable_progress_bar=False, enable_progress_report=False)
    path.write_bytes(with_signatures_mended(result.quantized_model, content))


def _widest(calibrations: list[dict[str, dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    """The tool's own moving average of ranges would clip every sample that is larger than the first few."""
    return {
        tensor: {
            key: {"min": np.min, "max": np.max}.get(key, lambda values, axis: values[0])(
                [calibration[tensor][key] for calibration in calibrations], axis=0
            )
            for key in ranges
        }
        for tensor, ranges in calibrations[0].items()
    }
