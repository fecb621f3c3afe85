"""Layers that compute without weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from armbench.frontend.builder import Builder, Layer, Tail
from armbench.frontend.enums import ActivationFunction as F
from armbench.frontend.enums import DataType, InterpolationPolicy, NormType, PoolingType, ReductionOperation
from armbench.frontend.infos import ActivationLayerInfo, NormalizationLayerInfo, PoolingLayerInfo, QuantizationInfo
from armbench.graph import ops
from armbench.graph.graph import Node, constant, scalar

_PLAIN_ACTIVATIONS = {
    F.RELU: ops.RELU,
    F.LOGISTIC: ops.Unary("logistic"),
    F.SOFT_RELU: ops.Unary("softplus"),
    F.ABS: ops.Unary("abs"),
    F.SQRT: ops.Unary("sqrt"),
    F.HARD_SWISH: ops.Unary("hard_swish"),
    F.GELU: ops.Unary("gelu"),
}


@dataclass
class ActivationLayer(Layer):
    act_info: ActivationLayerInfo
    out_quant_info: QuantizationInfo | None = None
    _stem = "activation"

    def _build(self, b: Builder) -> Node:
        return self._apply(b, b.x)

    def _apply(self, b: Builder, x: Node) -> Node:
        function, first, second = self.act_info.function, float(self.act_info.a), float(self.act_info.b)
        match function:
            case F.IDENTITY:
                return x
            case F.LINEAR:
                return b.affine(x, first, second)
            case F.SQUARE:
                return b.square(x)
            case F.TANH:
                return b.affine(b.op(ops.Unary("tanh"), b.affine(x, second)), first)
            case F.SWISH:
                return b.op(ops.Binary("mul"), x, b.op(ops.Unary("logistic"), b.affine(x, first)))
            case F.BOUNDED_RELU | F.LU_BOUNDED_RELU:
                low = second if function == F.LU_BOUNDED_RELU else 0.0
                ops.expect(low <= first, f"its upper bound a={first:g} is below its lower bound {low:g}")
                return b.op(ops.Unary("clip", low, first), x)
            case F.LEAKY_RELU | F.ELU:
                return b.op(ops.Unary("elu" if function == F.ELU else "leaky_relu", first), x)
        return b.op(_PLAIN_ACTIVATIONS[function], x)


@dataclass
class PoolingLayer(Layer):
    pool_info: PoolingLayerInfo
    _stem = "pool"

    def _build(self, b: Builder) -> Node:
        x, info = b.with_rank(4), self.pool_info
        width, height = info.pool_size or x.shape[:1:-1]
        window, strides = info.pad_stride_info, info.pad_stride_info.strides
        pads = window.pads_for(x.shape, (height, width), keep_empty=False)
        if info.pool_type == PoolingType.MAX:
            return b.op(ops.Pool("max", (height, width), strides, pads), x)
        mean = ops.Pool("mean", (height, width), strides, pads, ops.NO_PADS if info.exclude_padding else window.pads)
        if info.pool_type == PoolingType.AVG:
            return b.op(mean, x)
        return b.op(ops.Unary("sqrt"), b.op(mean, b.square(x)))


@dataclass
class NormalizationLayer(Layer):
    norm_info: NormalizationLayerInfo
    _stem = "norm"

    def _build(self, b: Builder) -> Node:
        x, info = b.with_rank(4), self.norm_info
        size, radius = info.norm_size, info.norm_size // 2
        ops.expect(size > 0 and size % 2, f"norm_size must be odd, not {size}")
        count = size * size if info.type == NormType.IN_MAP_2D else size
        scale = info.alpha / count if info.is_scaled else info.alpha
        if info.type == NormType.CROSS_MAP:
            ops.expect(info.alpha > 0 and info.beta > 0, "alpha and beta must be positive")
            return b.op(ops.LocalResponseNorm(radius, scale, info.beta, info.kappa), x)
        rows = count // size
        pads = ((rows // 2, rows // 2), (radius, radius))
        mean_square = b.op(ops.Pool("mean", (rows, size), pads=pads, counted=pads), b.square(x))
        factor = b.op(ops.Binary("pow"), b.affine(mean_square, scale * count, info.kappa), scalar(-info.beta, x))
        return b.op(ops.Binary("mul"), x, factor)


@dataclass
class SoftmaxLayer(Layer):
    """Along the fastest dimension, as in ACL: flatten a feature map first."""

    beta: float = 1.0
    _stem = "softmax"

    def _build(self, b: Builder) -> Node:
        return b.op(ops.Softmax(1 if b.tail.permuted else len(b.x.shape) - 1), b.affine(b.x, self.beta))


@dataclass
class L2NormalizeLayer(Layer):
    axis: int
    epsilon: float = 1e-12
    _stem = "l2_normalize"

    def _build(self, b: Builder) -> Tail:
        x = b.declared()
        total = b.op(ops.Reduce("sum", (_numpy_axis(x, self.axis % 3),)), b.square(x))  # ACL wraps the axis at 3
        length = b.op(ops.Unary("sqrt"), b.op(ops.Binary("max"), total, scalar(self.epsilon, x)))
        return b.from_declared(b.op(ops.Binary("div"), x, length))


@dataclass
class ReductionLayer(Layer):
    op: ReductionOperation
    axis: int
    keep_dims: bool = True
    _stem = "reduction"

    def _build(self, b: Builder) -> Tail:
        x = b.declared()
        axis = _numpy_axis(x, self.axis)
        if self.op == ReductionOperation.SUM_SQUARE:
            y = b.op(ops.Reduce("sum", (axis,)), b.square(x))
        else:
            y = b.op(ops.Reduce(cast(Any, self.op.value), (axis,)), x)
        return b.from_declared(y if self.keep_dims else b.reshape(y, x.shape[:axis] + x.shape[axis + 1 :] or (1,)))


@dataclass
class ArgMinMaxLayer(Layer):
    """The indices come as floats."""

    op: ReductionOperation
    axis: int
    out_data_type: DataType | None = None
    out_quant_info: QuantizationInfo | None = None
    _stem = "arg"

    def _build(self, b: Builder) -> Tail:
        ops.expect(self.op.value.startswith("arg"), f"takes ARG_IDX_MAX or ARG_IDX_MIN, not {self.op.name}")
        return ReductionLayer(self.op, self.axis, keep_dims=False)._build(b)


@dataclass
class ResizeLayer(Layer):
    policy: InterpolationPolicy
    width_scale: float
    height_scale: float
    _stem = "resize"

    def _build(self, b: Builder) -> Node:
        x = b.with_rank(4)
        height, width = np.multiply(x.shape[2:], (self.height_scale, self.width_scale), dtype=np.float32)
        size = (int(height), int(width))
        if self.policy != InterpolationPolicy.BILINEAR:
            enlarges = size[0] >= x.shape[2] and size[1] >= x.shape[3]
            ops.expect(enlarges or self.policy != InterpolationPolicy.AREA, "AREA only enlarges, as on ACL's NEON")
            return b.op(ops.Resize(size, "nearest"), x)
        # ACL blends the edge with zeros, where runtimes repeat it.
        op = ops.Resize(size, "linear")
        y = b.op(op, x)
        positions = [(op.positions(old, new), old) for old, new in zip(x.shape[2:], size, strict=True)]
        inside = np.outer(*(1 - np.abs(at - at.clip(0, old - 1)) for at, old in positions))
        return y if (inside == 1).all() else b.op(ops.Binary("mul"), y, constant(inside[None, None]))


def _numpy_axis(x: Node, axis: int) -> int:
    ops.expect(0 <= axis < len(x.shape), f"a tensor of {len(x.shape)} dimensions has no axis {axis}")
    return len(x.shape) - 1 - axis
