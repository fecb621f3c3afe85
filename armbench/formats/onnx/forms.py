"""The forms in which an ONNX export differs from the graph. Only the writer meets these ops."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node, constant, scalar
from armbench.graph.ops import Shape
from armbench.graph.rewrite import Rewriter


@dataclass(frozen=True)
class LayerNorm(ops.Op):
    """Over the last axis. Inputs: x, a scale, and optionally a bias."""

    epsilon: float


@dataclass(frozen=True)
class ConvTranspose(ops.Deconv):
    """A Deconv whose weights are (in, out/groups, kh, kw)."""

    def output_shape(self, *inputs: Shape) -> Shape:
        x, (a, b, *kernel), *bias = inputs
        return super().output_shape(x, (b * self.groups, a // self.groups, *kernel), *bias)


def in_onnx_forms(r: Rewriter, node: Node) -> Node:
    x, *rest = node.inputs
    match node.op:
        case ops.Deconv(strides, crops, groups):
            weights = r.swap_channels(rest[0], groups)
            return replace(node, op=ConvTranspose(strides, crops, groups), inputs=(x, weights, *rest[1:]))
        case ops.Dense():
            return replace(node, inputs=(r.reshape(x, (x.shape[0], math.prod(x.shape[1:]))), *rest))
        case ops.Binary("div"):
            return _layer_norm(node) or node
        case ops.Binary("mul" | "add") if not node.activation:
            return _into_layer_norm(r, node) or node
        case ops.Quantize() as grid if _is_float_layer_among_integers(_source(x)):
            # onnxruntime would quantise that layer's weights itself, with one scale. This bound changes no value.
            highest = grid.values(grid.steps(np.array(np.inf, np.float32)))
            return replace(node, inputs=(r.make(ops.Binary("min"), x, scalar(float(highest), x)),))
    return node


def _is_float_layer_among_integers(node: Node) -> bool:
    if not isinstance(node.op, ops.Conv | ops.Deconv | ops.Dense):
        return False
    x, weights = node.inputs[:2]
    return isinstance(weights.op, ops.Constant) and isinstance(_source(x).op, ops.Quantize)


def _source(node: Node) -> Node:
    """The node before those that onnxruntime moves rounding across."""
    match node.op:
        case ops.Reshape() | ops.Transpose() | ops.Slice() | ops.Pool("max") | ops.Unary("clip"):
            return _source(node.inputs[0])
    return node


def _layer_norm(node: Node) -> Node | None:
    """(x - mean) / sqrt(variance + epsilon), which onnxruntime does in one pass."""
    centred, deviation = node.inputs
    if centred.op != ops.Binary("sub") or deviation.op != ops.Unary("sqrt"):
        return None
    (x, mean), padded = centred.inputs, deviation.inputs[0]
    if padded.op != ops.Binary("add") or padded.activation:
        return None
    (variance, epsilon), over_last = padded.inputs, ops.Reduce("mean", (len(x.shape) - 1,))
    if not (mean.op == variance.op == over_last and mean.inputs == (x,)):
        return None
    squares = variance.inputs[0]
    if (squares.op, squares.inputs) != (ops.Binary("mul"), (centred, centred)):
        return None
    if not isinstance(epsilon.op, ops.Constant) or epsilon.size > 1:
        return None
    return replace(node, op=LayerNorm(epsilon.op.load().item()), inputs=(x, constant(np.ones(x.shape[-1]))))


def _into_layer_norm(r: Rewriter, node: Node) -> Node | None:
    """A product or sum along the last axis joins the LayerNorm before it, as its scale or its bias."""
    norm, operand = sorted(node.inputs, key=r.foldable)
    if not isinstance(norm.op, LayerNorm) or len(norm.inputs) > 2 or not r.used_once(norm) or not r.foldable(operand):
        return None
    x, scale = norm.inputs
    if not operand.size == operand.shape[-1] == scale.size:
        return None
    vector = r.reshape(operand, scale.shape)
    inputs = (x, scale, vector) if node.op == ops.Binary("add") else (x, r.binary("mul", scale, vector))
    return replace(norm, inputs=inputs)
