"""The graph as an ONNX file."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from armbench import __version__
from armbench.formats.onnx.forms import ConvTranspose, LayerNorm, in_onnx_forms
from armbench.graph import ops
from armbench.graph.graph import SYNTHETIC, Graph, Node, stored_values
from armbench.graph.portable import EIGHT_BITS, spell_out_rounding, widen_narrow_types
from armbench.graph.rewrite import optimise, rewrite
from armbench.graph.trace_log import TraceSettings
from armbench.support.files import atomic_write
from armbench.support.versioned import Versioned

OPSET, IR_VERSION = 17, 8  # old enough for JetPack 5's onnxruntime
TRACE_PREFIX = "armbench.trace:"  # starts the doc string of an Identity node that stands for a Trace
TRACE_FORMAT = Versioned("a trace's settings", TraceSettings, newest=1)
INLINE_LIMIT = 32 << 20  # larger weights go to a second file, which is written as they load and maps quickly
PAGE = 1 << 16  # onnxruntime maps external data only from aligned offsets

_NAMES = {"logistic": "Sigmoid", "hard_swish": "HardSwish", "prelu": "PRelu", "less_equal": "LessOrEqual"}
_ARG = {"argmax": "ArgMax", "argmin": "ArgMin"}


def write_onnx(graph: Graph, path: Path) -> list[Path]:
    """Write `path`, and `path`.data for large weights. Tensors keep the model's declared layout."""
    graph = rewrite(optimise(graph), spell_out_rounding, widen_narrow_types, in_onnx_forms)
    external = sum(4 * node.size for node in graph.nodes if isinstance(node.op, ops.Constant)) > INLINE_LIMIT
    data_path = path.with_name(path.name + ".data")
    with atomic_write(path) as file:
        if external:
            with atomic_write(data_path) as data:
                model = _Writer(graph, data, data_path.name).model()
        else:
            model = _Writer(graph).model()
        helper.set_model_props(model, dict([SYNTHETIC]) if graph.is_synthetic else {})
        file.write(model.SerializeToString())
    return [path, data_path] if external else [path]


def _type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _flat(pads: ops.Pads) -> list[int]:
    return [pad[side] for side in (0, 1) for pad in pads]


