"""Rules that write ops which TFLite lacks in those that it has, and that make slow patterns quick."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from armbench.graph import ops
from armbench.graph.building import DEPTH_TO_SPACE, SPACE_TO_DEPTH
from armbench.graph.graph import Node, constant
from armbench.graph.ops import Shape
from armbench.graph.rewrite import Rewriter
from armbench.support.errors import UnsupportedError

# erf(x) = tanh(x * P(x * x)) to within 6e-8 on [-4, 4], beyond which it is 1. A minimax fit, highest power first.
_ERF = (1.58960393e-07, -5.98569359e-06, 8.97126048e-05, -6.25719618e-04, -1.84383643e-04, 0.102765481, 1.12837971)
_BROADCAST_RANK = 4  # of LiteRT's own kernels for comparisons and the rarer arithmetic


def missing_ops(r: Rewriter, node: Node) -> Node:
    x = node.inputs[0]
    match node.op:
        case ops.Unary("erf"):
            x = r.unary("clip", x, -4.0, 4.0)
            square, total = r.binary("mul", x, x), constant(_ERF[0])
            for coefficient in _ERF[1:]:
                total = r.binary("add", r.binary("mul", square, total), coefficient)
            return r.unary("tanh", r.binary("mul", x, total))
        case ops.Binary("div") if node.dtype in ("int64", "uint32"):
            return r.cast(r.binary("div", *(r.cast(x, "int32") for x in node.inputs)), node.dtype)
        case ops.Gather(axis):
            return r.make(node.op, x, r.binary("mod", node.inputs[1], x.shape[axis]))  # GATHER takes no negative index
        case ops.GatherElements(axis):
            firsts = np.arange(x.size, dtype=np.int32).reshape(x.shape).take([0], axis)
            along = r.binary("mod", r.cast(node.inputs[1], "int32"), x.shape[axis])
            places = r.binary("add", r.scaled(along, math.prod(x.shape[axis + 1 :])), constant(firsts, "int32"))
            return r.make(ops.Gather(0), r.reshape(x, (x.size,)), places)
        case ops.Deconv(groups=groups) as deconv if groups > 1:
            return _as_convolution(r, deconv, node)
    return node


def _as_convolution(r: Rewriter, op: ops.Deconv, node: Node) -> Node:
    """Zeros go between the pixels, and the mirrored kernel slides over them."""
    x, weights, *bias = node.inputs
    pads = []
    for axis, stride, (before, after) in zip((2, 3), op.strides, op.crops, strict=True):
        reach, length = weights.shape[axis] - 1, x.shape[axis]
        weights = r.take(weights, range(reach, -1, -1), axis)
        if stride > 1:
            apart = r.with_axis(x, axis + 1)
            gaps = tuple((0, stride - 1) if i == axis + 1 else (0, 0) for i in range(5))
            x = r.reshape(r.make(ops.Pad(gaps), apart), (*x.shape[:axis], length * stride, *x.shape[axis + 1 :]))
        before, after = reach - before, reach - after - (stride - 1)
        x = r.take(x, range(max(-before, 0), x.shape[axis] + min(after, 0)), axis)
        pads.append((max(before, 0), max(after, 0)))
    return r.make(ops.Conv(pads=tuple(pads), groups=op.groups), x, weights, *bias)


def fewer_axes(r: Rewriter, node: Node) -> Node:
    """Neighbouring axes that broadcast alike become one."""
    rare = isinstance(node.op, ops.Binary) and node.op.kind in ("pow", "mod", "max", "min")
    limited = rare or isinstance(node.op, ops.Compare | ops.Where)
    if not limited or len(node.shape) <= _BROADCAST_RANK:
        return node
    long_axes = [axis for axis, length in enumerate(node.shape) if length > 1]
    runs = [list(run) for _, run in itertools.groupby(long_axes, lambda axis: [x.shape[axis] > 1 for x in node.inputs])]
    if len(runs) > _BROADCAST_RANK:
        shapes = " and ".join(str(x.shape) for x in node.inputs)
        raise UnsupportedError(f"'{node.name}' broadcasts {shapes}, which is over more axes than TFLite takes")
    inputs = [r.reshape(x, [math.prod(x.shape[axis] for axis in run) for run in runs]) for x in node.inputs]
    return r.reshape(r.make(node.op, *inputs), node.shape)


@dataclass(frozen=True)
class MoveBlocks(ops.Op):
    """TFLite's DEPTH_TO_SPACE or SPACE_TO_DEPTH, whichever gives a feature map this `shape`."""

    shape: Shape

    def output_shape(self, *inputs: Shape) -> Shape:
        return self.shape


