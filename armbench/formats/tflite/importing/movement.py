"""TFLite's operators that only move values about, or make them from shapes, as graph ops."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armbench.formats.tflite.file import schema
from armbench.formats.tflite.importing.call import Call, Converter, before_transposes
from armbench.formats.tflite.importing.source import listed
from armbench.graph import ops
from armbench.graph.building import LENGTH_LIMIT, from_start, supported
from armbench.graph.graph import Node, constant

FEW_SLICES = 16  # every runtime has slices, but more than this are slower than one Gather


def _reshape(c: Call) -> Node:
    """Old files give the shape as an option, where [0] means a scalar."""
    if c.has(1) and (c.is_empty(1) or len(c.input(1).shape) == 1):
        shape = c.setting(1)
    else:
        shape = listed(getattr(c.operator.builtinOptions, "newShape", None))
        shape = [] if shape == [0] else shape
    return c.reshape(c.x, shape)


def _transpose(c: Call) -> Node:
    axes = tuple(from_start(axis, len(c.x.shape)) for axis in c.setting(1))
    return c.transpose(*before_transposes(c.x, axes))


def _concatenation(c: Call) -> Node:
    pieces = [c.input(index) for index in range(len(c.operator.inputs)) if not c.is_empty(index)]
    order = c.order(*pieces)
    return order.back(c.join([order.into(x) for x in pieces], order.axis(c.option("axis"))))


def _pack(c: Call) -> Node:
    axis = from_start(c.option("axis"), len(c.x.shape) + 1)
    return c.join([c.with_axis(x, axis) for x in c.inputs], axis)


def _pieces(c: Call, x: Node, axis: int, lengths: Sequence[int]) -> list[Node]:
    order, whole = c.order(x), x.shape[from_start(axis, len(x.shape))]
    ops.expect(sum(lengths) == whole, f"cannot split {whole} into {list(lengths)}")
    edges = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [order.back(c.take(order.into(x), range(start, stop), order.axis(axis))) for start, stop in edges]


def _split(c: Call) -> list[Node]:
    x, (axis,), count = c.input(1), c.setting(0), len(c.outputs)
    return _pieces(c, x, axis, [x.shape[axis] // count] * count)


def _split_v(c: Call) -> list[Node]:
    lengths, (axis,) = c.setting(1), c.setting(2)
    rest = c.x.shape[axis] - sum(n for n in lengths if n != -1)
    return _pieces(c, c.x, axis, [rest if n == -1 else n for n in lengths])


def _unpack(c: Call) -> list[Node]:
    axis = c.option("axis")
    return [c.without_axes(y, [axis]) for y in _pieces(c, c.x, axis, [1] * len(c.outputs))]


def _mirrored(c: Call, x: Node, indices: np.ndarray, axis: int) -> Node:
    """The entries at indices that run backward, in whole or in part."""
    if np.count_nonzero(np.diff(indices) != 1) < FEW_SLICES:
        return c.take(x, indices, axis)
    return c.op(ops.Gather(axis), x, constant(indices, "int32"))


def _picked(c: Call, x: Node, ranges: Sequence[range]) -> Node:
    """One range for each of the file's axes. A backward one is taken forward, and then turned round."""
    order = c.order(x)
    x, ranges = order.into(x), order.arranged(ranges)
    ops.expect(all(ranges), "gives an empty tensor")
    forward = [r if r.step > 0 else r[::-1] for r in ranges]
    forward = [range(r[0], r[-1] + 1, r.step if len(r) > 1 else 1) for r in forward]
    if forward != [range(length) for length in x.shape]:
        x = c.op(ops.Slice(tuple(forward)), x)
    for axis, picked in enumerate(ranges):
        if picked.step < 0:
            supported(len(picked) <= LENGTH_LIMIT, f"reversing {len(picked)} entries")
            x = _mirrored(c, x, np.arange(len(picked))[::-1], axis)
    return order.back(x)


