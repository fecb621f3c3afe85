"""Finds what exporters spell out in small ops, and one kernel can do."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.ops import Shape
from armbench.graph.reference import compute
from armbench.graph.rewrite import Rewriter, optimise, rewrite, without_traces
from armbench.runtimes.opencl.shuffles import as_one_shuffle

LARGEST_HEAD = 32  # With more, the products outweigh moving the scores, and tiles do them better.


@dataclass(frozen=True)
class LayerNorm(ops.Op):
    """Inputs: x, then a gain and a shift along `axes`, where it has them."""

    axes: Shape
    epsilon: float
    has_gain: bool = False
    has_shift: bool = False


@dataclass(frozen=True)
class MatMul(ops.MatMul):
    """The product times `scale`."""

    scale: float = 1.0


@dataclass(frozen=True)
class Attention(ops.Op):
    """softmax(scale * q @ k) @ v, from q, k and v."""

    scale: float

    def output_shape(self, *inputs: Shape) -> Shape:
        q, _, v = inputs
        return (*q[:-1], v[-1])


def runnable(graph: Graph) -> Graph:
    """The graph as the planner takes it."""
    fusions = _layer_norm, _layer_norm_affine, _scaled_product, _attention
    shortcuts = _rejoin_slices, _widen_window, _chain_pools, as_one_shuffle
    return rewrite(optimise(without_traces(graph)), *fusions, *shortcuts)


def _layer_norm(rewriter: Rewriter, node: Node) -> Node:
    """(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon)"""
    if not _is(node, ops.Binary("div")):
        return node
    centred, deviation = node.inputs
    if not _is(centred, ops.Binary("sub")) or deviation.op != ops.Unary("sqrt"):
        return node
    (x, mean), (widened,) = centred.inputs, deviation.inputs
    if not isinstance(mean.op, ops.Reduce) or mean.op.kind != "mean" or mean.inputs != (x,):
        return node
    if not _is(widened, ops.Binary("add")):
        return node
    for variance, addend in itertools.permutations(widened.inputs):
        if variance.op == mean.op and (epsilon := _number(addend)) is not None:
            (squares,) = variance.inputs
            if _is(squares, ops.Binary("mul")) and squares.inputs == (centred, centred):
                return Node(LayerNorm(tuple(sorted(mean.op.axes)), epsilon), (x,), mean.layers + node.layers)
    return node


def _layer_norm_affine(rewriter: Rewriter, node: Node) -> Node:
    scaling = _is(node, ops.Binary("mul"))
    for norm, vector in itertools.permutations(node.inputs) if scaling or _is(node, ops.Binary("add")) else ():
        op = norm.op
        if not isinstance(op, LayerNorm) or op.has_shift or (scaling and op.has_gain) or not rewriter.used_once(norm):
            continue
        if vector.shape == tuple(length if axis in op.axes else 1 for axis, length in enumerate(norm.shape)):
            op = replace(op, has_gain=True) if scaling else replace(op, has_shift=True)
            return replace(norm, op=op, inputs=(*norm.inputs, vector))
    return node


def _scaled_product(rewriter: Rewriter, node: Node) -> Node:
    """Exporters put attention's scale on the queries, on the keys, on both, or on their product."""
    if isinstance(node.op, ops.MatMul):
        (a, a_scale), (b, b_scale) = map(_unscaled, node.inputs)
        return replace(node, op=MatMul(a_scale * b_scale), inputs=(a, b))
    product, scale = _unscaled(node) if isinstance(node.op, ops.Binary) else (node, 1)
    if product in node.inputs and isinstance(product.op, MatMul) and rewriter.used_once(product):
        return replace(product, op=MatMul(product.op.scale * scale))
    return node


def _unscaled(node: Node) -> tuple[Node, float]:
    """A node, and the number that it must be multiplied by to give this one."""
    if isinstance(node.op, ops.Transpose):
        x, scale = _unscaled(node.inputs[0])
        return (node, 1) if x is node.inputs[0] else (replace(node, inputs=(x,)), scale)
    if _is(node, ops.Binary("div")) and (divisor := _number(node.inputs[1])):
        return node.inputs[0], 1 / divisor
    for x, other in itertools.permutations(node.inputs) if _is(node, ops.Binary("mul")) else ():
        if factor := _number(other):
            return x, factor
    return node, 1


def _attention(rewriter: Rewriter, node: Node) -> Node:
    if not _is(node, MatMul()) or not _is(node.inputs[0], ops.Softmax(len(node.shape) - 1)):
        return node
    shares, v = node.inputs
    (scores,) = shares.inputs
    if not isinstance(scores.op, MatMul) or scores.activation or not all(map(rewriter.used_once, (shares, scores))):
        return node
    q, k = scores.inputs
    same_heads = q.shape[:-2] == k.shape[:-2] == v.shape[:-2] and len(node.shape) <= 4
    if not same_heads or max(q.shape[-1], v.shape[-1]) > LARGEST_HEAD:
        return node
    return Node(Attention(scores.op.scale), (q, k, v), scores.layers + shares.layers + node.layers)


