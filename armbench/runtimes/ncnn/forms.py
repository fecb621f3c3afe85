"""Rewrites a graph into forms that pnnx converts. It knows PyTorch's habits, and ncnn's tensors have four axes."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.rewrite import Rewriter, optimise, rewrite, without_traces
from armbench.support.errors import UnsupportedError

MOST_AXES = 4
LOWEST = -3e38


def in_pnnx_forms(graph: Graph) -> Graph:
    graph = optimise(without_traces(graph))
    return optimise(rewrite(graph, _avoid_mistakes, _pad_apart, _stride_by_pooling, _slice_first, _fewer_axes))


def _avoid_mistakes(r: Rewriter, node: Node) -> Node:
    """pnnx drops a sum's axes, has no uneven crop, and takes one grid for another."""
    x = node.inputs[0]
    match node.op:
        case ops.Reduce("sum", axes) if node.dtype == ops.FLOAT:
            return r.scaled(r.make(ops.Reduce("mean", axes), x), x.size // node.size)
        case ops.Deconv(crops=((top, bottom), (left, right))) as deconv if (top, left) != (bottom, right):
            whole = r.make(replace(deconv, crops=ops.NO_PADS), *node.inputs)
            n, channels, height, width = node.shape
            kept = range(n), range(channels), range(top, top + height), range(left, left + width)
            return r.make(ops.Slice(kept), whole)
        case ops.Resize(mode="linear", grid="asymmetric"):
            raise UnsupportedError(f"ncnn has no linear resizing on the asymmetric grid, which '{node.name}' needs")
    return node


def _pad_apart(r: Rewriter, node: Node) -> Node:
    """PyTorch pools with the same padding on both sides, of at most half a window."""
    pool, x = node.op, node.inputs[0]
    if not isinstance(pool, ops.Pool):
        return node
    if all(before == after <= size // 2 for (before, after), size in zip(pool.pads, pool.kernel, strict=True)):
        return node
    padded = r.make(ops.Pad(ops.NO_PADS + pool.pads, LOWEST if pool.kind == "max" else 0), x)
    pooled = r.make(replace(pool, pads=ops.NO_PADS, counted=ops.NO_PADS), padded)
    correction = math.prod(pool.kernel) / pool.divisors(x.shape)
    return pooled if pool.kind == "max" or (correction == 1).all() else r.binary("mul", pooled, constant(correction))


def _stride_by_pooling(r: Rewriter, node: Node) -> Node:
    """ncnn's slices have no step, but a window of one value has a stride."""
    if not isinstance(node.op, ops.Slice) or all(one.step == 1 for one in node.op.ranges):
        return node
    x = r.make(ops.Slice(tuple(range(one[0], one[-1] + 1) for one in node.op.ranges)), node.inputs[0])
    steps = [one.step if len(one) > 1 else 1 for one in node.op.ranges]
    if len(steps) == 4 and steps[:2] == [1, 1]:
        return r.make(ops.Pool("max", (1, 1), (steps[2], steps[3])), x)
    for axis, step in enumerate(steps):
        if step > 1:
            before, after = x.shape[:axis], x.shape[axis + 1 :]
            planes = r.reshape(x, (1, math.prod(before), x.shape[axis], math.prod(after)))
            x = r.reshape(r.make(ops.Pool("max", (1, 1), (step, 1)), planes), (*before, node.shape[axis], *after))
    return x


def _slice_first(r: Rewriter, node: Node) -> Node:
    """Attention transposes its queries, keys and values together, and then parts them. Each alone has an axis less."""
    x = node.inputs[0]
    if not (isinstance(node.op, ops.Slice) and isinstance(x.op, ops.Transpose) and len(x.shape) > MOST_AXES):
        return node
    ranges = tuple(node.op.ranges[x.op.axes.index(axis)] for axis in range(len(x.shape)))
    return r.make(x.op, r.make(ops.Slice(ranges), x.inputs[0]))


def _fewer_axes(r: Rewriter, node: Node) -> Node:
    """Axes that stay side by side, and whole, are moved as one."""
    x = node.inputs[0]
    if len(x.shape) <= MOST_AXES:
        return node
    match node.op:
        case ops.Transpose(axes):
            moved = _transposed(r, x, axes)
        case ops.Slice(ranges):
            moved = _sliced(r, x, ranges)
        case _:
            return node
    return r.reshape(moved, node.shape)


def _transposed(r: Rewriter, x: Node, axes: ops.Shape) -> Node:
    long = [axis for axis, length in enumerate(x.shape) if length > 1]
    runs: list[list[int]] = []
    for axis in filter(long.__contains__, axes):
        if runs and long.index(axis) == long.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    stored = sorted(runs)
    merged = r.reshape(x, [math.prod(x.shape[axis] for axis in run) for run in stored])
    return r.transpose(merged, [stored.index(run) for run in runs])


def _sliced(r: Rewriter, x: Node, ranges: tuple[range, ...]) -> Node:
    axes: list[tuple[int, range]] = []
    for is_whole, run in itertools.groupby(zip(x.shape, ranges, strict=True), lambda axis: axis[0] == len(axis[1])):
        if is_whole:
            length = math.prod(length for length, _ in run)
            axes.append((length, range(length)))
        else:
            axes.extend(run)
    lengths, kept = zip(*axes, strict=True)
    return r.make(ops.Slice(kept), r.reshape(x, lengths))
