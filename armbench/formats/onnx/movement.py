"""ONNX's operators that only move values about, as graph ops."""

from __future__ import annotations

import itertools
import json
import math
from dataclasses import asdict

import msgspec
import numpy as np
from onnx import TensorProto

from armbench.formats.onnx.call import LENGTH_LIMIT, PIECE_LIMIT, Call, Converter, supported
from armbench.formats.onnx.export import TRACE_PREFIX
from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.trace_log import TraceSettings


def _identity(c: Call) -> Node:
    note = c.proto.doc_string
    if not isinstance(note, str) or not note.startswith(TRACE_PREFIX):
        return c.x
    saved = json.loads(note.removeprefix(TRACE_PREFIX))
    supported(saved["version"] == 1, f"version {saved['version']} of a trace's settings")
    return c.op(ops.Trace(asdict(msgspec.convert(saved, TraceSettings))), c.x)


def _dropout(c: Call) -> Node:
    c.ignore("ratio", "seed")
    supported(not any(c.setting("training_mode", 2, [])), "training mode")
    return c.op(ops.Dropout(), c.x)


def _cast(c: Call) -> Node:
    c.ignore("saturate", "round_mode")  # both are for 8-bit floats
    to = c.attribute("to")
    supported(to == TensorProto.FLOAT, f"a cast to {TensorProto.DataType.Name(to).lower()}")
    return c.x


def _cast_like(c: Call) -> Node:
    c.ignore("saturate", "round_mode")
    c.input(1)  # refuses anything but float32
    return c.x


def _shape(c: Call) -> np.ndarray:
    return np.array(c.shape(0)[c.attribute("start") : c.attribute("end")], np.int64)


def _reshape(c: Call) -> Node:
    literal_zero = c.attribute("allowzero", 0)
    shape = [c.x.shape[i] if n == 0 and not literal_zero else n for i, n in enumerate(c.setting("shape", 1, []))]
    if shape.count(-1) == 1:
        shape[shape.index(-1)] = c.x.size // max(-math.prod(shape), 1)
    return c.reshape(c.x, shape)


def _flatten(c: Call) -> Node:
    axis = c.attribute("axis", 1)
    rows = math.prod(c.x.shape[: axis if axis == len(c.x.shape) else c.axis(axis)])
    return c.reshape(c.x, (rows, c.x.size // rows))


def _squeeze(c: Call) -> Node:
    given = c.setting("axes", 1)
    supported(given or not c.has(1), "an empty list of axes")
    axes = set(map(c.axis, given)) if given else {axis for axis, n in enumerate(c.x.shape) if n == 1}
    return c.reshape(c.x, [n for axis, n in enumerate(c.x.shape) if axis not in axes])


def _unsqueeze(c: Call) -> Node:
    given, shape = c.setting("axes", 1, []), list(c.x.shape)
    for axis in sorted(c.axis(axis, len(c.x.shape) + len(given)) for axis in given):
        shape.insert(axis, 1)
    return c.reshape(c.x, shape)


def _concat(c: Call) -> Node:
    pieces = [c.input(i) for i in range(len(c.proto.input)) if math.prod(c.shape(i))]
    return c.join(pieces, c.axis(c.attribute("axis"), len(pieces[0].shape)))


def _split(c: Call) -> list[Node]:
    axis, count = c.axis(c.attribute("axis", 0)), c.choice("num_outputs", len(c.proto.output))
    length = c.x.shape[axis]
    even = -(-length // count)
    lengths = c.setting("split", 1, [even] * (count - 1) + [length - even * (count - 1)])
    ops.expect(sum(lengths) == length and len(lengths) == count, f"cannot split {length} into {lengths}")
    edges = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [c.op(ops.Slice.along(c.x.shape, axis, start, stop), c.x) for start, stop in edges]


def _slice(c: Call) -> Node:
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
    return x if tuple(map(len, ranges)) == x.shape else c.op(ops.Slice(tuple(ranges)), x)


def _gather(c: Call) -> Node:
    axis, shape = c.axis(c.attribute("axis", 0)), c.x.shape
    indices = [index + shape[axis] * (index < 0) for index in c.setting("indices", 1, [])]
    return c.reshape(c.take(c.x, indices, axis), (*shape[:axis], *c.shape(1), *shape[axis + 1 :]))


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
    supported(math.isfinite(value), f"padding with {value}")
    return c.op(ops.Pad(tuple(pads), value), x) if any(map(any, pads)) else x


def _repeated(c: Call, x: Node, counts: list[int]) -> Node:
    for axis, count in enumerate(counts):
        supported(1 <= count <= PIECE_LIMIT, f"repeating {count} times")
        x = c.join([x] * count, axis)
    return x


def _tile(c: Call) -> Node:
    counts = c.setting("repeats", 1, [])
    ops.expect(len(counts) == len(c.x.shape), f"{counts} repeats do not fit {c.x.shape}")
    return _repeated(c, c.x, counts)


def _expand(c: Call) -> Node:
    shape = np.broadcast_shapes(c.x.shape, c.setting("shape", 1, []))
    x = c.reshape(c.x, (1,) * (len(shape) - len(c.x.shape)) + c.x.shape)
    return _repeated(c, x, [new // old for new, old in zip(shape, x.shape, strict=True)])


def _depth_to_space(c: Call) -> Node:
    (n, depth, height, width), block = c.x.shape, c.attribute("blocksize")
    depth //= block * block
    if c.choice("mode", "DCR", "CRD") == "DCR":
        blocks = c.transpose(c.reshape(c.x, (n, block, block, depth, height, width)), (0, 3, 4, 1, 5, 2))
    else:
        blocks = c.transpose(c.reshape(c.x, (n, depth, block, block, height, width)), (0, 1, 4, 2, 5, 3))
    return c.reshape(blocks, (n, depth, height * block, width * block))


def _space_to_depth(c: Call) -> Node:
    (n, depth, height, width), block = c.x.shape, c.attribute("blocksize")
    c.choice("mode", "DCR")
    blocks = c.reshape(c.x, (n, depth, height // block, block, width // block, block))
    return c.reshape(c.transpose(blocks, (0, 3, 5, 1, 2, 4)), (n, depth * block**2, height // block, width // block))


CONVERTERS: dict[str, Converter] = {
    "Cast": _cast,
    "CastLike": _cast_like,
    "Concat": _concat,
    "DepthToSpace": _depth_to_space,
    "Dropout": _dropout,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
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
