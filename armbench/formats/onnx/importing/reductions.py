"""ONNX's normalisations and reductions, as graph ops."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from armbench.formats.onnx.importing.call import Call, Converter
from armbench.graph import ops
from armbench.graph.building import supported
from armbench.graph.graph import Node
from armbench.graph.rewrite import along_channels

Total = Callable[[Any, Node], Node]  # reduces a node over a call's axes, in one of Reduce's kinds

_SMALLEST, _LARGEST = 1e-37, 1e38  # near the ends of float32


def _batch_norm(c: Call) -> Node:
    c.ignore("momentum")
    c.choice("training_mode", 0)
    c.choice("spatial", 1)
    supported(not any(c.proto.output[1:]), "training mode")
    gamma, beta, mean, variance = map(c.weight, range(1, 5))
    return c.op(ops.BatchNorm(c.attribute("epsilon", 1e-5)), c.x, mean, variance, gamma, beta)


def _over_root_mean_square(c: Call, x: Node, first_axis: int) -> Node:
    c.choice("stash_type", 1)
    mean_square = c.op(ops.Reduce("mean", tuple(range(first_axis, len(x.shape)))), c.binary("mul", x, x))
    return c.binary("div", x, c.unary("sqrt", c.binary("add", mean_square, c.attribute("epsilon", 1e-5))))


def _standardised(c: Call, x: Node, first_axis: int) -> Node:
    mean = c.op(ops.Reduce("mean", tuple(range(first_axis, len(x.shape)))), x)
    return _over_root_mean_square(c, c.binary("sub", x, mean), first_axis)


def _per_channel(c: Call, x: Node) -> Node:
    gamma, beta = (c.reshape(c.input(i), along_channels(x)) for i in (1, 2))
    return c.binary("add", c.binary("mul", x, gamma), beta)


def _group_norm(c: Call) -> Node:
    """Before opset 21 there is a scale and a bias for each group, and from then on for each channel."""
    (batch, channels, *plane), groups = c.x.shape, c.attribute("num_groups")
    y = _standardised(c, c.reshape(c.x, (batch, groups, channels // groups, math.prod(plane))), 2)
    return _per_channel(c, c.reshape(y, c.x.shape)) if c.opset >= 21 else c.reshape(_per_channel(c, y), c.x.shape)


def _layer_norm(c: Call) -> Node:
    y = c.binary("mul", _standardised(c, c.x, c.axis(c.attribute("axis", -1))), c.input(1))
    return c.binary("add", y, c.input(2)) if c.has(2) else y


def _rms_norm(c: Call) -> Node:
    return c.binary("mul", _over_root_mean_square(c, c.x, c.axis(c.attribute("axis", -1))), c.input(1))


def _lrn(c: Call) -> Node:
    size = c.attribute("size")
    supported(size > 0 and size % 2, f"size={size}")
    scale, beta, bias = c.attribute("alpha", 1e-4) / size, c.attribute("beta", 0.75), c.attribute("bias", 1.0)
    return c.op(ops.LocalResponseNorm(min(size // 2, c.x.shape[1]), scale, beta, bias), c.x)


def _softmax_input(c: Call) -> tuple[Node, int]:
    """Before opset 13, the axis and all that follow it count as one."""
    x, axis = c.x, c.axis(c.attribute("axis", -1 if c.opset >= 13 else 1))
    if c.opset >= 13 or math.prod(x.shape[axis + 1 :]) == 1:
        return x, axis
    return c.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:]))), axis


def _softmax(c: Call) -> Node:
    x, axis = _softmax_input(c)
    return c.reshape(c.op(ops.Softmax(axis), x), c.x.shape)


def _log_softmax(c: Call) -> Node:
    return c.reshape(c.log_softmax(*_softmax_input(c)), c.x.shape)


def _lp_norm(c: Call) -> Node:
    total = ops.Reduce("sum", (c.axis(c.attribute("axis", -1)),))
    if c.choice("p", 2, 1) == 1:
        norm = c.op(total, c.unary("abs", c.x))
    else:
        norm = c.unary("sqrt", c.op(total, c.binary("mul", c.x, c.x)))
    return c.binary("div", c.x, c.binary("max", norm, _SMALLEST))  # a vector of zeros stays so


def _reduce(formula: Callable[[Call, Total], Node], c: Call) -> Node:
    given, rank = c.setting("axes", 1), len(c.x.shape)
    by_default = [] if c.attribute("noop_with_empty_axes", 0) else range(rank)
    axes = tuple(sorted(set(map(c.axis, given or by_default))))
    y = formula(c, lambda kind, x: c.reduce(kind, x, axes) if axes else x)
    return y if c.attribute("keepdims", 1) else c.without_axes(y, axes)


def _plain(kind: str, c: Call, total: Total) -> Node:
    return total(kind, c.x)


def _log_sum_exp(c: Call, total: Total) -> Node:
    # Bounded, so that infinite entries do not give NaN.
    top = c.unary("clip", total("max", c.x), -_LARGEST, _LARGEST)
    return c.binary("add", c.unary("log", total("sum", c.unary("exp", c.binary("sub", c.x, top)))), top)


_REDUCTIONS: dict[str, Callable[[Call, Total], Node]] = {
    **{kind.title(): partial(_plain, kind) for kind in ("sum", "mean", "prod", "max", "min")},
    "L1": lambda c, total: total("sum", c.unary("abs", c.x)),
    "L2": lambda c, total: c.unary("sqrt", total("sum", c.binary("mul", c.x, c.x))),
    "LogSum": lambda c, total: c.unary("log", total("sum", c.x)),
    "LogSumExp": _log_sum_exp,
    "SumSquare": lambda c, total: total("sum", c.binary("mul", c.x, c.x)),
}
CONVERTERS: dict[str, Converter] = {
    **{f"Reduce{name}": partial(_reduce, formula) for name, formula in _REDUCTIONS.items()},
    "BatchNormalization": _batch_norm,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": lambda c: _per_channel(c, _standardised(c, c.x, 2)),
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _log_softmax,
    "LpNormalization": _lp_norm,
    "LRN": _lrn,
    "RMSNormalization": _rms_norm,
    "Softmax": _softmax,
}
