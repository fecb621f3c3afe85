"""TFLite's arithmetic, activations, comparisons and reductions, as graph ops."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from armbench.formats.tflite.importing.call import Call, Converter, is_feature_map
from armbench.formats.tflite.importing.source import dtype_of, is_quantised
from armbench.graph import ops
from armbench.graph.building import supported
from armbench.graph.graph import Node

CLIPS = {
    "RELU": ops.RELU,
    "RELU6": ops.RELU6,
    "RELU_N1_TO_1": ops.Unary("clip", -1.0, 1.0),
    "RELU_0_TO_1": ops.Unary("clip", 0.0, 1.0),
}
_L2_FLOOR = 1e-6  # LiteRT's least divisor


def _pointwise(function: Callable[..., Node]) -> Converter:
    """`function` takes the call, and then its inputs in whichever order of axes suits them."""
    return lambda c: c.pointwise(partial(function, c), *c.inputs)


def _op(op: ops.Op) -> Converter:
    return _pointwise(lambda c, x: c.op(op, x))


def _unary(kind: Any) -> Converter:
    return _op(ops.Unary(kind))


def _binary(kind: str) -> Converter:
    return _pointwise(lambda c, a, b: c.binary(kind, a, b))


def _compare(kind: str, swapped: bool = False) -> Converter:
    return _pointwise(lambda c, a, b: c.compare(kind, b, a) if swapped else c.compare(kind, a, b))


def _square(c: Call, x: Node) -> Node:
    return c.binary("mul", x, x)


def _floor_div(c: Call, a: Node, b: Node) -> Node:
    if a.dtype == ops.FLOAT:
        return c.unary("floor", c.binary("div", a, b))
    return c.binary("div", c.binary("sub", a, c.binary("mod", a, b)), b)


def _select(c: Call) -> Node:
    """Unlike in SELECT_V2, a vector of conditions runs along the first axis."""
    condition, a, b = c.inputs
    if len(condition.shape) == 1 < len(a.shape):
        condition = c.reshape(condition, (*condition.shape, *[1] * (len(a.shape) - 1)))
    return c.pointwise(c.where, condition, a, b)


def _cast(c: Call, x: Node) -> Node:
    supported(
        not is_quantised(c.declared(0)) and not is_quantised(c.outputs[0]), "casting the steps of a quantised tensor"
    )
    return c.cast(x, dtype_of(c.outputs[0]))


def _along_last_axis(function: Callable[[Call, Node, int], Node]) -> Converter:
    def convert(c: Call) -> Node:
        order = c.order(c.x)
        return order.back(function(c, order.into(c.x), order.axis(-1)))

    return convert


def _softmax(c: Call, x: Node, axis: int) -> Node:
    return c.op(ops.Softmax(axis), c.scaled(x, c.option("beta")))


def _l2_normalization(c: Call, x: Node, axis: int) -> Node:
    length = c.unary("sqrt", c.op(ops.Reduce("sum", (axis,)), _square(c, x)))
    return c.binary("div", x, c.binary("max", length, _L2_FLOOR))


def _reduce(kind: Any, c: Call) -> Node:
    order, axes = c.order(c.x), c.setting(1)
    if not axes or not c.x.shape:
        return c.x
    x, arranged = order.into(c.x), tuple(sorted(set(map(order.axis, axes))))
    if (kind, arranged) == ("mean", (2, 3)) and is_feature_map(c.x) and not is_quantised(c.outputs[0]):
        # Runtimes keep a pool in their own layout. A quantised one could not change its scale, as MEAN does.
        y = c.op(ops.Pool("mean", (x.shape[2], x.shape[3])), x)
    else:
        y = c.reduce(kind, x, arranged)
    return order.back(y) if c.option("keepDims") else c.without_axes(order.back(y), axes)


def _arg(sign: int, c: Call) -> Node:
    order, (axis,) = c.order(c.x), c.setting(1)
    x = order.into(c.x)
    x = c.cast(x, ops.FLOAT) if np.dtype(x.dtype).itemsize < 4 else x  # bytes cannot be negated
    index = c.op(ops.TopK(1, order.axis(axis)), c.scaled(x, sign))
    return c.cast(c.without_axes(order.back(index), [axis]), c.dtype)


def _top_k(c: Call) -> list[Node]:
    axis, (count,) = len(c.x.shape) - 1, c.setting(1)
    indices = c.op(ops.TopK(count, axis), c.x)
    return [c.op(ops.GatherElements(axis), c.x, indices), c.cast(indices, dtype_of(c.outputs[1]))]


def _cumsum(c: Call) -> Node:
    order, (axis,) = c.order(c.x), c.setting(1)
    return order.back(c.running_sum(order.into(c.x), order.axis(axis), c.option("exclusive"), c.option("reverse")))


def _fully_connected(c: Call) -> Node:
    """The input is cut into rows of the weights' width, whatever its shape."""
    supported(c.option("weightsFormat") == 0, "a shuffled matrix")
    x, weights = c.x, c.input(1)
    units, width = weights.shape
    rows, bias = c.reshape(x, (x.size // width, width)), [c.input(2)] if c.has(2) else []
    if c.computed.isdisjoint([weights, *bias]):
        y = c.op(ops.Dense(), rows, weights, *(c.reshape(vector, (units,)) for vector in bias))
    else:
        y = reduce(partial(c.binary, "add"), bias, c.matmul(rows, c.matrices_transposed(weights)))
    return c.reshape(y, (*x.shape[:-1], units)) if c.option("keepNumDims") else y


def _batch_matmul(c: Call) -> Node:
    a, b = c.inputs
    a, b = (c.matrices_transposed(x) if c.option(flag) else x for x, flag in ((a, "adjX"), (b, "adjY")))
    return c.matmul(a, b)


CONVERTERS: dict[str, Converter] = {
    **{name: _unary(name.lower()) for name in ("COS", "EXP", "FLOOR", "HARD_SWISH", "LOG", "LOGISTIC")},
    **{name: _unary(name.lower()) for name in ("ROUND", "SIN", "SQRT", "TANH")},
    **{name: _op(clip) for name, clip in CLIPS.items()},
    **{name: _binary(name.lower()) for name in ("ADD", "SUB", "MUL", "DIV", "POW", "PRELU")},
    **{name: _compare(name.lower()) for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL")},
    **{f"REDUCE_{kind.upper()}": partial(_reduce, kind) for kind in ("max", "min", "prod")},
    "ABS": _pointwise(Call.abs),
    "ADD_N": _pointwise(lambda c, *terms: reduce(partial(c.binary, "add"), terms)),
    "ARG_MAX": partial(_arg, 1),
    "ARG_MIN": partial(_arg, -1),
    "BATCH_MATMUL": _batch_matmul,
    "CAST": _pointwise(_cast),
    "CEIL": _pointwise(Call.ceil),
    "CUMSUM": _cumsum,
    # Stored values are dense and real already, and every result is rounded to its own tensor's scale.
    "DENSIFY": lambda c: c.x,
    "DEQUANTIZE": _pointwise(lambda c, x: c.cast(x, ops.FLOAT)),
    "QUANTIZE": lambda c: c.x,
    "ELU": _op(ops.Unary("elu", 1.0)),
    "FLOOR_DIV": _pointwise(_floor_div),
    "FLOOR_MOD": _binary("mod"),
    "FULLY_CONNECTED": _fully_connected,
    "GELU": _pointwise(lambda c, x: c.unary("gelu_tanh" if c.option("approximate") else "gelu", x)),
    "GREATER": _compare("less", swapped=True),
    "GREATER_EQUAL": _compare("less_equal", swapped=True),
    "L2_NORMALIZATION": _along_last_axis(_l2_normalization),
    "LEAKY_RELU": _pointwise(lambda c, x: c.unary("leaky_relu", x, c.option("alpha"))),
    "LOG_SOFTMAX": _along_last_axis(Call.log_softmax),
    "LOGICAL_AND": _compare("and"),
    "LOGICAL_NOT": _pointwise(Call.logical_not),
    "LOGICAL_OR": _compare("or"),
    "MAXIMUM": _binary("max"),
    "MEAN": partial(_reduce, "mean"),
    "MINIMUM": _binary("min"),
    "NEG": _pointwise(lambda c, x: c.scaled(x, -1)),
    "REDUCE_ALL": partial(_reduce, "min"),
    "REDUCE_ANY": partial(_reduce, "max"),
    "RSQRT": _pointwise(lambda c, x: c.binary("div", 1, c.unary("sqrt", x))),
    "SELECT": _select,
    "SELECT_V2": _pointwise(Call.where),
    "SIGN": _pointwise(Call.sign),
    "SOFTMAX": _along_last_axis(_softmax),
    "SQUARE": _pointwise(_square),
    "SQUARED_DIFFERENCE": _pointwise(lambda c, a, b: _square(c, c.binary("sub", a, b))),
    "SUM": partial(_reduce, "sum"),
    "TOPK_V2": _top_k,
}