def _slice(c: Call) -> Node:
    axes = zip(c.setting(1), c.setting(2), c.x.shape, strict=True)
    return _picked(c, c.x, [range(start, length if size == -1 else start + size) for start, size, length in axes])


def _strided_slice(c: Call) -> Node:
    """The masks spell out a NumPy index, with a bit for each of its entries."""
    index = [_index_entry(c, bit, *bounds) for bit, bounds in enumerate(zip(*map(c.setting, (1, 2, 3)), strict=True))]
    index += [] if ... in index else [...]
    at, rest = index.index(...), len(c.x.shape) - sum(isinstance(entry, int | slice) for entry in index)
    index[at : at + 1] = [slice(None)] * rest
    lengths, ranges, shape = iter(c.x.shape), [], []
    for entry in index:
        if entry is None:
            shape.append(1)
            continue
        picked = range(next(lengths, 0))[entry]
        ranges.append(picked if isinstance(picked, range) else range(picked, picked + 1))
        shape += [len(picked)] if isinstance(picked, range) else []
    return c.reshape(_picked(c, c.x, ranges), shape)


def _index_entry(c: Call, bit: int, start: int, stop: int, step: int) -> Any:
    def masked(name: str) -> bool:
        return bool(c.option(f"{name}Mask") >> bit & 1)

    if masked("ellipsis"):
        return ...
    if masked("newAxis"):
        return None
    if masked("shrinkAxis"):
        return 0 if masked("begin") else start
    supported(not c.option("offset") or (min(start, stop) >= 0 < step), "an offset that counts backwards")
    stop += start if c.option("offset") and not masked("begin") else 0
    return slice(None if masked("begin") else start, None if masked("end") else stop, step)


def _reverse(c: Call) -> Node:
    axes = {from_start(axis, len(c.x.shape)) for axis in c.setting(1)}
    return _picked(c, c.x, [range(n)[:: -1 if axis in axes else 1] for axis, n in enumerate(c.x.shape)])


def _amounts(c: Call) -> list[ops.Pair]:
    flat = c.setting(1)
    return list(zip(flat[::2], flat[1::2], strict=True))


def _pad(c: Call) -> Node:
    order, (value,) = c.order(c.x), c.values(2) if c.has(2) else [0.0]
    # TensorFlow pads with minus infinity before a max pool. The least float does the same, and survives arithmetic.
    value = float(np.nan_to_num(np.float32(value))) if math.isinf(value) else value
    pads = tuple(order.arranged(_amounts(c)))
    return order.back(c.op(ops.Pad(pads, value), order.into(c.x))) if any(map(any, pads)) else c.x


def _mirror_pad(c: Call) -> Node:
    order, reflect = c.order(c.x), c.option("mode") == schema.MirrorPadMode.REFLECT
    x = order.into(c.x)
    for axis, pad in enumerate(order.arranged(_amounts(c))):
        if any(pad):
            fits = 0 <= min(pad) <= max(pad) <= x.shape[axis] - reflect
            supported(fits and x.shape[axis] <= LENGTH_LIMIT, f"mirroring {pad} of {x.shape[axis]} entries")
            x = _mirrored(c, x, np.pad(np.arange(x.shape[axis]), pad, "reflect" if reflect else "symmetric"), axis)
    return order.back(x)


def _indices(c: Call, index: int) -> Node:
    indices = c.input(index)
    ops.expect(ops.is_integer(indices.dtype), f"needs integers as indices, not {indices.dtype}")
    return indices if indices.dtype == ops.INDEX else c.cast(indices, "int32")


