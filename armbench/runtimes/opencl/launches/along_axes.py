"""The launches of ops that work along some of a tensor's axes."""

from __future__ import annotations

import math

from armbench.graph import ops
from armbench.graph.ops import Shape
from armbench.runtimes.opencl.launches.movement import packed
from armbench.runtimes.opencl.patterns import LayerNorm
from armbench.runtimes.opencl.plan import Arguments, Plan
from armbench.runtimes.opencl.storage import C_NAMES, is_real
from armbench.runtimes.opencl.tensor import Tensor, plain


def softmax(plan: Plan, x: Tensor, axis: int) -> Tensor:
    return _by_rows(plan, "softmax", x, (axis,), {})


def layer_norm(plan: Plan, op: LayerNorm, x: Tensor, *vectors: Tensor) -> Tensor:
    given = [packed(plan, vector, plain(vector.shape)) for vector in vectors]
    affine = {"gain": given[0] if op.has_gain else None, "shift": given[-1] if op.has_shift else None}
    return _by_rows(plan, "layer_norm", x, op.axes, affine | {"epsilon": op.epsilon})


def _by_rows(plan: Plan, kernel: str, x: Tensor, axes: Shape, arguments: Arguments) -> Tensor:
    order = (*(axis for axis in x.order if axis not in axes), *axes)
    length, y = math.prod(x.shape[axis] for axis in axes), plan.empty(x.shape, order)
    rows = x.size // length
    plan.launch(kernel, (rows,), arguments | {"x": packed(plan, x, order), "y": y, "rows": rows, "length": length})
    return y


def reduce(plan: Plan, op: ops.Reduce, x: Tensor, shape: Shape) -> Tensor:
    order, sizes = _in_the_middle(x, op.axes)
    dtype = ops.FLOAT if op.kind.startswith("arg") else plan.stored(x.dtype)  # A half counts only to 2048.
    x, y = packed(plan, x, order, x.dtype), Tensor.empty(shape, order, dtype)
    defines = _types(x) | {"Y": C_NAMES[dtype], "OPERATION": f"reduce_{op.kind}"}
    plan.launch("reduce", (sizes["inner"], sizes["outer"]), {"x": x, "y": y, **sizes}, defines)
    return y


def top_k(plan: Plan, op: ops.TopK, x: Tensor, shape: Shape) -> Tensor:
    order, sizes = _in_the_middle(x, (op.axis,))
    x, y = packed(plan, x, order, x.dtype), Tensor.empty(shape, order, ops.INDEX)
    items = (sizes["inner"], sizes["length"], sizes["outer"])
    plan.launch("top_k", items, {"x": x, "y": y, "count": op.count, **sizes}, _types(x))
    return y


def look_up(plan: Plan, op: ops.Gather | ops.GatherElements, x: Tensor, indices: Tensor, shape: Shape) -> Tensor:
    x, indices = (packed(plan, tensor, plain(tensor.shape), tensor.dtype) for tensor in (x, indices))
    y, span = Tensor.empty(shape, plain(shape), x.dtype), plan.device.span
    outer, inner = math.prod(x.shape[: op.axis]), math.prod(x.shape[op.axis + 1 :])
    count = y.size // (outer * inner)
    sizes = {"outer": outer, "length": x.shape[op.axis], "count": count, "inner": inner, "span": span}
    arguments = {"x": x, "indices": indices, "y": y, "each": int(isinstance(op, ops.GatherElements)), **sizes}
    defines = {"X": C_NAMES[x.dtype], "I": C_NAMES[indices.dtype]}
    plan.launch("look_up", (math.ceil(inner / span), count, outer), arguments, defines)
    return y


def _in_the_middle(x: Tensor, axes: Shape) -> tuple[Shape, dict[str, int]]:
    """The order nearest to that of `x` in which it is (outer, length, inner), with `axes` as the length."""
    start = min((x.order.index(axis) for axis in axes if x.shape[axis] > 1), default=0)
    parts = {
        "outer": [axis for axis in x.order[:start] if axis not in axes],
        "length": [axis for axis in x.order if axis in axes],
        "inner": [axis for axis in x.order[start:] if axis not in axes],
    }
    order = tuple(axis for part in parts.values() for axis in part)
    return order, {name: math.prod(x.shape[axis] for axis in part) for name, part in parts.items()}


def _types(x: Tensor) -> dict[str, str]:
    return {"X": C_NAMES[x.dtype], "NUMBER": "float" if is_real(x.dtype) else C_NAMES[x.dtype]}
