"""FP16 and int8 ONNX files, made from float ones by onnxruntime's tools."""

from __future__ import annotations

import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import onnx

from armbench.formats.format import Precision
from armbench.graph.reference import Arrays
from armbench.support.errors import require

FP16_SMALLEST, FP16_LARGEST = 5.96e-8, 65504  # by default, the converter would clip large weights at 10,000
PER_CHANNEL_OPSET = 13
_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_DYNAMIC_OPERATORS = ["MatMul", "Attention", "LSTM", "Gather"]


def write_half(floats: Path, path: Path, kept: set[str]) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = onnx.load(floats)
    in_f32 = [node.name for node in model.graph.node if _is_kept(node, kept)]
    model = convert_float_to_float16(model, FP16_SMALLEST, FP16_LARGEST, keep_io_types=True, node_block_list=in_f32)
    OnnxModel.graph_topological_sort(model.graph)
    if in_f32:
        _skip_halves_between_floats(model.graph)
    onnx.save(model, path)


def _skip_halves_between_floats(graph: onnx.GraphProto) -> None:
    """The converter narrows every value that leaves a layer in f32, even on its way to another."""
    narrowed: dict[str, str] = {}
    for node in (node for node in graph.node if node.op_type == "Cast"):
        if onnx.helper.get_node_attr_value(node, "to") == onnx.TensorProto.FLOAT16:
            narrowed[node.output[0]] = node.input[0]
        else:
            node.input[0] = narrowed.get(node.input[0], node.input[0])


def _is_kept(node: onnx.NodeProto, kept: set[str]) -> bool:
    node.name = node.name or node.output[0]  # as `profile` lists it
    return re.sub(r"#\d+$", "", node.name) in kept


def write_int8(floats: Path, path: Path, precision: Precision, kept: set[str]) -> None:
    tools: Any = require("onnxruntime.quantization", "onnxruntime", "--type int8")

    class Reader(tools.CalibrationDataReader):
        remaining = iter(precision.calibration)

        def get_next(self) -> Arrays | None:
            return next(self.remaining, None)

    settings: dict[str, object] = {}
    if precision.symmetric:
        settings = {"extra_options": {"ActivationSymmetric": True, "QuantizeBias": False}}
    elif not precision.for_arm:  # x86 kernels take unsigned activations, and overflow on 8-bit weights without VNNI
        settings = {"activation_type": tools.QuantType.QUInt8, "reduce_range": True}
    with _copy_to_quantise(floats, path.parent, kept) as (copy, excluded):
        tools.quantize_static(copy, path, Reader(), per_channel=True, nodes_to_exclude=excluded, **settings)
    _insist_on_integers(path)


def write_int8_dynamic(floats: Path, path: Path, precision: Precision, kept: set[str]) -> None:
    tools: Any = require("onnxruntime.quantization", "onnxruntime", "--type int8-dynamic")
    with _copy_to_quantise(floats, path.parent, kept) as (copy, excluded):
        quantise = partial(tools.quantize_dynamic, nodes_to_exclude=excluded)
        quantise(copy, copy, _DYNAMIC_OPERATORS, per_channel=True, reduce_range=not precision.for_arm)
        # ConvInteger has one scale for all its weights, which most releases take only unsigned.
        quantise(copy, path, ["Conv"], weight_type=tools.QuantType.QUInt8)
    _insist_on_integers(path)


def _insist_on_integers(path: Path) -> None:
    """The tools succeed even where they find nothing to do, as when all the layers lie in the branches of an If."""
    graph = onnx.load(path, load_external_data=False).graph
    rounded = {name for node in graph.node if node.op_type == "DequantizeLinear" for name in node.output}
    for node in graph.node:
        is_rounded_product = node.op_type in _PRODUCTS and rounded.issuperset(node.input[:2])
        if is_rounded_product or node.op_type.startswith(("DynamicQuantize", "QAttention")):
            return
    raise ValueError("onnxruntime's quantiser finds no convolution or matrix product in it that it can quantise")


@contextmanager
def _copy_to_quantise(floats: Path, folder: Path, kept: set[str]) -> Iterator[tuple[Path, list[str]]]:
    """The tools write beside their input, which may be the user's own file. Also gives the nodes to leave alone."""
    model = onnx.load(floats)
    if max(entry.version for entry in model.opset_import if not entry.domain) < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    excluded = []
    for node in model.graph.node:
        if _is_kept(node, kept) or node.op_type == "Softmax":
            excluded += [node.name, f"{node.name}_MatMul"]  # the second is what the tools make of a Gemm
    # They name a temporary file with uuid1, which opens a socket to read the machine's hardware address.
    with tempfile.TemporaryDirectory(dir=folder) as scratch, mock.patch.object(uuid, "uuid1", uuid.uuid4):
        onnx.save(model, Path(scratch, "model.onnx"))
        del model
        yield Path(scratch, "model.onnx"), excluded
