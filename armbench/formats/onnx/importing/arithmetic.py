"""ONNX's arithmetic and activations, as graph ops."""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any

import numpy as np

from armbench.formats.onnx.importing.call import Call, Converter
from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.reference import compute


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
    if shift != 1 or erf.op != ops.Unary("erf"):
        return None
    x, factor = _unscaled(erf.inputs[0])
    return x if math.isclose(factor, 0.5**0.5, rel_tol=1e-6) else None


def _variadic(kind: str, c: Call) -> Node:
    return reduce(partial(c.binary, kind), c.inputs)


def _add(c: Call) -> Node:
    """An attention mask that hides nothing folds to zeros. A stored bias stays even so, since it may be trained."""
    zeros = [isinstance(value := c.value(i), np.ndarray) and not value.any() for i in (0, 1)]
    total = c.binary("add", *c.inputs)
    for x, is_zero in zip(c.inputs, reversed(zeros), strict=True):
        if is_zero and x.shape == total.shape:
            return x
    return total


def _pow(c: Call) -> Node:
    if math.prod(c.shape(1)) > 1 or len(c.shape(1)) > len(c.x.shape) or c.is_computed(1):
        return c.binary("pow", c.x, c.cast(c.input(1), ops.FLOAT))
    (exponent,) = c.setting("exponent", 1)
    if exponent in (2, 3):
        return reduce(partial(c.binary, "mul"), [c.x] * int(exponent))
    return c.binary("pow", c.x, exponent)


def _mod(c: Call) -> Node:
    a, b = c.inputs
    if not c.attribute("fmod", 0):
        return c.binary("mod", a, b)
    return c.binary("mul", c.sign(a), c.binary("mod", c.abs(a), c.abs(b)))


def _relu(c: Call) -> Node:
    return c.op(ops.RELU, c.x) if c.x.dtype == ops.FLOAT else c.binary("max", c.x, 0)


def _gelu(c: Call) -> Node:
    return c.unary("gelu" if c.choice("approximate", "none", "tanh") == "none" else "gelu_tanh", c.x)


def _running_sum(c: Call) -> Node:
    (axis,) = c.setting("axis", 1, [])
    return c.running_sum(c.x, c.axis(axis), c.attribute("exclusive", 0), c.attribute("reverse", 0))


def _clip(c: Call) -> Node:
    limits = {kind: index for kind, index in (("max", 1), ("min", 2)) if c.has(index)}
    if c.x.dtype != ops.FLOAT or any(map(c.is_computed, limits.values())):
        return reduce(lambda x, kind: c.binary(kind, x, c.input(limits[kind])), limits, c.x)
    (low,), (high,) = c.setting("min", 1, [-math.inf]), c.setting("max", 2, [math.inf])
    return c.unary("clip", c.x, float(low), float(high))


def _hard_sigmoid(c: Call) -> Node:
    line = c.binary("add", c.scaled(c.x, c.attribute("alpha", 0.2)), c.attribute("beta", 0.5))
    return c.unary("clip", line, 0.0, 1.0)


def _plain(kind: str) -> Converter:
    return lambda c: c.unary(kind, c.x)


CONVERTERS: dict[str, Converter] = {
    **{name: _plain(name.lower()) for name in ("Cos", "Erf", "Exp", "Floor", "Log", "Round", "Sin")},
    **{name: _plain(name.lower()) for name in ("Softplus", "Sqrt", "Tanh")},
    **{name: partial(_variadic, name.lower()) for name in ("Sub", "Div", "Max", "Min", "PRelu")},
    "Abs": lambda c: c.abs(c.x),
    "Add": _add,
    "Ceil": lambda c: c.ceil(c.x),
    "Clip": _clip,
    "CumSum": _running_sum,
    "Elu": lambda c: c.unary("elu", c.x, c.attribute("alpha", 1.0)),
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _plain("hard_swish"),
    "LeakyRelu": lambda c: c.unary("leaky_relu", c.x, c.attribute("alpha", 0.01)),
    "Mean": lambda c: c.scaled(_variadic("add", c), 1 / len(c.inputs)),
    "Mish": lambda c: c.binary("mul", c.x, c.unary("tanh", c.unary("softplus", c.x))),
    "Mod": _mod,
    "Mul": _mul,
    "Neg": lambda c: c.scaled(c.x, -1),
    "Pow": _pow,
    "Reciprocal": lambda c: c.binary("div", 1, c.x),
    "Relu": _relu,
    "Selu": lambda c: c.scaled(c.unary("elu", c.x, c.attribute("alpha", 1.6732632)), c.attribute("gamma", 1.050701)),
    "Sigmoid": _plain("logistic"),
    "Sign": lambda c: c.sign(c.x),
    "Sum": partial(_variadic, "add"),
    "Swish": lambda c: c.binary("mul", c.x, c.unary("logistic", c.scaled(c.x, c.attribute("alpha", 1.0)))),
    "Tan": lambda c: c.binary("div", c.unary("sin", c.x), c.unary("cos", c.x)),
}
