"""ONNX's operators that only move values about, as graph ops."""

from __future__ import annotations

import itertools
import math
from dataclasses import asdict

import numpy as np

from armbench.formats.onnx.export import TRACE_FORMAT, TRACE_PREFIX
from armbench.formats.onnx.importing.call import Call, Converter, Value
from armbench.graph import ops
from armbench.graph.building import LENGTH_LIMIT, PIECE_LIMIT, supported
from armbench.graph.graph import Node


def _identity(c: Call) -> Node:
    note = c.proto.doc_string
    if not isinstance(note, str) or not note.startswith(TRACE_PREFIX):
        return c.x
    settings = TRACE_FORMAT.decode(note.removeprefix(TRACE_PREFIX), "its settings")
    return c.op(ops.Trace(asdict(settings)), c.x)


def _dropout(c: Call) -> Node:
    c.ignore("ratio", "seed")
    supported(not any(c.setting("training_mode", 2, [])), "training mode")
    return c.op(ops.Dropout(), c.x)


def _shape(c: Call) -> np.ndarray:
    return np.array(c.shape(0)[c.attribute("start") : c.attribute("end")], np.int64)


def _reshape(c: Call) -> Node:
    literal_zero = c.attribute("allowzero", 0)
    shape = [c.x.shape[i] if n == 0 and not literal_zero else n for i, n in enumerate(c.setting("shape", 1, []))]
    return c.reshape(c.x, shape)


def _flatten(c: Call) -> Node:
    axis = c.attribute("axis", 1)
    rows = math.prod(c.x.shape[: axis if axis == len(c.x.shape) else c.axis(axis)])
    return c.reshape(c.x, (rows, c.x.size // rows))


def _squeeze(c: Call) -> Node:
    given = c.setting("axes", 1)
    supported(given or not c.has(1), "an empty list of axes")
    return c.squeeze(c.x, given)


def _unsqueeze(c: Call) -> Node:
    given, shape = c.setting("axes", 1, []), list(c.x.shape)
    for axis in sorted(c.axis(axis, len(c.x.shape) + len(given)) for axis in given):
        shape.insert(axis, 1)
    return c.reshape(c.x, shape)


def _concat(c: Call) -> Node:
    pieces = [c.input(i) for i in range(len(c.proto.input)) if math.prod(c.shape(i))]
    return c.join(pieces, c.axis(c.attribute("axis"), len(pieces[0].shape)))


def _split(c: Call) -> list[Value]:
    axis, count = c.axis(c.attribute("axis", 0)), c.choice("num_outputs", len(c.proto.output))
    length = c.x.shape[axis]
    even = -(-length // count)
    lengths = c.setting("split", 1, [even] * (count - 1) + [length - even * (count - 1)])
    ops.expect(sum(lengths) == length and len(lengths) == count, f"cannot split {length} into {lengths}")
    edges = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [_sliced(c, c.x, ops.Slice.along(c.x.shape, axis, start, stop).ranges) for start, stop in edges]


def _sliced(c: Call, x: Node, ranges: tuple[range, ...]) -> Value:
    shape = tuple(map(len, ranges))
    if not all(shape):
        return np.zeros(shape, x.dtype)
    return x if shape == x.shape else c.op(ops.Slice(ranges), x)


def _slice(c: Call) -> Value:
    starts, ends = c.setting("starts", 1, []), c.setting("ends", 2, [])
    axes, steps = c.setting("axes", 3, range(len(starts))), c.setting("steps", 4, [1] * len(starts))
    x, ranges = c.x, [range(length) for length in c.x.shape]
    for start, end, axis, step in zip(starts, ends, map(c.axis, axes), steps, strict=True):
        # Backwards, ONNX clamps a start before the first entry, and runtimes differ on an end of INT_MAX.
        supported(step > 0 or (start >= -x.shape[axis] and end < 2**31 - 1), "a backward slice from outside its tensor")
        picked = ranges[axis][start:end:step]
        if step < 0:
            x, picked = c.take(x, picked, axis), range(len(picked))
        ranges[axis] = range(picked[0], picked[-1] + 1, picked.step if len(picked) > 1 else 1) if picked else picked
    return _sliced(c, x, tuple(ranges))


def _pad(c: Call) -> Node:
    mode, x = c.choice("mode", "constant", "edge", "reflect", "wrap"), c.x
    amounts, (value,) = c.setting("pads", 1, []), c.setting("value", 2, [0.0])
    axes = c.setting("axes", 3, range(len(x.shape)))
    pads = [(0, 0)] * len(x.shape)
    for axis, before, after in zip(map(c.axis, axes), amounts[: len(axes)], amounts[len(axes) :], strict=True):
        length = x.shape[axis]
        if mode == "constant":
            x = c.take(x, range(max(-before, 0), length + min(after, 0)), axis)
            pads[axis] = max(before, 0), max(after, 0)
        elif before or after:
            small = 0 <= min(before, after) <= max(before, after) <= PIECE_LIMIT and length <= LENGTH_LIMIT
            supported(small, f"{mode} padding of {x.shape} by {amounts}")
            x = c.take(x, np.pad(np.arange(length), (before, after), mode), axis)
    supported(not math.isnan(value), "padding with NaN")
    return c.op(ops.Pad(tuple(pads), value), x) if any(map(any, pads)) else x


def _tile(c: Call) -> Node:
    counts = c.setting("repeats", 1, [])
    ops.expect(len(counts) == len(c.x.shape), f"{counts} repeats do not fit {c.x.shape}")
    return c.tile(c.x, counts)


def _depth_to_space(c: Call) -> Node:
    return c.depth_to_space(c.x, c.attribute("blocksize"), c.choice("mode", "DCR", "CRD") == "CRD")


def _space_to_depth(c: Call) -> Node:
    c.choice("mode", "DCR")
    return c.space_to_depth(c.x, c.attribute("blocksize"))


CONVERTERS: dict[str, Converter] = {
    "Concat": _concat,
    "DepthToSpace": _depth_to_space,
    "Dropout": _dropout,
    "Expand": lambda c: c.expand(c.x, c.setting("shape", 1, [])),
    "Flatten": _flatten,
    "Identity": _identity,
    "Pad": _pad,
    "Reshape": _reshape,
    "Shape": _shape,
    "Size": lambda c: np.array(math.prod(c.shape(0)), np.int64),
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": lambda c: c.transpose(c.x, c.attribute("perm", range(len(c.x.shape))[::-1])),
    "Unsqueeze": _unsqueeze,
}
