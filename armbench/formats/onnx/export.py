"""The graph as an ONNX file."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from armbench import __version__
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.rewrite import optimise
from armbench.support.files import atomic_write

OPSET, IR_VERSION = 17, 8  # old enough for JetPack 5's onnxruntime
TRACE_PREFIX = "armbench.trace:"  # starts the doc string of an Identity node that stands for a Trace
INLINE_LIMIT = 32 << 20  # larger weights go to a second file, which is written as they load and maps quickly
PAGE = 1 << 16  # onnxruntime maps external data only from aligned offsets

_PLAIN_UNARY = {"logistic": "Sigmoid", "hard_swish": "HardSwish"}
_ARG = {"argmax": "ArgMax", "argmin": "ArgMin"}


def write_onnx(graph: Graph, path: Path) -> list[Path]:
    """Write `path`, and `path`.data for large weights. Tensors keep the model's declared layout."""
    graph = optimise(graph)
    external = sum(4 * node.size for node in graph.nodes if isinstance(node.op, ops.Constant)) > INLINE_LIMIT
    data_path = path.with_name(path.name + ".data")
    with atomic_write(path) as file:
        if external:
            with atomic_write(data_path) as data:
                model = _Writer(graph, data, data_path.name).model()
        else:
            model = _Writer(graph).model()
        file.write(model.SerializeToString())
    return [path, data_path] if external else [path]


def _flat(pads: ops.Pads) -> list[int]:
    return [pad[side] for side in (0, 1) for pad in pads]


