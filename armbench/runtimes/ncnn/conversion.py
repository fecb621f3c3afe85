"""From ONNX to ncnn with pnnx, which reports success whatever it has left unconverted."""

from __future__ import annotations

import math
import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import onnx

from armbench.formats.converter import ConversionFailed, Converter
from armbench.formats.from_onnx import SOURCE, as_onnx, run_converter
from armbench.formats.onnx.file import OnnxFile
from armbench.graph import ops
from armbench.graph.graph import SYNTHETIC, Graph
from armbench.graph.model import Model
from armbench.runtimes.ncnn.forms import in_pnnx_forms
from armbench.runtimes.ncnn.param import LONGEST_NAME, Layer, Network, read_network
from armbench.support.files import write_file

Ends = Mapping[str, Mapping[str, ops.Shape | None]]

_PARAM, _WEIGHTS, _EXAMPLE, _TRACED = "model.ncnn.param", "model.ncnn.bin", "model_ncnn.py", "model.pnnx.param"
# The settings whose product is the number of a layer's weights.
_WEIGHT_COUNTS = {
    **dict.fromkeys(("Convolution", "ConvolutionDepthWise", "Deconvolution", "DeconvolutionDepthWise"), (6,)),
    "InnerProduct": (2,),
    "Gemm": (8, 9),
}


def convert(pnnx: Converter, model: Model, half: bool, weights: Path) -> Network:
    """Write `weights`, and return the layers that go with them."""
    model = replace(model, graph=model.graph and in_pnnx_forms(model.graph))
    with tempfile.TemporaryDirectory(dir=weights.parent) as scratch, as_onnx(model, Path(scratch)) as inputs:
        outputs = {name: Path(scratch, name) for name in (_PARAM, _WEIGHTS, _EXAMPLE, _TRACED)}
        inputs = _in_one_file(model, inputs, Path(scratch, SOURCE))
        ends = _ends(model, inputs[SOURCE])
        command = [str(pnnx.file("pnnx/pnnx")), SOURCE, f"fp16={half:d}", *_sizes(model)]
        run_converter(pnnx, model, command, inputs, outputs)
        network, traced = read_network(outputs[_PARAM]), read_network(outputs[_TRACED])
        if left := _unconverted(network, traced):
            raise ConversionFailed(f"pnnx could not convert {model.name}: it has no ncnn layer for {', '.join(left)}")
        network.note = _note(model, ends, outputs[_EXAMPLE].read_text(errors="replace"))
        outputs[_WEIGHTS].rename(weights)
    if model.graph:
        _name_layers(network, model.graph)
        _keep_gelu(network, model.graph)
    return network


def _in_one_file(model: Model, inputs: dict[str, Path], path: Path) -> dict[str, Path]:
    """Given external weights, pnnx writes wrong ones and does not say so."""
    if len(inputs) == 1:
        return inputs
    if sum(file.stat().st_size for file in inputs.values()) > onnx.checker.MAXIMUM_PROTOBUF:
        raise ConversionFailed(f"pnnx cannot convert {model.name}: it reads only ONNX files of under 2 GB")
    return {SOURCE: write_file(path, OnnxFile(inputs[SOURCE]).with_weights().SerializeToString())}


def _ends(model: Model, source: Path) -> Ends:
    """In the file's order, by which pnnx numbers them. Without a graph, the outputs' shapes are unknown."""
    inputs = {name: spec.shape for name, spec in model.inputs.items()}
    if model.graph:
        return {
            "inputs": {name: inputs[name] for name in model.graph.inputs},
            "outputs": {name: node.shape for name, node in model.graph.outputs.items()},
        }
    outputs = onnx.load(source, load_external_data=False).graph.output
    return {"inputs": inputs, "outputs": dict.fromkeys(output.name for output in outputs)}


def _sizes(model: Model) -> list[str]:
    """The user's own file may leave them free."""
    if model.graph:
        return []
    short = {"float32": "f32", "int32": "i32", "int64": "i64"}
    shapes = (f"[{','.join(map(str, spec.shape))}]{short.get(spec.dtype, '')}" for spec in model.inputs.values())
    return [f"inputshape={','.join(shapes)}"]


def _unconverted(network: Network, traced: Network) -> list[str]:
    """pnnx goes from ONNX to PyTorch's operators, whose names have a dot or colons, and from those to ncnn's layers.

    What it cannot translate keeps its name, and one of ONNX's may also be the name of a layer that does something else.
    """

    def is_pytorch(layer: Layer) -> bool:
        return "." in layer.type or ":" in layer.type

    from_onnx = [layer.type for layer in traced.layers if not is_pytorch(layer)]
    return list(dict.fromkeys(from_onnx + [layer.type for layer in network.layers if is_pytorch(layer)]))


def _note(model: Model, ends: Ends, example: str) -> dict[str, object]:
    """pnnx chooses each tensor's batch axis, and tells that only in the Python example that it writes."""
    batch_axes = dict(re.findall(r"\b((?:in|out)\d+)\.numpy\(\)?(?:, )?batch_index=(\d+)", example))
    note: dict[str, object] = dict([SYNTHETIC]) if model.graph and model.graph.is_synthetic else {}
    for end, prefix in (("inputs", "in"), ("outputs", "out")):
        note[end] = tensors = {}
        for number, (name, shape) in enumerate(ends[end].items()):
            blob = f"{prefix}{number}"
            if blob not in batch_axes:
                raise ConversionFailed(f"pnnx could not convert {model.name}: it lost '{name}'")
            tensors[name] = {"blob": blob, "shape": shape, "batch_axis": int(batch_axes[blob])}
    return note


def _name_layers(network: Network, graph: Graph) -> None:
    """pnnx makes up names. Those with weights get the model's back, for profiles, if all are there and in order."""
    layers = [layer for layer in network.layers if layer.type in _WEIGHT_COUNTS]
    nodes = [node for node in graph.nodes if isinstance(node.op, ops.Conv | ops.Deconv | ops.Dense)]
    counts = [math.prod(map(layer.number, _WEIGHT_COUNTS[layer.type])) for layer in layers]
    if counts != [node.inputs[1].size for node in nodes]:
        return
    for layer, node in zip(layers, nodes, strict=True):
        if node.name.split() == [node.name] and len(node.name.encode()) <= LONGEST_NAME:
            layer.name = node.name


def _keep_gelu(network: Network, graph: Graph) -> None:
    """pnnx recognises GELU's approximation, and writes the exact one."""
    kinds = {node.op.kind for node in graph.nodes if isinstance(node.op, ops.Unary)}
    if "gelu_tanh" in kinds and kinds.isdisjoint({"gelu", "erf"}):
        for layer in network.layers:
            if layer.type == "GELU":
                layer.settings["0"] = "1"
