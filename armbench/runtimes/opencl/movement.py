"""Element-by-element work on strided views, and the copies that are made with it."""

from __future__ import annotations

import math

import numpy as np

from armbench.graph.layout import Layout
from armbench.graph.ops import Pads, Shape
from armbench.runtimes.opencl.fusion import IDENTITY, Activation
from armbench.runtimes.opencl.plan import Arguments, Plan
from armbench.runtimes.opencl.tensor import Tensor, merged_axes, natural
from armbench.support.errors import UnsupportedError

MAX_AXES = 8


def elementwise(
    plan: Plan, y: Tensor, p: Tensor, q: Tensor | None = None, kind: str = "first", activation: Activation = IDENTITY
) -> Tensor:
    """Fill `y` with activation(kind(p, q)); by default, with a copy of `p`."""
    p, q = p.broadcast(y.shape), (q or p).broadcast(y.shape)
    axes = merged_axes(y, p, q)
    if len(axes) > MAX_AXES:
        raise UnsupportedError(f"the layer '{plan.layer}' walks {len(axes)} axes, and OpenCL kernels take {MAX_AXES}")
    sizes, y_steps, p_steps, q_steps = zip(*axes, *[[1, 0, 0, 0]] * (MAX_AXES - len(axes)), strict=True)
    outer, span = math.prod(sizes[2:]), plan.device.span
    arguments: Arguments = {"sizes": sizes, "outer": outer, "span": span, "a": activation.a, "b": activation.b}
    for name, tensor, steps in (("y", y, y_steps), ("p", p, p_steps), ("q", q, q_steps)):
        arguments |= {name: tensor, f"{name}_steps": steps, f"{name}_offset": tensor.offset}
    items = (math.ceil(sizes[0] / span), sizes[1], outer)
    plan.launch("elementwise", items, arguments, OPERATION=f"binary_{kind}", ACTIVATION=activation.macro)
    return y


def packed(plan: Plan, x: Tensor, order: Shape | None = None) -> Tensor:
    """`x` at the start of a buffer, without gaps and in `order`. It is copied if it must be, and only once."""
    order = order or natural(x.shape)
    if x.is_packed(order):
        return Tensor.over(x.buffer, x.shape, order)
    if (x, order) not in plan.copies:
        plan.copies[x, order] = elementwise(plan, Tensor.empty(x.shape, order), x)
    return plan.copies[x, order]


def reshaped(plan: Plan, x: Tensor, shape: Shape) -> Tensor:
    before, after = Layout(x.shape, x.order).reshaped(shape)
    return Tensor.over(packed(plan, x, before.order).buffer, shape, after.order)


def padded(plan: Plan, x: Tensor, pads: Pads, value: float = 0.0) -> Tensor:
    shape = tuple(length + sum(pad) for length, pad in zip(x.shape, pads, strict=True))
    y = elementwise(plan, Tensor.empty(shape), plan.constant(np.full([1] * len(shape), value)))
    elementwise(plan, y.sliced([range(pad[0], pad[0] + n) for n, pad in zip(x.shape, pads, strict=True)]), x)
    return y
