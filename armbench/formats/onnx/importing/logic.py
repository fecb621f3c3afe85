"""ONNX's comparisons, logic and casts, as graph ops."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from onnx import TensorProto

from armbench.formats.onnx.importing.call import DTYPES, Call, Converter
from armbench.graph.building import LENGTH_LIMIT, supported
from armbench.graph.graph import Node, constant


def _compare(kind: str, c: Call) -> Node:
    return c.compare(kind, *c.inputs)


def _mirrored(kind: str, c: Call) -> Node:
    return c.compare(kind, c.input(1), c.x)


def _is_inf(c: Call) -> Node:
    match c.attribute("detect_negative", 1), c.attribute("detect_positive", 1):
        case 0, 0:
            return c.compare("less", c.x, -math.inf)
        case 0, _:
            return c.compare("equal", c.x, math.inf)
        case _, 0:
            return c.compare("equal", c.x, -math.inf)
    return c.compare("equal", c.unary("abs", c.x), math.inf)


def _where(c: Call) -> Node:
    """An exporter's mask often turns out to choose the same side everywhere."""
    chosen = c.where(*c.inputs)
    if not c.is_computed(0) and len(sides := np.unique(c.array(0))) == 1:
        side = c.input(1 if sides[0] else 2)
        if side.shape == chosen.shape and side in c.computed:
            return side
    return chosen


def _trilu(c: Call) -> Node:
    (offset,), (rows, columns) = c.setting("k", 1, [0]), c.x.shape[-2:]
    supported(rows * columns <= 16 * LENGTH_LIMIT, f"a triangle of {rows} by {columns}")
    diagonals = np.arange(columns) - np.arange(rows)[:, None]
    kept = diagonals >= offset if c.attribute("upper", 1) else diagonals <= offset
    return c.where(constant(kept, "bool"), c.x, 0)


def _cast(c: Call) -> Node:
    c.ignore("saturate", "round_mode")  # both are for 8-bit floats
    to = c.attribute("to")
    supported(to in DTYPES, f"a cast to {TensorProto.DataType.Name(to).lower()}")
    return c.cast(c.x, DTYPES[to])


def _cast_like(c: Call) -> Node:
    c.ignore("saturate", "round_mode")
    dtype = np.dtype(c.value(1).dtype).name
    supported(dtype in DTYPES.values(), f"a cast to {dtype}")
    return c.cast(c.x, dtype)


CONVERTERS: dict[str, Converter] = {
    "And": partial(_compare, "and"),
    "Cast": _cast,
    "CastLike": _cast_like,
    "Equal": partial(_compare, "equal"),
    "Greater": partial(_mirrored, "less"),
    "GreaterOrEqual": partial(_mirrored, "less_equal"),
    "IsInf": _is_inf,
    "IsNaN": lambda c: c.compare("not_equal", c.x, c.x),
    "Less": partial(_compare, "less"),
    "LessOrEqual": partial(_compare, "less_equal"),
    "Not": lambda c: c.logical_not(c.x),
    "Or": partial(_compare, "or"),
    "Trilu": _trilu,
    "Where": _where,
    "Xor": partial(_compare, "not_equal"),
}
