"""Element-by-element work on strided views, and the copies that are made with it."""

from __future__ import annotations

import itertools
import math

import numpy as np

from armbench.graph.layout import Layout
from armbench.graph.ops import Pads, Shape
from armbench.runtimes.opencl.fusion import IDENTITY, Activation
from armbench.runtimes.opencl.plan import Arguments, Plan
from armbench.runtimes.opencl.storage import C_NAMES, is_real
from armbench.runtimes.opencl.tensor import Tensor, merged_axes, natural
from armbench.support.errors import UnsupportedError

MAX_AXES = 8


def elementwise(plan: Plan, y: Tensor, *inputs: Tensor, kind: str = "first", then: Activation = IDENTITY) -> Tensor:
    """Fill `y` with then(kind(*inputs)); by default, with a copy of the one input in the type of `y`."""
    on_floats = all(is_real(tensor.dtype) for tensor in (y, *inputs))
    names = "pq" if on_floats else "pqr"
    views = {"y": y} | {name: x.broadcast(y.shape) for name, x in zip(names, itertools.cycle(inputs))}
    axes = merged_axes(*views.values())
    if axes and axes[0][0] < 4:  # So short an axis would leave most of each vector idle.
        axes.insert(0, axes.pop(axes.index(max(axes))))
    if len(axes) > MAX_AXES:
        raise UnsupportedError(f"the layer '{plan.layer}' walks {len(axes)} axes, and OpenCL kernels take {MAX_AXES}")
    sizes, *steps = zip(*axes, *[[1] + [0] * len(views)] * (MAX_AXES - len(axes)), strict=True)
    outer, span = math.prod(sizes[2:]), plan.device.span
    lines = max(span // max(sizes[0], plan.device.width), 1)
    arguments: Arguments = {"sizes": sizes, "outer": outer, "span": span, "lines": lines}
    for (name, view), its_steps in zip(views.items(), steps, strict=True):
        arguments |= {name: view, f"{name}_steps": its_steps, f"{name}_offset": view.offset}
    items = (math.ceil(sizes[0] / span), math.ceil(sizes[1] / lines), outer)
    defines = {name.upper(): C_NAMES[view.dtype] for name, view in views.items()}
    if on_floats:
        defines |= {"OPERATION": f"binary_{kind}", "ACTIVATION": then.macro}
        plan.launch("elementwise", items, arguments | {"a": then.a, "b": then.b}, defines)
    else:
        plan.launch("any_type", items, arguments, defines | {"OPERATION": f"any_{kind}"})
    return y


def packed(plan: Plan, x: Tensor, order: Shape | None = None, dtype: str | None = None) -> Tensor:
    """`x` at the start of a buffer, without gaps and in `order`. It is copied if it must be, and only once.

    By default, floats come in the model's own precision. The graph's inputs are not yet in it.
    """
    order, dtype = order or natural(x.shape), dtype or plan.stored(x.dtype)
    if x.is_packed(order) and x.dtype == dtype:
        return Tensor.over(x.buffer, x.shape, order)
    if (x, order, dtype) not in plan.copies:
        plan.copies[x, order, dtype] = elementwise(plan, Tensor.empty(x.shape, order, dtype), x)
    return plan.copies[x, order, dtype]


def merged(plan: Plan, x: Tensor, *groups: Shape, dense_rows: bool = True) -> Tensor:
    """`x` with each group of its axes as one axis, in place if it can be. With `dense_rows`, the last has no gaps."""
    order = tuple(itertools.chain(*groups))
    shape = tuple(math.prod(x.shape[axis] for axis in group) for group in groups)
    view = x.transposed(order).reshaped(shape)
    if view and x.dtype == plan.stored(x.dtype) and (not dense_rows or 1 in (view.strides[-1], shape[-1])):
        return view
    return Tensor.over(packed(plan, x, order).buffer, shape, tuple(range(len(shape))))


def pixels_of(plan: Plan, x: Tensor) -> Tensor:
    """A feature map as a matrix, with a row of channels for each pixel."""
    return merged(plan, x, (0, 2, 3), (1,))


def reshaped(plan: Plan, x: Tensor, shape: Shape) -> Tensor:
    if view := x.reshaped(shape):
        return view
    before, after = Layout(x.shape, x.order).reshaped(shape)
    return Tensor.over(packed(plan, x, before.order, x.dtype).buffer, shape, after.order)


def padded(plan: Plan, x: Tensor, pads: Pads, value: float) -> Tensor:
    shape = tuple(length + sum(pad) for length, pad in zip(x.shape, pads, strict=True))
    filling = np.full([1] * len(shape), value, np.float32 if is_real(x.dtype) else x.dtype)
    y = elementwise(plan, plan.empty(shape, dtype=x.dtype), plan.constant(filling))
    elementwise(plan, y.sliced([range(pad[0], pad[0] + n) for n, pad in zip(x.shape, pads, strict=True)]), x)
    return y
