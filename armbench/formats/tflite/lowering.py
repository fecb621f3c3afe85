"""Rewrites a graph into the forms that TFLite has, and that XNNPACK and Arm NN take.

Both refuse PADV2, Arm NN's grouped convolution is missing or wrong, and XNNPACK refuses a strided 1x1 pool.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from armbench.formats.tflite.rewriting import fewer_axes, find_block_moves, fold_interleaving, missing_ops
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant, scalar
from armbench.graph.portable import spell_out_rounding, widen_narrow_types
from armbench.graph.rewrite import Rewriter, along_channels, rewrite


def lower(graph: Graph) -> Graph:
    rules = fold_interleaving, spell_out_rounding, missing_ops, widen_narrow_types, _lower, fewer_axes
    return rewrite(graph, *rules, find_block_moves)


def padding_mode(node: Node) -> str | None:
    """VALID or SAME if a convolution's or pool's windows lie where that mode puts them."""
    op = node.op
    assert isinstance(op, ops.Conv | ops.Pool)
    modes = {"VALID", "SAME"}
    for i in (0, 1):
        span = op.kernel[i] if isinstance(op, ops.Pool) else op.dilations[i] * (node.inputs[1].shape[2 + i] - 1) + 1
        length, count, stride = node.inputs[0].shape[2 + i], node.shape[2 + i], op.strides[i]
        if (op.pads[i][0], count) != (0, (length - span) // stride + 1):
            modes.discard("VALID")
        if (op.pads[i][0], count) != (max((count - 1) * stride + span - length, 0) // 2, -(-length // stride)):
            modes.discard("SAME")
    return max(modes, default=None)


def is_depthwise(op: ops.Conv, x: Node) -> bool:
    return op.groups == x.shape[1] > 1


def _lower(rewriter: Rewriter, node: Node) -> Node:
    make, x = rewriter.make, node.inputs[0]
    match node.op:
        case ops.Conv() as conv:
            return _convolution(rewriter, conv, node)
        case ops.Dense() if len(node.inputs) == 2:
            return replace(node, inputs=(*node.inputs, constant([0] * node.shape[1])))
        case ops.Deconv(strides, crops):
            # Arm NN's has no bias. An 8-bit one must, because no scale is known for the sum without it.
            inside = 3 if isinstance(node.inputs[1].op, ops.Quantize) else 2
            y = make(ops.Deconv(strides), *node.inputs[:inside])
            if crops != ops.NO_PADS:
                starts = (0, 0, crops[0][0], crops[1][0])
                y = make(ops.Slice(tuple(range(a, a + n) for a, n in zip(starts, node.shape, strict=True))), y)
            for bias in node.inputs[inside:]:
                y = make(ops.Binary("add"), y, make(ops.Reshape(along_channels(y)), bias))
            return y
        case ops.Pool() as pool:
            return _pool(rewriter, pool, node)
        case ops.Pad(pads, value) if value != 0:
            zeros = np.zeros([length if any(pad) else 1 for length, pad in zip(x.shape, pads, strict=True)], x.dtype)
            frame = constant(np.pad(zeros, pads, constant_values=value), x.dtype)
            return make(ops.Binary("add"), make(ops.Pad(pads), x), frame)
        case ops.Unary("clip", low, high) if node.op not in (ops.RELU, ops.RELU6):
            return make(ops.Binary("min"), make(ops.Binary("max"), x, scalar(low, x)), scalar(high, x))
        case ops.Unary("elu", scale) if scale != 1:
            below = make(ops.Unary("elu", 1.0), make(ops.Binary("min"), x, scalar(0, x)))
            return make(ops.Binary("add"), make(ops.RELU, x), make(ops.Binary("mul"), below, scalar(scale, x)))
        case ops.Unary("softplus"):
            # max(x, 0) + log(1 + exp(-|x|)) cannot overflow.
            decay = make(ops.Unary("exp"), make(ops.Binary("mul"), make(ops.Unary("abs"), x), scalar(-1, x)))
            bend = make(ops.Unary("log"), make(ops.Binary("add"), decay, scalar(1, x)))
            return make(ops.Binary("add"), make(ops.RELU, x), bend)
    return node


def _convolution(rewriter: Rewriter, op: ops.Conv, node: Node) -> Node:
    make = rewriter.make
    x, weights, bias = (*node.inputs, constant([0] * node.shape[1]))[:3]
    if not padding_mode(node):
        x, op = make(ops.Pad((*ops.NO_PADS, *op.pads)), x), replace(op, pads=ops.NO_PADS)
    if op.groups == 1 or is_depthwise(op, x):
        return make(op, x, weights, bias, activation=node.activation)

    def part(whole: Node, axis: int, group: int) -> Node:
        length = whole.shape[axis] // op.groups
        return make(ops.Slice.along(whole.shape, axis, group * length, (group + 1) * length), whole)

    single = replace(op, groups=1)
    groups = [
        make(single, part(x, 1, g), part(weights, 0, g), part(bias, 0, g), activation=node.activation)
        for g in range(op.groups)
    ]
    return make(ops.Concat(1), *groups)


def _pool(rewriter: Rewriter, op: ops.Pool, node: Node) -> Node:
    make, x = rewriter.make, node.inputs[0]
    channels = x.shape[1]
    if op.kernel == (1, 1):
        ones = constant(np.ones((channels, 1, 1, 1)))
        return make(ops.Conv(op.strides, groups=channels), x, ones, constant([0] * channels))
    if padding_mode(node) and op.counted == ops.NO_PADS:
        return node
    if op.kind == "mean" or _never_negative(x):
        x = make(ops.Pad((*ops.NO_PADS, *op.pads)), x)
    else:
        # A window that reaches the padding also holds the edge, so repeating the edge cannot change its maximum.
        for axis, (before, after) in enumerate(op.pads, 2):
            first, last = (make(ops.Slice.along(x.shape, axis, i, i + 1), x) for i in (0, x.shape[axis] - 1))
            x = make(ops.Concat(axis), *[first] * before, x, *[last] * after) if before or after else x
    pooled = make(ops.Pool(op.kind, op.kernel, op.strides), x)
    correction = math.prod(op.kernel) / op.divisors(node.inputs[0].shape)
    if op.kind == "max" or (correction == 1).all():
        return pooled
    return make(ops.Binary("mul"), pooled, constant(correction[None, None]))


def _never_negative(node: Node) -> bool:
    match node.activation or node.op:
        case ops.Unary("clip", low):
            return low >= 0
        case ops.Pool() | ops.Concat() | ops.LocalResponseNorm() | ops.Pad(value=0) | ops.Quantize():
            return all(map(_never_negative, dict.fromkeys(node.inputs)))
    return False
