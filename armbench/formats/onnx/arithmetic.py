"""ONNX's arithmetic, activations, normalisations and reductions, as graph ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from armbench.formats.onnx.call import Call, Converter, supported
from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.reference import compute
from armbench.graph.rewrite import along_channels


@dataclass(frozen=True)
class Erf(ops.Op):
    """Stands in until the Mul that completes a GELU; the graph has no error function of its own."""


def _mul(c: Call) -> Node:
    a, b = c.inputs
    for (x, x_factor), (gate, gate_factor) in ((_unscaled(a), _unscaled(b)), (_unscaled(b), _unscaled(a))):
        if _gelu_gate_of(gate) is x and x.shape == a.shape == b.shape:
            return c.scaled(c.unary("gelu", x), 2 * x_factor * gate_factor)
    product = c.binary("mul", a, b)
    base, factor = _unscaled(product)
    return base if factor == 1 and base.op == ops.Unary("gelu") else product


def _number(node: Node) -> float | None:
    while isinstance(node.op, ops.Reshape):
        node = node.inputs[0]
    return compute(node).item() if isinstance(node.op, ops.Constant) and node.size == 1 else None


def _with_number(node: Node, kind: Any) -> tuple[Node, float] | None:
    """The operands of `node`, if it applies `kind` to a tensor and a number other than 0."""
    if node.op == ops.Binary(kind):
        for x, operand in [node.inputs] if kind == "div" else [node.inputs, node.inputs[::-1]]:
            if number := _number(operand):
                return x, 1 / number if kind == "div" else number
    return None


def _unscaled(node: Node) -> tuple[Node, float]:
    """`node` as a factor times another node."""
    factor = 1.0
    while found := _with_number(node, "mul") or _with_number(node, "div"):
        node, factor = found[0], factor * found[1]
    return node, factor


def _gelu_gate_of(node: Node) -> Node | None:
    """x, if `node` is 1 + erf(x / sqrt(2))."""
    erf, shift = _with_number(node, "add") or (node, 0)
    if shift != 1 or erf.op != Erf():
        return None
    x, factor = _unscaled(erf.inputs[0])
    return x if math.isclose(factor, 0.5**0.5, rel_tol=1e-6) else None


def _variadic(kind: str, c: Call) -> Node:
    return reduce(partial(c.binary, kind), c.inputs)


def _pow(c: Call) -> Node:
    if math.prod(c.shape(1)) > 1 or len(c.shape(1)) > len(c.x.shape) or c.tensors.is_computed(c.proto.input[1]):
        return _variadic("pow", c)
    (exponent,) = c.setting("exponent", 1)
    return c.binary("mul", c.x, c.x) if exponent == 2 else c.binary("pow", c.x, exponent)


def _clip(c: Call) -> Node:
    (low,), (high,) = c.setting("min", 1, [-math.inf]), c.setting("max", 2, [math.inf])
    return c.unary("clip", c.x, float(low), float(high))


def _hard_sigmoid(c: Call) -> Node:
    line = c.binary("add", c.scaled(c.x, c.attribute("alpha", 0.2)), c.attribute("beta", 0.5))
    return c.unary("clip", line, 0.0, 1.0)


def _gelu(c: Call) -> Node:
    if c.choice("approximate", "none", "tanh") == "none":
        return c.unary("gelu", c.x)
    slope = c.binary("add", c.scaled(c.binary("mul", c.x, c.x), 0.044715), 1)
    # (1 + tanh(u)) / 2 is the logistic function of 2u.
    return c.binary("mul", c.x, c.unary("logistic", c.scaled(c.binary("mul", c.x, slope), math.sqrt(8 / math.pi))))


def _gemm(c: Call) -> Node:
    ops.expect(len(c.shape(0)) == len(c.shape(1)) == 2, "needs two matrices")
    x = c.transpose(c.x, (1, 0)) if c.attribute("transA", 0) else c.x
    weights = c.input(1) if c.attribute("transB", 0) else c.transpose(c.input(1), (1, 0))
    weights, beta = c.scaled(weights, c.attribute("alpha", 1.0)), c.attribute("beta", 1.0)
    if not c.has(2) or beta == 0:
        return c.op(ops.Dense(), x, weights)
    bias = c.scaled(c.input(2), beta)
    if bias.shape in (weights.shape[:1], (1, weights.shape[0])):
        return c.op(ops.Dense(), x, weights, c.reshape(bias, weights.shape[:1]))
    return c.binary("add", c.op(ops.Dense(), x, weights), bias)


def _matmul(c: Call) -> Node:
    x, matrix = c.inputs
    supported(len(matrix.shape) == 2, f"a second operand of {len(matrix.shape)} dimensions")
    rows = c.reshape(x, (x.size // x.shape[-1], x.shape[-1]))
    return c.reshape(c.op(ops.Dense(), rows, c.transpose(matrix, (1, 0))), (*x.shape[:-1], matrix.shape[1]))


def _batch_norm(c: Call) -> Node:
    c.ignore("momentum")
    c.choice("training_mode", 0)
    c.choice("spatial", 1)
    supported(not any(c.proto.output[1:]), "training mode")
    gamma, beta, mean, variance = map(c.weight, range(1, 5))
    return c.op(ops.BatchNorm(c.attribute("epsilon", 1e-5)), c.x, mean, variance, gamma, beta)


def _standardised(c: Call, first_axis: int) -> Node:
    mean = ops.Reduce("mean", tuple(range(first_axis, len(c.x.shape))))
    centred = c.binary("sub", c.x, c.op(mean, c.x))
    variance = c.op(mean, c.binary("mul", centred, centred))
    return c.binary("div", centred, c.unary("sqrt", c.binary("add", variance, c.attribute("epsilon", 1e-5))))


def _instance_norm(c: Call) -> Node:
    gamma, beta = (c.reshape(c.input(i), along_channels(c.x)) for i in (1, 2))
    return c.binary("add", c.binary("mul", _standardised(c, 2), gamma), beta)


def _layer_norm(c: Call) -> Node:
    c.choice("stash_type", 1)
    y = c.binary("mul", _standardised(c, c.axis(c.attribute("axis", -1))), c.input(1))
    return c.binary("add", y, c.input(2)) if c.has(2) else y


def _lrn(c: Call) -> Node:
    size = c.attribute("size")
    supported(size > 0 and size % 2, f"size={size}")
    scale, beta, bias = c.attribute("alpha", 1e-4) / size, c.attribute("beta", 0.75), c.attribute("bias", 1.0)
    return c.op(ops.LocalResponseNorm(size // 2, scale, beta, bias), c.x)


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
    x, axis = _softmax_input(c)
    x = c.binary("sub", x, c.op(ops.Reduce("max", (axis,)), x))
    total = c.op(ops.Reduce("sum", (axis,)), c.unary("exp", x))
    return c.reshape(c.binary("sub", x, c.unary("log", total)), c.x.shape)


def _reduced(c: Call, kind: Any, x: Node, axes: Sequence[int]) -> Node:
    axes = tuple(sorted(set(map(c.axis, axes))))
    y = c.op(ops.Reduce(kind, axes), x)
    return y if c.attribute("keepdims", 1) else c.reshape(y, [n for axis, n in enumerate(y.shape) if axis not in axes])


def _reduce(kind: str, c: Call, x: Node | None = None) -> Node:
    axes = c.setting("axes", 1)
    supported(not c.attribute("noop_with_empty_axes", 0) or axes, "reducing no axes")
    return _reduced(c, kind, x or c.x, axes or range(len(c.x.shape)))


def _arg(kind: str, c: Call) -> Node:
    c.choice("select_last_index", 0)
    return _reduced(c, kind, c.x, [c.attribute("axis", 0)])


def _plain(kind: str) -> Converter:
    return lambda c: c.unary(kind, c.x)


CONVERTERS: dict[str, Converter] = {
    **{name: _plain(name.lower()) for name in ("Abs", "Exp", "Log", "Softplus", "Sqrt", "Tanh")},
    **{name: partial(_variadic, name.lower()) for name in ("Add", "Sub", "Div", "Max", "Min", "PRelu")},
    **{f"Reduce{kind.title()}": partial(_reduce, kind) for kind in ("sum", "mean", "prod", "max", "min")},
    "ArgMax": partial(_arg, "argmax"),
    "ArgMin": partial(_arg, "argmin"),
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "Elu": lambda c: c.unary("elu", c.x, c.attribute("alpha", 1.0)),
    "Erf": lambda c: c.op(Erf(), c.x),
    "Gelu": _gelu,
    "Gemm": _gemm,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _plain("hard_swish"),
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda c: c.unary("leaky_relu", c.x, c.attribute("alpha", 0.01)),
    "LogSoftmax": _log_softmax,
    "LRN": _lrn,
    "MatMul": _matmul,
    "Mean": lambda c: c.scaled(_variadic("add", c), 1 / len(c.inputs)),
    "Mish": lambda c: c.binary("mul", c.x, c.unary("tanh", c.unary("softplus", c.x))),
    "Mul": _mul,
    "Neg": lambda c: c.scaled(c.x, -1),
    "Pow": _pow,
    "Reciprocal": lambda c: c.binary("div", 1, c.x),
    "ReduceL2": lambda c: c.unary("sqrt", _reduce("sum", c, c.binary("mul", c.x, c.x))),
    "Relu": lambda c: c.op(ops.RELU, c.x),
    "Selu": lambda c: c.scaled(c.unary("elu", c.x, c.attribute("alpha", 1.6732632)), c.attribute("gamma", 1.050701)),
    "Sigmoid": _plain("logistic"),
    "Softmax": _softmax,
    "Sum": partial(_variadic, "add"),
    "Swish": lambda c: c.binary("mul", c.x, c.unary("logistic", c.scaled(c.x, c.attribute("alpha", 1.0)))),
}
