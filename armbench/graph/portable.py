"""Rules that spell out, in common ops and types, what neither onnxruntime nor LiteRT has a kernel for."""

from __future__ import annotations

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node, constant
from armbench.graph.rewrite import Rewriter

_WIDER = {"int8": "int32", "uint8": "int32", "int16": "int32", "uint16": "int32", "uint32": "int64"}
EIGHT_BITS = ("int8", "uint8")


def widen_narrow_types(rewriter: Rewriter, node: Node) -> Node:
    """Integers are computed in 32 or 64 bits. So are booleans, where they are data and not conditions."""
    if isinstance(node.op, ops.Cast | ops.Gather | ops.Reshape | ops.Transpose):
        return node
    wider = _WIDER | ({ops.BOOL: "int32"} if isinstance(node.op, ops.Pad | ops.Where) else {})
    conditions = node.inputs[: isinstance(node.op, ops.Where)]
    data = node.inputs[len(conditions) :]
    if wider.keys().isdisjoint(x.dtype for x in data):
        return node
    widened = [rewriter.cast(x, wider.get(x.dtype, x.dtype)) for x in data]
    return rewriter.cast(rewriter.make(node.op, *conditions, *widened), node.dtype)


def spell_out_rounding(rewriter: Rewriter, node: Node) -> Node:
    """Integer kernels take 8-bit activations with one scale. Any other rounding is done in floats."""
    grid, x = node.op, node.inputs[0]
    if not isinstance(grid, ops.Quantize) or isinstance(x.op, ops.Constant):
        return node
    if grid.storage in EIGHT_BITS and len(grid.scales) == 1:
        return node
    (scale, zero), limits = grid.along_axis(len(x.shape), np.float32), np.iinfo(grid.storage)
    steps = rewriter.unary("round", rewriter.binary("div", x, constant(scale)))
    steps = rewriter.binary("max", steps, constant(limits.min - zero))
    steps = rewriter.binary("min", steps, constant(limits.max - zero))
    return rewriter.binary("mul", steps, constant(scale))