def _gather(c: Call) -> Node:
    x, indices = c.x, _indices(c, 1)
    axis, batch_axes = from_start(c.option("axis"), len(x.shape)), c.option("batchDims")
    batch_axes += len(indices.shape) if batch_axes < 0 else 0
    shape = (*x.shape[:axis], *indices.shape[batch_axes:], *x.shape[axis + 1 :])
    batch = math.prod(x.shape[:batch_axes])
    if batch > 1:
        # Each sample's table follows the last one's, and its indices move along with it.
        supported(batch_axes == axis and batch <= LENGTH_LIMIT, "axes between the batch and the one to gather along")
        starts = constant(np.arange(batch)[:, None] * x.shape[axis], indices.dtype)
        indices = c.binary("add", c.reshape(indices, (batch, indices.size // batch)), starts)
        return c.reshape(
            c.op(ops.Gather(0), c.reshape(x, (batch * x.shape[axis], *x.shape[axis + 1 :])), indices), shape
        )
    if len(indices.shape) > 1:
        return c.reshape(c.op(ops.Gather(axis), x, indices), shape)
    order = c.order(x)
    if indices not in c.computed and indices.size <= FEW_SLICES:
        y = c.take(order.into(x), c.setting(1), order.axis(axis))
    else:
        y = c.op(ops.Gather(order.axis(axis)), order.into(x), c.reshape(indices, (indices.size,)))
    return c.reshape(order.back(y), shape)


def _gather_nd(c: Call) -> Node:
    """The axes that an index runs over become one."""
    x, indices = c.x, _indices(c, 1)
    *places, depth = indices.shape
    ops.expect(depth <= len(x.shape), f"indices of {depth} numbers do not fit {x.shape}")
    strides = constant([math.prod(x.shape[axis + 1 : depth]) for axis in range(depth)], indices.dtype)
    flat = c.op(ops.Reduce("sum", (len(places),)), c.binary("mul", indices, strides))
    table = c.reshape(x, (math.prod(x.shape[:depth]), *x.shape[depth:]))
    return c.op(ops.Gather(0), table, c.reshape(flat, places))


def _tile(c: Call) -> Node:
    order = c.order(c.x)
    return order.back(c.tile(order.into(c.x), order.arranged(c.setting(1))))


def _one_hot(c: Call) -> Node:
    (depth,), rank = c.setting(1), len(c.x.shape) + 1
    supported(depth <= LENGTH_LIMIT, f"a depth of {depth}")
    axis = from_start(c.option("axis"), rank)
    classes = constant(np.arange(depth).reshape([-1 if i == axis else 1 for i in range(rank)]), c.x.dtype)
    return c.where(c.compare("equal", c.with_axis(c.x, axis), classes), c.input(2), c.input(3))


def _range(c: Call) -> Node:
    (start,), (limit,), (step,) = map(c.values, range(3))
    count = math.ceil((limit - start) / step)
    supported(count <= LENGTH_LIMIT, f"a range of {count} values")
    return constant(start + step * np.arange(count), c.dtype)


CONVERTERS: dict[str, Converter] = {
    "BROADCAST_ARGS": lambda c: constant(np.broadcast_shapes(c.setting(0), c.setting(1)), c.dtype),
    "BROADCAST_TO": lambda c: c.expand(c.x, c.setting(1)),
    "CONCATENATION": _concatenation,
    "EMBEDDING_LOOKUP": lambda c: c.op(ops.Gather(0), c.input(1), _indices(c, 0)),
    "EXPAND_DIMS": lambda c: c.with_axis(c.x, *c.setting(1)),
    "FILL": lambda c: c.expand(c.input(1), c.setting(0)),
    "GATHER": _gather,
    "GATHER_ND": _gather_nd,
    "MIRROR_PAD": _mirror_pad,
    "ONE_HOT": _one_hot,
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "RANGE": _range,
    "RANK": lambda c: constant(len(c.x.shape), c.dtype),
    "RESHAPE": _reshape,
    "REVERSE_V2": _reverse,
    "SHAPE": lambda c: constant(c.x.shape, c.dtype),
    "SLICE": _slice,
    "SPLIT": _split,
    "SPLIT_V": _split_v,
    "SQUEEZE": lambda c: c.squeeze(c.x, listed(getattr(c.operator.builtinOptions, "squeezeDims", None))),
    "STRIDED_SLICE": _strided_slice,
    "TILE": _tile,
    "TRANSPOSE": _transpose,
    "UNPACK": _unpack,
    "ZEROS_LIKE": lambda c: c.expand(constant(0, c.dtype), c.x.shape),
}