class _Writer:
    def __init__(self, graph: Graph, data: BinaryIO | None = None, data_name: str = "") -> None:
        self.graph, self.data, self.data_name = graph, data, data_name
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.taken = {*graph.inputs, *graph.outputs}
        self.repeats: Counter[str] = Counter()
        self.layer = ""

    def model(self) -> onnx.ModelProto:
        tensors = {node: name for name, node in self.graph.inputs.items()}
        output_names = {node: name for name, node in self.graph.outputs.items()}

        def tensor(node: Node) -> str:
            """A weight is written at its first use, since one that has scales is never needed as floats."""
            if node not in tensors:
                tensors[node] = self.weight(node)
            return tensors[node]

        for node in self.graph.nodes:
            self.layer = node.name
            if node.inputs and not stored_values(node):
                tensors[node] = self.emit(node, *map(tensor, node.inputs))
                if node.activation:
                    tensors[node] = self.unary(node.activation, tensors[node])
                if node in output_names:
                    tensors[node] = self.nodes[-1].output[-1] = output_names[node]
        for name, node in self.graph.outputs.items():
            if tensor(node) != name:
                self.nodes.append(helper.make_node("Identity", [tensors[node]], [name], self.fresh(name)))
        inputs, outputs = (
            [helper.make_tensor_value_info(name, _type(node.dtype), node.shape) for name, node in end.items()]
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
        name = stem
        while name in self.taken:
            self.repeats[stem] += 1
            name = f"{stem}#{self.repeats[stem]}"
        self.taken.add(name)
        return name

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = self.fresh(self.layer)
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def weight(self, node: Node) -> str:
        source, grid = stored_values(node), node.op
        assert source
        stem = Path(source.file).stem
        if not isinstance(grid, ops.Quantize):
            return self.constant(source.load(), stem, node.dtype)
        steps = grid.steps(source.load().astype(np.float64))
        if grid.storage not in (*EIGHT_BITS, "int32") or (grid.storage == "int32" and any(grid.zero_points)):
            return self.constant(grid.values(steps), stem)
        return self.add("DequantizeLinear", self.constant(steps, stem, grid.storage), *self.grid(grid), axis=grid.axis)

    def grid(self, op: ops.Quantize) -> list[str]:
        scales, zeros = (np.squeeze(numbers) for numbers in (op.scales, op.zero_points))
        return [self.constant(scales), self.constant(zeros, dtype=op.storage)]

    def constant(self, values: Any, stem: str = "", dtype: str = ops.FLOAT) -> str:
        array, name = np.asarray(values, dtype, order="C"), self.fresh(stem or f"{self.layer}.constant")
        if self.data is None or array.nbytes < PAGE:
            self.initializers.append(numpy_helper.from_array(array, name))
            return name
        self.data.write(bytes(-self.data.tell() % PAGE))
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=_type(dtype))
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
            case ConvTranspose(strides, crops, groups):
                return add("ConvTranspose", x, *rest, strides=strides, pads=_flat(crops), group=groups)
            case ops.Dense():
                return add("Gemm", x, *rest, transB=1)
            case ops.MatMul() | ops.Where():
                return add(type(node.op).__name__, x, *rest)
            case LayerNorm(epsilon):
                return add("LayerNormalization", x, *rest, epsilon=epsilon)
            case ops.Pool() as pool:
                return self.pool(pool, shape, x)
            case ops.Unary() as unary:
                return self.unary(unary, x)
            case ops.Binary("mod") if node.dtype == ops.FLOAT:
                remainder = add("Mod", x, *rest, fmod=1)
                wrong_sign = add("Less", add("Mul", remainder, add("Sign", *rest)), self.constant(0))
                return add("Where", wrong_sign, add("Add", remainder, *rest), remainder)
            case ops.Compare("not_equal"):
                return add("Not", add("Equal", x, *rest))
            case ops.Binary(kind) | ops.Compare(kind):
                return add(_NAMES.get(kind, kind.title()), x, *rest)
            case ops.Cast(dtype):
                return add("Cast", x, to=_type(dtype))
            case ops.Quantize() as grid:
                operands = self.grid(grid)
                return add("DequantizeLinear", add("QuantizeLinear", x, *operands), *operands)
            case ops.Gather(axis) | ops.GatherElements(axis):
                return add(type(node.op).__name__, x, *rest, axis=axis)
            case ops.TopK(1, axis) if node.inputs[0].dtype == ops.FLOAT:
                return add("ArgMax", x, axis=axis)
            case ops.TopK(count, axis):
                add("TopK", x, self.integers([count]), axis=axis)
                self.nodes[-1].output.append(self.fresh(self.layer))
                return self.nodes[-1].output[-1]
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
                # Only the axes that are cut: a converter may take any that is listed for one.
                cut = [(axis, r) for axis, r in enumerate(ranges) if len(r) < shape[axis]] or [(0, ranges[0])]
                columns = zip(*((r.start, r.stop, axis, r.step) for axis, r in cut), strict=True)
                return add("Slice", x, *map(self.integers, columns))
            case ops.Pad(pads, value):
                return add(
                    "Pad", x, self.integers(_flat(pads)), self.constant(value, dtype=node.dtype), mode="constant"
                )
            case ops.Resize() as resize:
                return self.resize(resize, shape, x)
            case ops.Trace(settings):
                note = json.dumps({"version": TRACE_FORMAT.newest, **settings}, default=int)
                return add("Identity", x, doc_string=TRACE_PREFIX + note)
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
            case "gelu_tanh":  # in the order that onnxruntime fuses
                cubic = add("Add", x, add("Mul", add("Pow", x, self.constant(3)), self.constant(0.044715)))
                bent = add("Tanh", add("Mul", cubic, self.constant(math.sqrt(2 / math.pi))))
                return add("Mul", add("Mul", x, self.constant(0.5)), add("Add", bent, self.constant(1)))
        return add(_NAMES.get(op.kind, op.kind.title()), x)

    def resize(self, op: ops.Resize, shape: ops.Shape, x: str) -> str:
        sizes = list(zip(shape[2:], op.size, strict=True))
        if op.mode == "linear":
            size = self.integers((*shape[:2], *op.size))
            return self.add("Resize", x, "", "", size, mode="linear", coordinate_transformation_mode=op.grid)
        if op.repeats_pixels(shape):
            scales = self.constant([1, 1, *(new // old for old, new in sizes)])
            rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return self.add("Resize", x, "", scales, mode="nearest", **rounding)
        for axis, (old, new) in enumerate(sizes, 2):
            x = self.add("Gather", x, self.integers(op.nearest(old, new)), axis=axis)
        return x
