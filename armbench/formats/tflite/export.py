"""The graph as a TFLite file: NHWC throughout, with activations fused."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from armbench.formats.tflite.file import Operator, Tensor, schema, write_flatbuffer
from armbench.formats.tflite.integers import with_integers
from armbench.formats.tflite.layout import file_orders
from armbench.formats.tflite.lowering import is_depthwise, lower, padding_mode
from armbench.formats.tflite.rewriting import MoveBlocks
from armbench.formats.tflite.storage import Storage, Value
from armbench.graph import ops
from armbench.graph.graph import SYNTHETIC, Graph, Node, stored_values
from armbench.graph.layout import Layout
from armbench.graph.ops import TO_NHWC, Shape
from armbench.graph.rewrite import optimise, without_traces
from armbench.support.files import atomic_write

_FUSED = {None: "NONE", ops.RELU: "RELU", ops.RELU6: "RELU6"}
_NAMES = {"max": "MAXIMUM", "min": "MINIMUM", "mod": "FLOOR_MOD", "and": "LOGICAL_AND", "or": "LOGICAL_OR"}
_REDUCE = {"sum": "SUM", "mean": "MEAN", "prod": "REDUCE_PROD", "max": "REDUCE_MAX", "min": "REDUCE_MIN"}
# The concatenations that upsample by each factor. XNNPACK joins only a few tensors at a time.
_COPIES = {1: (), 2: (2,), 3: (3,), 4: (4,), 6: (3, 2), 8: (4, 2)}


def write_tflite(
    graph: Graph, path: Path, half: bool = False, float_padding: bool = False, in_f32: Collection[str] = ()
) -> list[Path]:
    """With `half`, weights are stored as FP16 and XNNPACK is told that it may compute in FP16.

    It does so in every layer or in none, so it is not told that if some layers must stay `in_f32`.
    `float_padding` is that of Int8Scheme.
    """
    orders = file_orders(graph)
    graph = lower(optimise(without_traces(graph)))
    writer = _Writer(half, in_f32)
    inputs = {name: writer.add_input(node, orders.get(name)) for name, node in graph.inputs.items()}
    for node in graph.nodes:
        if node.inputs and not stored_values(node):
            writer.layer = node.name
            writer.values[node] = writer.emit(node)
    outputs: dict[str, Tensor] = {}
    for name, node in graph.outputs.items():
        tensor = writer.stored(node, orders.get(name))
        # Runtimes find an output by its tensor's name, so each needs a tensor of its own.
        taken = tensor.load or tensor in (*inputs.values(), *outputs.values())
        outputs[name] = writer.copy(tensor, node.shape and tensor.shape) if taken or not node.shape else tensor
    metadata = {"reduced_precision_support": b"fp16accfp16"} if half and not in_f32 else {}
    metadata |= {SYNTHETIC[0]: SYNTHETIC[1].encode()} if graph.is_synthetic else {}
    operators = with_integers(writer.operators, outputs.values(), float_padding)
    with atomic_write(path) as file:
        write_flatbuffer(file, operators, inputs, outputs, metadata)
    return [path]


class _Writer(Storage):
    def natural_order(self, node: Node) -> Shape:
        """The order of the largest input that is already computed, which the op can keep. Of equals, the usual one."""
        computed = [x for x in node.inputs if x in self.values and not stored_values(x)]
        size = max((x.size for x in computed), default=0)
        layouts = [self.values[x][1] for x in computed if x.size == size]
        plain = Layout.plain(node.shape).order
        if not layouts:
            return plain
        usual = TO_NHWC if len(node.shape) == 4 else plain
        fits = any(Layout(layout.shape, usual).long_axes == layout.long_axes for layout in layouts)
        return usual if fits else layouts[0].order

    def emit(self, node: Node) -> Value:
        match node.op:
            case ops.Reshape(shape):
                return self.reshaped(self.value(node.inputs[0]), shape)
            case ops.Transpose(axes):
                tensor, layout = self.value(node.inputs[0])
                return tensor, layout.transposed(axes)
            case ops.Dense():
                return self.dense(node), Layout.plain(node.shape)
            case ops.MatMul():
                return self.matmul(node)
            case ops.Gather(axis):
                return self.gather(node, axis), Layout.plain(node.shape)
            case ops.Unary() | ops.Cast() | ops.Quantize():
                tensor, layout = self.value(node.inputs[0])
                return self.each_value(node, tensor), layout
            case ops.Conv() | ops.Deconv() | ops.Pool() | ops.LocalResponseNorm() | ops.Resize() | MoveBlocks():
                layout = Layout(node.shape, TO_NHWC)
                return self.spatial(node, layout.stored_shape), layout
            case ops.Reduce("mean", (2,)) if len(node.shape) == 3 and node.inputs[0] in self.values:
                # A sequence that is normalised goes on to dense layers, so it moves once and for all of its readers.
                (x,) = node.inputs
                self.values[x] = self.stored(x), Layout.plain(x.shape)
        order = self.natural_order(node)
        if isinstance(node.op, ops.Softmax | ops.TopK):
            order = (*(axis for axis in order if axis != node.op.axis), node.op.axis)
        layout = Layout(node.shape, order)
        return self.in_any_order(node, layout), layout

    def dense(self, node: Node) -> Tensor:
        """The weights' columns follow the input's order, so that a feature map needs no transpose."""
        x, weights, bias = node.inputs
        order = (0, *(axis for axis in self.value(x)[1].order if axis))
        rows = self.bytes_as(x, Layout(x.shape, order))
        # A sequence keeps its axes, which spares a reshape on either side.
        options = {"keepNumDims": True} if len(rows.shape) == 3 and rows.shape[2] == weights.shape[1] else {}
        rows = rows if options else self.with_shape(rows, (x.shape[0], weights.shape[1]))
        matrix = self.with_shape(self.bytes_as(weights, Layout((node.shape[1], *x.shape[1:]), order)), weights.shape)
        inputs, shape = [rows, matrix, self.stored(bias)], (*rows.shape[:-1], node.shape[1])
        return self.add("FULLY_CONNECTED", shape, inputs, "FullyConnected", **options, **_fused(node))

    def matmul(self, node: Node) -> Value:
        """The second operand may be stored either way round, and the leading axes in any order."""
        (a, b), rows, columns = node.inputs, len(node.shape) - 2, len(node.shape) - 1
        leading = tuple(axis for axis in self.natural_order(node) if axis < rows)
        order = () if stored_values(b) else self.value(b)[1].order
        flipped = not order or order.index(columns) < order.index(rows)
        layout = Layout(node.shape, (*leading, rows, columns))
        inputs = [self.stored(a, layout.order), self.stored(b, (*leading, columns, rows) if flipped else layout.order)]
        return self.add("BATCH_MATMUL", layout.stored_shape, inputs, "BatchMatMul", adjY=flipped), layout

    def gather(self, node: Node, axis: int) -> Tensor:
        x, indices = map(self.stored, node.inputs)
        shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
        return self.add("GATHER", shape, [x, indices], "Gather", axis=axis)

    def each_value(self, node: Node, x: Tensor) -> Tensor:
        match node.op:
            case ops.Unary("clip") as clip:
                return self.add(_FUSED[clip], x.shape, [x])
            case ops.Unary("leaky_relu", slope):
                return self.add("LEAKY_RELU", x.shape, [x], "LeakyRelu", alpha=slope)
            case ops.Unary("gelu" | "gelu_tanh" as kind):
                return self.add("GELU", x.shape, [x], "Gelu", approximate=kind == "gelu_tanh")
            case ops.Unary(name):
                return self.add(name.upper(), x.shape, [x])
            case ops.Quantize() as grid:
                self.operators.append(Operator("QUANTIZE", (x,), Tensor(self.layer, x.shape, grid=grid)))
                return self.operators[-1].output
        return self.add("CAST", x.shape, [x], "", node.dtype)

    def top_k(self, x: Tensor, count: int) -> Tensor:
        if count == 1 and x.dtype == ops.FLOAT:
            kept = x.shape[:-1] or (1,)
            inputs = [self.with_shape(x, (*kept, x.shape[-1])), self.integers([len(kept)])]
            return self.add("ARG_MAX", kept, inputs, "ArgMax", ops.INDEX, outputType=schema.TensorType.INT64)
        values = self.add("TOPK_V2", (*x.shape[:-1], count), [x, self.integers(count)])
        indices = replace(values, dtype="int32")
        self.operators[-1] = replace(self.operators[-1], output=indices, unread=(values,))
        return self.add("CAST", indices.shape, [indices], "", ops.INDEX)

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
                inputs = [self.integers(shape), self.stored(rest[0], TO_NHWC), image, *map(self.stored, rest[1:])]
                options = _window(strides, "VALID")
                return self.add("TRANSPOSE_CONV", shape, inputs, "TransposeConv", ops.FLOAT, **options)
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
            case MoveBlocks() if shape[1] > image.shape[1]:
                return self.add("DEPTH_TO_SPACE", shape, [image], "DepthToSpace", blockSize=shape[1] // image.shape[1])
            case MoveBlocks():
                return self.add("SPACE_TO_DEPTH", shape, [image], "SpaceToDepth", blockSize=image.shape[1] // shape[1])
            case ops.Resize(size, "linear", grid):
                options = {"alignCorners": grid == "align_corners", "halfPixelCenters": grid == "half_pixel"}
                return self.add("RESIZE_BILINEAR", shape, [image, self.integers(size)], "ResizeBilinear", **options)
            case ops.Resize(size) as resize if resize.repeats_pixels(x.shape):
                return self.upsampled(image, size)
            case ops.Resize() as resize:
                for axis in (1, 2):
                    indices = self.integers(resize.nearest(image.shape[axis], shape[axis]))
                    gathered = (*shape[: axis + 1], *image.shape[axis + 1 :])
                    image = self.add("GATHER", gathered, [image, indices], "Gather", axis=axis)
                return image
        raise NotImplementedError(node.op)

    def upsampled(self, image: Tensor, size: ops.Pair) -> Tensor:
        """XNNPACK has no nearest resize, but takes copies of each pixel side by side, and then of each row."""
        n, height, width, channels = image.shape
        down, across = size[0] // height, size[1] // width
        if down not in _COPIES or across not in _COPIES:
            inputs = [image, self.integers(size)]
            return self.add("RESIZE_NEAREST_NEIGHBOR", (n, *size, channels), inputs, "ResizeNearestNeighbor")
        for axis, factor in ((3, across), (2, down)):
            for count in _COPIES[factor]:
                shape = (*image.shape[:axis], image.shape[axis] * count, *image.shape[axis + 1 :])
                image = self.add("CONCATENATION", shape, [image] * count, "Concatenation", axis=axis)
        return image

    def in_any_order(self, node: Node, layout: Layout) -> Tensor:
        order, shape = layout.order, layout.stored_shape
        inputs = [self.stored(x, order) for x in node.inputs]
        match node.op:
            case ops.Binary("add" | "sub" | "mul" | "div" as kind):
                return self.add(kind.upper(), shape, inputs, kind.title(), **_fused(node))
            case ops.Binary(name) | ops.Compare(name):
                return self.add(_NAMES.get(name, name.upper()), shape, inputs, "", node.dtype)
            case ops.Where():
                return self.add("SELECT_V2", shape, inputs, "", node.dtype)
            case ops.TopK(count):
                return self.top_k(inputs[0], count)
            case ops.Softmax():
                return self.add("SOFTMAX", shape, inputs, "Softmax", beta=1.0)
            case ops.Reduce("argmax" | "argmin" as kind, (axis,)):
                at, end = order.index(axis), kind[3:]
                kept, int32 = (*shape[:at], *shape[at + 1 :]), schema.TensorType.INT32
                inputs.append(self.integers([at]))
                index = self.add(f"ARG_{end.upper()}", kept, inputs, f"Arg{end.title()}", "int32", outputType=int32)
                return self.add("CAST", kept, [index], "", ops.FLOAT)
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
