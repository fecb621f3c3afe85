"""FP16 and int8 ONNX files, made from float ones by onnxruntime's tools."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx

from armbench.graph.reference import Arrays
from armbench.support.errors import require

FP16_SMALLEST, FP16_LARGEST = 5.96e-8, 65504  # by default, the converter would clip large weights at 10,000
PER_CHANNEL_OPSET = 13


def write_half(floats: Path, path: Path) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = convert_float_to_float16(onnx.load(floats), FP16_SMALLEST, FP16_LARGEST, keep_io_types=True)
    OnnxModel.graph_topological_sort(model.graph)
    onnx.save(model, path)


def write_int8(floats: Path, path: Path, samples: Iterable[Arrays], kept: set[str], for_arm: bool) -> None:
    tools: Any = require("onnxruntime.quantization", "onnxruntime", "--type int8")

    class Reader(tools.CalibrationDataReader):
        remaining = iter(samples)

        def get_next(self) -> Arrays | None:
            return next(self.remaining, None)

    model = onnx.load(floats)
    if max(entry.version for entry in model.opset_import if not entry.domain) < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    excluded = [n.name for n in model.graph.node if n.op_type == "Softmax" or re.sub(r"#\d+$", "", n.name) in kept]
    # x86 kernels take unsigned activations, and overflow on 8-bit weights where the CPU lacks VNNI.
    settings = {} if for_arm else {"activation_type": tools.QuantType.QUInt8, "reduce_range": True}
    # The tool writes beside its input, which may be the user's own file.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        tools.quantize_static(
            Path(folder, "model.onnx"), path, Reader(), per_channel=True, nodes_to_exclude=excluded, **settings
        )
