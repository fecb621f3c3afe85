"""The graph as a TFLite file: NHWC throughout, with activations fused."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.tflite.file import Operator, Tensor, schema, write_flatbuffer
from armbench.formats.tflite.layout import file_orders
from armbench.formats.tflite.lowering import is_depthwise, lower, padding_mode
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.layout import Layout
from armbench.graph.ops import TO_NHWC, Shape
from armbench.graph.rewrite import optimise, without_traces
from armbench.support.files import atomic_write

Value = tuple[Tensor, Layout]

_FUSED = {None: "NONE", ops.RELU: "RELU", ops.RELU6: "RELU6"}
_BINARY = {"max": "MAXIMUM", "min": "MINIMUM"}
_REDUCE = {"sum": "SUM", "mean": "MEAN", "prod": "REDUCE_PROD", "max": "REDUCE_MAX", "min": "REDUCE_MIN"}


def write_tflite(graph: Graph, path: Path, half: bool = False) -> list[Path]:
    """With `half`, weights are stored as FP16 and XNNPACK is told that it may compute in FP16."""
    orders = file_orders(graph)
    graph = lower(optimise(without_traces(graph)))
    writer = _Writer(half)
    inputs = {name: writer.add_input(node, orders.get(name)) for name, node in graph.inputs.items()}
    for node in graph.nodes:
        if node.inputs:
            writer.layer = node.name
            writer.values[node] = writer.emit(node)
    outputs: dict[str, Tensor] = {}
    for name, node in graph.outputs.items():
        tensor = writer.stored(node, orders.get(name))
        # Runtimes find an output by its tensor's name, so each needs a tensor of its own.
        taken = tensor.load or tensor in (*inputs.values(), *outputs.values())
        outputs[name] = writer.copy(tensor, tensor.shape) if taken else tensor
    metadata = {"reduced_precision_support": b"fp16accfp16"} if half else {}
    with atomic_write(path) as file:
        write_flatbuffer(file, writer.operators, inputs, outputs, metadata)
    return [path]


class _Writer:
    def __init__(self, half: bool) -> None:
        self.half = half
        self.operators: list[Operator] = []
        self.values: dict[Node, Value] = {}
        self.widened: dict[Tensor, Tensor] = {}
        self.layer = ""

    def add_input(self, node: Node, order: Shape | None) -> Tensor:
        layout = Layout(node.shape, order) if order else Layout.plain(node.shape)
        self.values[node] = Tensor("input", layout.stored_shape), layout
        return self.values[node][0]

    def add(self, kind: str, shape: Shape, inputs: Iterable[Tensor], table: str = "", **options: Any) -> Tensor:
        output = Tensor(self.layer, shape, "int32" if kind.startswith("ARG_") else "float32")
        self.operators.append(Operator(kind, tuple(map(self.as_float32, inputs)), output, table, options))
        return output

    def as_float32(self, tensor: Tensor) -> Tensor:
        if tensor.dtype == "float16" and tensor not in self.widened:
            self.widened[tensor] = Tensor(tensor.name, tensor.shape)
            self.operators.append(Operator("DEQUANTIZE", (tensor,), self.widened[tensor], version=3))
        return self.widened.get(tensor, tensor)

    def integers(self, values: Any) -> Tensor:
        array = np.array(values, np.int32)
        return Tensor(f"{self.layer}.indices", array.shape, "int32", lambda: array)

    def copy(self, tensor: Tensor, shape: Shape) -> Tensor:
        return self.add("RESHAPE", shape, [tensor, self.integers(shape)], "Reshape", newShape=list(shape))

    def with_shape(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        return replace(tensor, shape=shape) if tensor.load else self.copy(tensor, shape)

    def moved(self, value: Value, wanted: Layout) -> Tensor:
        """The value's bytes in another order, transposing only if they differ."""
        tensor, layout = value
        if layout.long_axes == wanted.long_axes:
            return tensor
        axes = self.integers([layout.order.index(axis) for axis in wanted.order])
        return self.add("TRANSPOSE", wanted.stored_shape, [self.with_shape(tensor, layout.stored_shape), axes])

    def reshaped(self, value: Value, shape: Shape) -> Value:
        before, after = value[1].reshaped(shape)
        return self.moved(value, before), after

    def value(self, node: Node, layout: Layout | None = None) -> Value:
        """A node's value. A weight is stored once, in the `layout` that its first user wants."""
        op = node.op
        if isinstance(op, ops.Constant) and (node not in self.values or op.origin == "derived"):
            view = layout or Layout.plain(node.shape)

            def load() -> np.ndarray:
                return op.load().reshape(view.shape).transpose(view.order)

            dtype = "float16" if self.half else "float32"
            self.values[node] = Tensor(f"{self.layer}.constant", view.stored_shape, dtype, load), view
        return self.values[node]

    def bytes_as(self, node: Node, layout: Layout) -> Tensor:
        return self.moved(self.reshaped(self.value(node, layout), layout.shape), layout)

    def stored(self, node: Node, order: Shape | None = None) -> Tensor:
        """A tensor that holds the node's axes in `order`."""
        layout = Layout(node.shape, order) if order else Layout.plain(node.shape)
        return self.with_shape(self.bytes_as(node, layout), layout.stored_shape)

    def natural_order(self, node: Node) -> Shape:
        """The order of the largest input that is already computed, which the op can keep."""
        computed = [x for x in node.inputs if x in self.values and not isinstance(x.op, ops.Constant)]
        if not computed:
            return Layout.plain(node.shape).order
        layout = self.values[max(computed, key=lambda x: x.size)][1]
        usual = Layout(layout.shape, TO_NHWC) if len(layout.shape) == 4 else layout
        return usual.order if usual.long_axes == layout.long_axes else layout.order

    def emit(self, node: Node) -> Value:
        match node.op:
            case ops.Reshape(shape):
                return self.reshaped(self.value(node.inputs[0]), shape)
            case ops.Transpose(axes):
                tensor, layout = self.value(node.inputs[0])
                return tensor, layout.transposed(axes)
            case ops.Dense():
                return self.dense(node), Layout.plain(node.shape)
            case ops.Conv() | ops.Deconv() | ops.Pool() | ops.LocalResponseNorm() | ops.Resize():
                layout = Layout(node.shape, TO_NHWC)
                return self.spatial(node, layout.stored_shape), layout
        order = self.natural_order(node)
        if isinstance(node.op, ops.Softmax):
            order = (*(axis for axis in order if axis != node.op.axis), node.op.axis)
        layout = Layout(node.shape, order)
        return self.in_any_order(node, layout), layout

    def dense(self, node: Node) -> Tensor:
        """The weights' columns follow the input's order, so that a feature map needs no transpose."""
        x, weights, bias = node.inputs
        order = (0, *(axis for axis in self.value(x)[1].order if axis))
        rows = self.with_shape(self.bytes_as(x, Layout(x.shape, order)), (x.shape[0], weights.shape[1]))
        matrix = self.with_shape(self.bytes_as(weights, Layout((node.shape[1], *x.shape[1:]), order)), weights.shape)
        return self.add(
            "FULLY_CONNECTED", node.shape, [rows, matrix, self.stored(bias)], "FullyConnected", **_fused(node)
        )

    def spatial(self, node: Node, shape: Shape) -> Tensor:
        x, *rest = node.inputs
        image = self.stored(x, TO_NHWC)
        match node.op:
            case ops.Conv(strides, _, groups, dilations) as conv:
                options = {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1], **_fused(node)}
                options |= _window(strides, padding_mode(node))
                if not is_depthwise(conv, x):
                    inputs = [image, self.stored(rest[0], TO_NHWC), self.stored(rest[1])]
                    return self.add("CONV_2D", shape, inputs, "Conv2D", **options)
                inputs = [image, self.stored(rest[0], (1, 2, 3, 0)), self.stored(rest[1])]
                options["depthMultiplier"] = shape[3] // groups
                return self.add("DEPTHWISE_CONV_2D", shape, inputs, "DepthwiseConv2D", **options)
            case ops.Deconv(strides):
                inputs = [self.integers(shape), self.stored(rest[0], TO_NHWC), image]
                return self.add("TRANSPOSE_CONV", shape, inputs, "TransposeConv", **_window(strides, "VALID"))
            case ops.Pool(kind, kernel, strides):
                options = {"filterHeight": kernel[0], "filterWidth": kernel[1], **_window(strides, padding_mode(node))}
                return self.add(
                    "MAX_POOL_2D" if kind == "max" else "AVERAGE_POOL_2D", shape, [image], "Pool2D", **options
                )
            case ops.LocalResponseNorm(radius, scale, beta, bias):
                settings = {"radius": radius, "bias": bias, "alpha": scale, "beta": beta}
                return self.add(
                    "LOCAL_RESPONSE_NORMALIZATION", shape, [image], "LocalResponseNormalization", **settings
                )
            case ops.Resize(size, "linear", grid):
                options = {"alignCorners": grid == "align_corners", "halfPixelCenters": grid == "half_pixel"}
                return self.add("RESIZE_BILINEAR", shape, [image, self.integers(size)], "ResizeBilinear", **options)
            case ops.Resize(size) as resize if resize.repeats_pixels(x.shape):
                return self.add("RESIZE_NEAREST_NEIGHBOR", shape, [image, self.integers(size)], "ResizeNearestNeighbor")
            case ops.Resize() as resize:
                for axis in (1, 2):
                    indices = self.integers(resize.nearest(image.shape[axis], shape[axis]))
                    gathered = (*shape[: axis + 1], *image.shape[axis + 1 :])
                    image = self.add("GATHER", gathered, [image, indices], "Gather", axis=axis)
                return image
        raise NotImplementedError(node.op)

    def in_any_order(self, node: Node, layout: Layout) -> Tensor:
        order, shape = layout.order, layout.stored_shape
        inputs = [self.stored(x, order) for x in node.inputs]
        match node.op:
            case ops.Unary("clip") as clip:
                return self.add(_FUSED[clip], shape, inputs)
            case ops.Unary("leaky_relu", slope):
                return self.add("LEAKY_RELU", shape, inputs, "LeakyRelu", alpha=slope)
            case ops.Unary("gelu"):
                return self.add("GELU", shape, inputs, "Gelu")
            case ops.Binary("add" | "sub" | "mul" | "div" as kind):
                return self.add(kind.upper(), shape, inputs, kind.title(), **_fused(node))
            case ops.Unary(name) | ops.Binary(name):
                return self.add(_BINARY.get(name, name.upper()), shape, inputs)
            case ops.Softmax():
                return self.add("SOFTMAX", shape, inputs, "Softmax", beta=1.0)
            case ops.Reduce("argmax" | "argmin" as kind, (axis,)):
                at, end = order.index(axis), kind[3:]
                kept, int32 = (*shape[:at], *shape[at + 1 :]), schema.TensorType.INT32
                inputs.append(self.integers([at]))
                index = self.add(f"ARG_{end.upper()}", kept, inputs, f"Arg{end.title()}", outputType=int32)
                return self.add("CAST", kept, [index])
            case ops.Reduce(reduction, axes):
                inputs.append(self.integers(sorted(map(order.index, axes))))
                return self.add(_REDUCE[reduction], shape, inputs, "Reducer", keepDims=True)
            case ops.Concat(axis):
                return self.add("CONCATENATION", shape, inputs, "Concatenation", axis=order.index(axis))
            case ops.Pad(pads):
                return self.add("PAD", shape, [*inputs, self.integers([pads[axis] for axis in order])])
            case ops.Slice(ranges):
                starts, stops, steps = zip(
                    *((r[0], r[-1] + 1, r.step) for r in map(ranges.__getitem__, order)), strict=True
                )
                if set(steps) == {1}:
                    return self.add("SLICE", shape, [*inputs, self.integers(starts), self.integers(shape)])
                bounds = map(self.integers, (starts, stops, steps))
                return self.add("STRIDED_SLICE", shape, [*inputs, *bounds], "StridedSlice")
        raise NotImplementedError(node.op)


def _fused(node: Node) -> dict[str, int]:
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, _FUSED[node.activation])}


def _window(strides: ops.Pair, padding: str | None) -> dict[str, int]:
    return {"strideH": strides[0], "strideW": strides[1], "padding": getattr(schema.Padding, str(padding))}