class _Writer:
    def __init__(self, graph: Graph, data: BinaryIO | None = None, data_name: str = "") -> None:
        self.graph, self.data, self.data_name = graph, data, data_name
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.taken = {*graph.inputs, *graph.outputs}
        self.layer = ""

    def model(self) -> onnx.ModelProto:
        tensors = {node: name for name, node in self.graph.inputs.items()}
        output_names = {node: name for name, node in self.graph.outputs.items()}
        for node in self.graph.nodes:
            self.layer = node.name
            if isinstance(node.op, ops.Constant):
                tensors[node] = self.constant(node.op.load(), Path(node.op.file).stem)
            elif node.inputs:
                tensors[node] = self.emit(node, *(tensors[x] for x in node.inputs))
                if node.activation:
                    tensors[node] = self.unary(node.activation, tensors[node])
                if node in output_names:
                    tensors[node] = self.nodes[-1].output[0] = output_names[node]
        for name, node in self.graph.outputs.items():
            if tensors[node] != name:
                self.nodes.append(helper.make_node("Identity", [tensors[node]], [name], self.fresh(name)))
        inputs, outputs = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, node.shape) for name, node in end.items()]
            for end in (self.graph.inputs, self.graph.outputs)
        )
        return helper.make_model(
            helper.make_graph(self.nodes, self.graph.name or "graph", inputs, outputs, self.initializers),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="armbench",
            producer_version=__version__,
        )

    def fresh(self, stem: str) -> str:
        """An unused name that starts with the layer's, so that a profile can be traced back to it."""
        name, count = stem, 0
        while name in self.taken:
            count += 1
            name = f"{stem}#{count}"
        self.taken.add(name)
        return name

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = self.fresh(self.layer)
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any, stem: str = "") -> str:
        array, name = np.asarray(values, np.float32, order="C"), self.fresh(stem or f"{self.layer}.constant")
        if self.data is None or array.nbytes < PAGE:
            self.initializers.append(numpy_helper.from_array(array, name))
            return name
        self.data.write(bytes(-self.data.tell() % PAGE))
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": self.data_name, "offset": self.data.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(array.data)
        self.initializers.append(tensor)
        return name

    def integers(self, values: Iterable[int]) -> str:
        name = self.fresh(f"{self.layer}.indices")
        self.initializers.append(numpy_helper.from_array(np.array(list(values), np.int64), name))
        return name

    def emit(self, node: Node, x: str, *rest: str) -> str:
        add, shape = self.add, node.inputs[0].shape
        match node.op:
            case ops.Conv(strides, pads, groups, dilations):
                window = {"kernel_shape": node.inputs[1].shape[2:], "strides": strides, "dilations": dilations}
                return add("Conv", x, *rest, pads=_flat(pads), group=groups, **window)
            case ops.Deconv(strides, crops):
                weights = add("Transpose", rest[0], perm=(1, 0, 2, 3))
                return add("ConvTranspose", x, weights, *rest[1:], strides=strides, pads=_flat(crops))
            case ops.Dense():
                return add("Gemm", x if len(shape) == 2 else add("Flatten", x), *rest, transB=1)
            case ops.Pool() as pool:
                return self.pool(pool, shape, x)
            case ops.Unary() as unary:
                return self.unary(unary, x)
            case ops.Binary(kind):
                return add("PRelu" if kind == "prelu" else kind.title(), x, *rest)
            case ops.LocalResponseNorm(radius, scale, beta, bias):
                size = 2 * radius + 1
                return add("LRN", x, size=size, alpha=float(scale * size), beta=float(beta), bias=float(bias))
            case ops.Softmax(axis):
                return add("Softmax", x, axis=axis)
            case ops.Reduce("argmax" | "argmin" as kind, axes):
                return add("Cast", add(_ARG[kind], x, axis=axes[0]), to=onnx.TensorProto.FLOAT)
            case ops.Reduce("sum", axes):
                return add("ReduceSum", x, self.integers(axes))
            case ops.Reduce(kind, axes):
                return add(f"Reduce{kind.title()}", x, axes=axes)
            case ops.Reshape():
                return add("Reshape", x, self.integers(node.shape))
            case ops.Transpose(axes):
                return add("Transpose", x, perm=axes)
            case ops.Concat(axis):
                return add("Concat", x, *rest, axis=axis)
            case ops.Slice(ranges):
                columns = zip(*((r.start, r.stop, axis, r.step) for axis, r in enumerate(ranges)), strict=True)
                return add("Slice", x, *map(self.integers, columns))
            case ops.Pad(pads, value):
                return add("Pad", x, self.integers(_flat(pads)), self.constant(value))
            case ops.Resize() as resize:
                return self.resize(resize, shape, x)
            case ops.Trace(settings):
                return add("Identity", x, doc_string=TRACE_PREFIX + json.dumps({"version": 1, **settings}, default=int))
        raise NotImplementedError(node.op)

    def pool(self, op: ops.Pool, shape: ops.Shape, x: str) -> str:
        if op.kernel == shape[2:] and op.pads == ops.NO_PADS:
            return self.add("GlobalMaxPool" if op.kind == "max" else "GlobalAveragePool", x)
        window: dict[str, Any] = {"kernel_shape": op.kernel, "strides": op.strides, "pads": _flat(op.pads)}
        if op.kind == "max":
            return self.add("MaxPool", x, **window)
        if op.counted == ops.NO_PADS:
            return self.add("AveragePool", x, **window)
        pooled = self.add("AveragePool", x, count_include_pad=1, **window)
        correction = op.kernel[0] * op.kernel[1] / op.divisors(shape)
        return pooled if (correction == 1).all() else self.add("Mul", pooled, self.constant(correction[None, None]))

    def unary(self, op: ops.Unary, x: str) -> str:
        add = self.add
        match op.kind:
            case "clip":
                return add("Relu", x) if op == ops.RELU else add("Clip", x, self.constant(op.a), self.constant(op.b))
            case "elu" | "leaky_relu":
                return add("Elu" if op.kind == "elu" else "LeakyRelu", x, alpha=float(op.a))
            case "gelu":
                gate = add("Add", add("Erf", add("Div", x, self.constant(2**0.5))), self.constant(1))
                return add("Mul", add("Mul", x, gate), self.constant(0.5))
        return add(_PLAIN_UNARY.get(op.kind, op.kind.title()), x)

    def resize(self, op: ops.Resize, shape: ops.Shape, x: str) -> str:
        sizes = list(zip(shape[2:], op.size, strict=True))
        if op.mode == "linear":
            size = self.integers((*shape[:2], *op.size))
            return self.add("Resize", x, "", "", size, mode="linear", coordinate_transformation_mode=op.grid)
        if op.repeats_pixels(shape):
            scales = self.constant([1, 1, *(new // old for old, new in sizes)])
            return self.add("Resize", x, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
        for axis, (old, new) in enumerate(sizes, 2):
            x = self.add("Gather", x, self.integers(op.nearest(old, new)), axis=axis)
        return x
