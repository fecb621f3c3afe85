"""ONNX's operators that pick entries by index, or give indices, as graph ops."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from armbench.formats.onnx.importing.call import Call, Converter
from armbench.graph import ops
from armbench.graph.building import LENGTH_LIMIT, supported
from armbench.graph.graph import Node, constant


def _gather(c: Call) -> Node:
    axis, shape = c.axis(c.attribute("axis", 0)), c.x.shape
    if c.is_computed(1):
        return c.op(ops.Gather(axis), *c.inputs)
    indices = [index + shape[axis] * (index < 0) for index in c.setting("indices", 1, [])]
    return c.reshape(c.take(c.x, indices, axis), (*shape[:axis], *c.shape(1), *shape[axis + 1 :]))


def _gather_elements(c: Call) -> Node:
    axis, (x, indices) = c.axis(c.attribute("axis", 0)), c.inputs
    for other, length in enumerate(indices.shape):
        x = x if other == axis else c.take(x, range(length), other)
    return c.op(ops.GatherElements(axis), x, indices)


def _gather_nd(c: Call) -> Node:
    """The batch's axes and the indexed ones become one, along which a single index counts."""
    (x, indices), batch = c.inputs, c.attribute("batch_dims", 0)
    end = batch + indices.shape[-1]
    fits = batch >= 0 and end <= len(x.shape) and x.shape[:batch] == indices.shape[:-1][:batch]
    ops.expect(fits, f"indices {indices.shape} do not fit {x.shape}")
    samples, lengths = math.prod(x.shape[:batch]), x.shape[batch:end]
    supported(samples <= LENGTH_LIMIT, f"a batch of {samples}")
    strides = [math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
    forward = c.binary("mod", indices, constant(lengths, indices.dtype))
    by_sample = (samples, math.prod(indices.shape[batch:-1]), len(lengths))
    steps = c.reshape(c.binary("mul", forward, constant(strides, indices.dtype)), by_sample)
    starts = constant(np.arange(samples).reshape(-1, 1, 1) * math.prod(lengths), indices.dtype)
    places = c.reshape(c.binary("add", c.op(ops.Reduce("sum", (2,)), steps), starts), indices.shape[:-1])
    return c.op(ops.Gather(0), c.reshape(x, (math.prod(x.shape[:end]), *x.shape[end:])), places)


def _scatter_nd(c: Call) -> Node:
    """How exporters write `x[places] = updates`. With fixed places, each entry is taken from one or the other."""
    c.choice("reduction", "none")
    x, places, updates = c.x, c.array(1), c.input(2)
    lengths, rest = x.shape[: places.shape[-1]], x.shape[places.shape[-1] :]
    count, changed = math.prod(lengths), math.prod(places.shape[:-1])
    supported(count <= LENGTH_LIMIT, f"scattering into {x.shape}")
    sources = np.arange(count).reshape(lengths)
    sources[tuple(places.reshape(changed, -1).T)] = count + np.arange(changed)
    both = c.join([c.reshape(x, (count, *rest)), c.reshape(updates, (changed, *rest))], 0)
    return c.reshape(c.take(both, sources.ravel(), 0), x.shape)


def _best(c: Call, x: Node, count: int, axis: int, largest: bool) -> Node:
    # Taking x from the sum of its type's limits reverses the order, and never overflows.
    mirror = 0 if x.dtype == ops.FLOAT else sum(map(int, (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)))
    return c.op(ops.TopK(count, axis), x if largest else c.binary("sub", mirror, x))


def _top_k(c: Call) -> list[Node]:
    c.ignore("sorted")
    (count,), axis = c.setting("k", 1, []), c.axis(c.attribute("axis", -1))
    indices = _best(c, c.x, count, axis, c.attribute("largest", 1))
    return [c.op(ops.GatherElements(axis), c.x, indices), indices]


def _arg(largest: bool, c: Call) -> Node:
    axis = c.axis(c.attribute("axis", 0))
    if c.attribute("select_last_index", 0):
        last = c.x.shape[axis] - 1
        index = c.binary("sub", last, _best(c, c.take(c.x, range(last, -1, -1), axis), 1, axis, largest))
    else:
        index = _best(c, c.x, 1, axis, largest)
    return index if c.attribute("keepdims", 1) else c.without_axes(index, [axis])


def _positions(length: int, axis: int, rank: int) -> Node:
    supported(length <= LENGTH_LIMIT, f"an axis of {length}")
    return constant(np.arange(length).reshape(-1, *[1] * (rank - 1 - axis)), ops.INDEX)


def _hardmax(c: Call) -> Node:
    axis = c.axis(c.attribute("axis", -1 if c.opset >= 13 else 1))
    x = c.x if c.opset >= 13 else c.reshape(c.x, (*c.x.shape[:axis], math.prod(c.x.shape[axis:])))
    best = c.compare("equal", c.op(ops.TopK(1, axis), x), _positions(x.shape[axis], axis, len(x.shape)))
    return c.reshape(c.cast(best, x.dtype), c.x.shape)


def _one_hot(c: Call) -> Node:
    rank, (depth,) = len(c.x.shape) + 1, map(int, c.setting("depth", 1, []))
    axis = c.axis(c.attribute("axis", -1), rank)
    index = c.with_axis(c.cast(c.x, ops.INDEX), axis)
    if c.opset >= 11:
        index = c.where(c.compare("less", index, 0), c.binary("add", index, depth), index)
    off, on = (c.take(c.input(2), [side], 0) for side in (0, 1))
    return c.where(c.compare("equal", index, _positions(depth, axis, rank)), on, off)


CONVERTERS: dict[str, Converter] = {
    "ArgMax": partial(_arg, True),
    "ArgMin": partial(_arg, False),
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Hardmax": _hardmax,
    "OneHot": _one_hot,
    "ScatterND": _scatter_nd,
    "TopK": _top_k,
}