def _rejoin_slices(rewriter: Rewriter, node: Node) -> Node:
    """Where a concatenation has all the slices of a value in a row, as YOLO's blocks do, it takes the value."""
    if not isinstance(node.op, ops.Concat):
        return node
    parts, axis = list[Node](), node.op.axis
    for whole, run in itertools.groupby(node.inputs, lambda x: x.inputs[0] if isinstance(x.op, ops.Slice) else x):
        slices = list(run)
        bounds = list(itertools.accumulate((x.shape[axis] for x in slices), initial=0))
        in_a_row = [ops.Slice.along(whole.shape, axis, *pair) for pair in itertools.pairwise(bounds)]
        parts += [whole] if bounds[-1] == whole.shape[axis] and [x.op for x in slices] == in_a_row else slices
    return replace(node, inputs=tuple(parts))


def _widen_window(rewriter: Rewriter, node: Node) -> Node:
    """YOLOX and early YOLOv5 stack each 2x2 of a picture as channels. A window twice as large needs no such copy."""
    op, stacked = node.op, node.inputs[0]
    if not isinstance(op, ops.Conv) or op.groups > 1 or op.dilations != (1, 1) or stacked.op != ops.Concat(1):
        return node
    x, _ = _sliced_from(stacked.inputs[0])
    images, channels, height, width = x.shape
    corners = itertools.product((0, 1), repeat=2)
    quarters = [(x, (range(images), range(channels), range(i, height, 2), range(j, width, 2))) for i, j in corners]
    parts = list(map(_sliced_from, stacked.inputs))
    if len(parts) != 4 or set(parts) != set(quarters) or height % 2 or width % 2:
        return node
    outputs, _, kernel_h, kernel_w = node.inputs[1].shape
    w = rewriter.reshape(node.inputs[1], (outputs, 4, channels, kernel_h, kernel_w))
    w = rewriter.take(w, list(map(parts.index, quarters)), 1)
    w = rewriter.transpose(rewriter.reshape(w, (outputs, 2, 2, channels, kernel_h, kernel_w)), (0, 3, 4, 1, 5, 2))
    w = rewriter.reshape(w, (outputs, channels, 2 * kernel_h, 2 * kernel_w))
    strides, pads = (2 * op.strides[0], 2 * op.strides[1]), tuple((2 * before, 2 * after) for before, after in op.pads)
    return replace(node, op=replace(op, strides=strides, pads=pads), inputs=(x, w, *node.inputs[2:]))


def _chain_pools(rewriter: Rewriter, node: Node) -> Node:
    """YOLOX joins the maxima of windows of 5, 9 and 13 pixels. Each is the maximum of 5 of the one before."""
    if not isinstance(node.op, ops.Concat):
        return node
    parts = list(node.inputs)
    for place, (before, part) in enumerate(itertools.pairwise(node.inputs), 1):
        if 0 < _reach(before) < _reach(part) and before.inputs == part.inputs and rewriter.used_once(part):
            parts[place] = replace(part, op=_maximum_within(_reach(part) - _reach(before)), inputs=(parts[place - 1],))
    return replace(node, inputs=tuple(parts))


def _maximum_within(reach: int) -> ops.Pool:
    return ops.Pool("max", (2 * reach + 1, 2 * reach + 1), pads=((reach, reach), (reach, reach)))


def _reach(node: Node) -> int:
    """How far around each pixel a pool takes the maximum, or 0 for any other node."""
    if not isinstance(node.op, ops.Pool) or node.activation:
        return 0
    reach = node.op.kernel[0] // 2
    return reach if replace(node.op, counted=ops.NO_PADS) == _maximum_within(reach) else 0


def _sliced_from(node: Node) -> tuple[Node, tuple[range, ...]]:
    """What a chain of slices starts from, and the ranges that it leaves."""
    if not isinstance(node.op, ops.Slice):
        return node, tuple(map(range, node.shape))
    x, ranges = _sliced_from(node.inputs[0])
    return x, tuple(old[new.start : new.stop : new.step] for old, new in zip(ranges, node.op.ranges, strict=True))


def _is(node: Node, op: ops.Op) -> bool:
    return node.op == op and not node.activation and node.dtype == ops.FLOAT


def _number(node: Node) -> float | None:
    """The value of a constant that holds one finite number."""
    while isinstance(node.op, ops.Reshape):
        node = node.inputs[0]
    if not isinstance(node.op, ops.Constant) or node.size != 1:
        return None
    value = float(compute(node).item())
    return value if math.isfinite(value) else None