def find_block_moves(r: Rewriter, node: Node) -> Node:
    """Importers spell both with a transpose of six axes, which is more than most delegates take."""
    x = node.inputs[0]
    if not isinstance(node.op, ops.Transpose) or len(x.shape) != 6 or x.dtype != ops.FLOAT:
        return node
    if node.op.axes == DEPTH_TO_SPACE and x.shape[1] == x.shape[2] > 1:
        before, after = _stacked(x.shape), _spread(node.shape)
    elif node.op.axes == SPACE_TO_DEPTH and x.shape[3] == x.shape[5] > 1:
        before, after = _spread(x.shape), _stacked(node.shape)
    else:
        return node
    return r.reshape(Node(MoveBlocks(after), (r.reshape(x, before),), node.layers), node.shape)


def _stacked(shape: Shape) -> Shape:
    n, down, across, depth, height, width = shape
    return n, down * across * depth, height, width


def _spread(shape: Shape) -> Shape:
    n, depth, height, down, width, across = shape
    return n, depth, height * down, width * across


def fold_interleaving(r: Rewriter, node: Node) -> Node:
    """A convolution over the stacked phases of a picture is one with a larger kernel and stride over the picture.

    That is how YOLOX and YOLOv5 start, and XNNPACK does not take the strided slices that pick the phases.
    """
    conv, (stack, round_picture) = node.op, _before_rounding(node.inputs[0])
    if not isinstance(conv, ops.Conv) or stack.op != ops.Concat(1) or (conv.groups, conv.dilations) != (1, (1, 1)):
        return node
    weights, round_kernel = _before_rounding(node.inputs[1])
    (picture, *others), picked = zip(*map(_sliced_from, stack.inputs), strict=True)
    block, (n, channels, height, width) = math.isqrt(len(picked)), picture.shape
    phases = [
        (range(n), range(channels), range(row, height, block), range(column, width, block))
        for row, column in np.ndindex(block, block)
    ]
    whole = height % block == width % block == 0 and len(picked) == len(phases) > 1 and set(picked) == set(phases)
    if not whole or set(others) != {picture} or not r.foldable(weights):
        return node
    outputs, _, rows, columns = weights.shape
    by_phase = r.reshape(weights, (outputs, len(phases), channels, rows, columns))
    in_order = r.take(by_phase, [picked.index(phase) for phase in phases], 1)
    kernel = r.depth_to_space(r.reshape(in_order, weights.shape), block)
    pads = tuple((before * block, after * block) for before, after in conv.pads)
    larger = replace(conv, strides=(conv.strides[0] * block, conv.strides[1] * block), pads=pads)
    return replace(node, op=larger, inputs=(round_picture(picture), round_kernel(kernel), *node.inputs[2:]))


def _before_rounding(node: Node) -> tuple[Node, Callable[[Node], Node]]:
    """And what rounds another node alike, whose values may have moved along any axis but the first."""
    if isinstance(node.op, ops.Quantize) and (len(node.op.scales) == 1 or node.op.axis == 0):
        return node.inputs[0], lambda other: replace(node, inputs=(other,))
    return node, lambda other: other


def _sliced_from(node: Node) -> tuple[Node, tuple[range, ...]]:
    """The node that a chain of slices starts from, and what the chain picks of it."""
    ranges = tuple(map(range, node.shape))
    while isinstance(node.op, ops.Slice):
        ranges = tuple(old[new.start : new.stop : new.step] for old, new in zip(node.op.ranges, ranges, strict=True))
        node = node.inputs[0]
    return node, ranges
