"""The launches of every op that has no weights."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from armbench.graph import ops
from armbench.graph.ops import Shape
from armbench.runtimes.opencl.fusion import Activation, Layer
from armbench.runtimes.opencl.movement import elementwise, packed, padded, reshaped
from armbench.runtimes.opencl.plan import Arguments, Plan
from armbench.runtimes.opencl.tensor import Tensor


def lower(plan: Plan, layer: Layer, inputs: list[Tensor]) -> Tensor:
    op, shape, x = layer.node.op, layer.node.shape, inputs[0]
    match op:
        case ops.Unary():
            return elementwise(plan, Tensor.empty(shape, x.order), x, activation=Activation.of(op))
        case ops.Binary(kind):
            order = next((tensor.order for tensor in inputs if tensor.shape == shape), None)
            return elementwise(plan, Tensor.empty(shape, order), x, inputs[1], kind, layer.activation)
        case ops.Pool():
            return _pool(plan, op, packed(plan, x), Tensor.empty(shape))
        case ops.LocalResponseNorm():
            return _local_response_norm(plan, op, packed(plan, x), Tensor.empty(shape))
        case ops.Resize():
            return _resize(plan, op, packed(plan, x), Tensor.empty(shape))
        case ops.Softmax(axis):
            return _along(plan, "softmax", x, (axis,), shape)
        case ops.Reduce(kind, axes):
            return _along(plan, "reduce", x, axes, shape, OPERATION=f"reduce_{kind}")
        case ops.Reshape():
            return reshaped(plan, x, shape)
        case ops.Transpose(axes):
            return x.transposed(axes)
        case ops.Slice(ranges):
            return x.sliced(ranges)
        case ops.Pad(pads, value):
            return padded(plan, x, pads, value)
    raise NotImplementedError(op)


def map_sizes(x: Tensor, y: Tensor) -> Arguments:
    return {"in_h": x.shape[2], "in_w": x.shape[3], "out_h": y.shape[2], "out_w": y.shape[3]}


def corner(pads: ops.Pads) -> Arguments:
    return {"top": pads[0][0], "left": pads[1][0]}


def window(x: Tensor, y: Tensor, kernel: Shape, strides: Shape, pads: ops.Pads) -> Arguments:
    """The arguments that place a sliding window."""
    steps = {"kernel_h": kernel[0], "kernel_w": kernel[1], "stride_y": strides[0], "stride_x": strides[1]}
    return map_sizes(x, y) | steps | corner(pads)


def _pool(plan: Plan, op: ops.Pool, x: Tensor, y: Tensor) -> Tensor:
    images, channels, out_h, out_w = y.shape
    span = plan.device.span
    scales = plan.constant(1 / op.divisors(x.shape)) if op.kind == "mean" else None
    arguments = {"x": x, "y": y, "scales": scales, "channels": channels, "lines": images * out_h, "span": span}
    items = (math.ceil(channels / span), out_w, images * out_h)
    plan.launch("pool", items, arguments | window(x, y, op.kernel, op.strides, op.pads), MEAN=int(op.kind == "mean"))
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
    down, across = (plan.constant(np.clip(sample(x.shape[i], y.shape[i]), 0, x.shape[i] - 1)) for i in (2, 3))
    tensors = {"x": x, "y": y, "down": down, "across": across}
    sizes = {"channels": channels, "lines": images * out_h, **map_sizes(x, y)}
    plan.launch("resize", (math.ceil(channels / plan.device.width), out_w, images * out_h), tensors | sizes)
    return y


def _along(plan: Plan, kernel: str, x: Tensor, axes: Shape, shape: Shape, **defines: Any) -> Tensor:
    """Run a kernel that sees (outer, length, inner), with `axes` brought together in the middle."""
    start = min((x.order.index(axis) for axis in axes if x.shape[axis] > 1), default=0)
    parts = (
        [axis for axis in x.order[:start] if axis not in axes],
        [axis for axis in x.order if axis in axes],
        [axis for axis in x.order[start:] if axis not in axes],
    )
    outer, length, inner = (math.prod(x.shape[axis] for axis in part) for part in parts)
    order = tuple(axis for part in parts for axis in part)
    y = Tensor.empty(shape, order)
    arguments = {"x": packed(plan, x, order), "y": y, "outer": outer, "length": length, "inner": inner}
    plan.launch(kernel, (inner, outer), arguments, **defines)
    return y
