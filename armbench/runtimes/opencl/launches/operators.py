"""The launches of every op that has no weights."""

from __future__ import annotations

import math

import numpy as np

from armbench.graph import ops
from armbench.graph.ops import Shape
from armbench.runtimes.opencl.fusion import Layer
from armbench.runtimes.opencl.launches import along_axes
from armbench.runtimes.opencl.launches.attention import attention
from armbench.runtimes.opencl.launches.movement import elementwise, packed, padded, pixels_of, reshaped
from armbench.runtimes.opencl.patterns import Attention, LayerNorm
from armbench.runtimes.opencl.plan import Arguments, Plan, matrix
from armbench.runtimes.opencl.tensor import Tensor
from armbench.support.errors import UnsupportedError

IN_PLACE = (ops.Unary, ops.Binary, ops.Resize)


def lower(plan: Plan, layer: Layer, inputs: list[Tensor], place: Tensor | None) -> Tensor:
    """`place` is the part of a concatenation where the value belongs. Only the ops of IN_PLACE may have one."""
    op, shape, dtype, x = layer.node.op, layer.node.shape, layer.node.dtype, inputs[0]
    order = next((tensor.order for tensor in inputs if tensor.shape == shape), None)
    y = place or plan.empty(shape, order, dtype)
    match op:
        case ops.Unary():
            return elementwise(plan, y, x, then=layer.activation)
        case ops.Binary(kind) | ops.Compare(kind):
            return elementwise(plan, y, *inputs, kind=kind, then=layer.activation)
        case ops.Where():
            return elementwise(plan, y, *inputs, kind="where")
        case ops.Cast():
            return x if x.dtype == y.dtype else elementwise(plan, y, x, kind="truth" if dtype == ops.BOOL else "first")
        case ops.Pool():
            return _pool(plan, op, packed(plan, x), plan.empty(shape))
        case ops.LocalResponseNorm():
            return _local_response_norm(plan, op, packed(plan, x), plan.empty(shape))
        case ops.Resize():
            return _resize(plan, op, packed(plan, x), place or plan.empty(shape))
        case ops.Softmax(axis):
            return along_axes.softmax(plan, x, axis)
        case LayerNorm():
            return along_axes.layer_norm(plan, op, *inputs)
        case Attention():
            return attention(plan, op, x, inputs[1], inputs[2], shape)
        case ops.Reduce():
            return along_axes.reduce(plan, op, x, shape)
        case ops.TopK():
            return along_axes.top_k(plan, op, x, shape)
        case ops.Gather() | ops.GatherElements():
            return along_axes.look_up(plan, op, x, inputs[1], shape)
        case ops.Reshape():
            return reshaped(plan, x, shape)
        case ops.Transpose(axes):
            return x.transposed(axes)
        case ops.Slice(ranges):
            return x.sliced(ranges)
        case ops.Pad(pads, value):
            return padded(plan, x, pads, value)
    raise UnsupportedError(f"opencl has no kernel for {type(op).__name__}, in '{plan.layer}'; use another --runtime")


def map_sizes(x: Tensor, y: Shape) -> Arguments:
    return {"in_h": x.shape[2], "in_w": x.shape[3], "out_h": y[2], "out_w": y[3]}


def corner(pads: ops.Pads) -> Arguments:
    return {"top": pads[0][0], "left": pads[1][0]}


def window(x: Tensor, y: Shape, kernel: Shape, strides: Shape, pads: ops.Pads) -> Arguments:
    """The arguments that place a sliding window."""
    steps = {"kernel_h": kernel[0], "kernel_w": kernel[1], "stride_y": strides[0], "stride_x": strides[1]}
    return map_sizes(x, y) | steps | corner(pads)


def _pool(plan: Plan, op: ops.Pool, x: Tensor, y: Tensor) -> Tensor:
    images, channels, out_h, out_w = y.shape
    span = plan.device.span
    scales = plan.constant(1 / op.divisors(x.shape), dtype=ops.FLOAT) if op.kind == "mean" else None
    arguments = {"x": x, "y": y, "scales": scales, "channels": channels, "lines": images * out_h, "span": span}
    items = (math.ceil(channels / span), out_w, images * out_h)
    arguments |= window(x, y.shape, op.kernel, op.strides, op.pads)
    plan.launch("pool", items, arguments, {"MEAN": int(op.kind == "mean")})
    return y


def _local_response_norm(plan: Plan, op: ops.LocalResponseNorm, x: Tensor, y: Tensor) -> Tensor:
    channels = x.shape[1]
    pixels = x.size // channels
    items = (math.ceil(channels / plan.device.width), pixels)
    plan.launch("local_response_norm", items, {"x": x, "y": y, "pixels": pixels, "channels": channels, **vars(op)})
    return y


def _resize(plan: Plan, op: ops.Resize, x: Tensor, y: Tensor) -> Tensor:
    images, channels, out_h, out_w = y.shape
    sample = op.nearest if op.mode == "nearest" else op.positions
    positions = (np.clip(sample(x.shape[i], y.shape[i]), 0, x.shape[i] - 1) for i in (2, 3))
    down, across = (plan.constant(along, dtype=ops.FLOAT) for along in positions)
    tensors = {"x": x, "down": down, "across": across, **matrix("y", pixels_of(plan, y))}
    sizes = {"channels": channels, "lines": images * out_h, "span": plan.device.span, **map_sizes(x, y.shape)}
    plan.launch("resize", (math.ceil(channels / plan.device.span), out_w, images * out_h), tensors | sizes)
    return y
