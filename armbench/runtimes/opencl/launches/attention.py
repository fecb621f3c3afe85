"""The launch of attention with small heads, whose scores would be far larger than its inputs."""

from __future__ import annotations

import math

from armbench.graph.ops import Shape
from armbench.runtimes.opencl.launches.movement import MAX_AXES, merged, reshaped
from armbench.runtimes.opencl.patterns import Attention
from armbench.runtimes.opencl.plan import Arguments, Plan
from armbench.runtimes.opencl.tensor import Tensor


def attention(plan: Plan, op: Attention, q: Tensor, k: Tensor, v: Tensor, shape: Shape) -> Tensor:
    """The heads of the result lie side by side, as the next layer wants them."""
    sequences, heads, queries, values = (1, 1, *shape)[-4:]
    y = plan.empty((sequences, heads, queries, values), (0, 2, 1, 3))
    views = {"q": _by_head(plan, q), "k": _by_head(plan, k, turned=True), "v": _by_head(plan, v), "y": y}
    arguments: Arguments = {"sequences": sequences, "heads": heads, "queries": queries, "keys": k.shape[-1]}
    for name, view in views.items():
        steps = view.strides + (0,) * (MAX_AXES - 4)
        arguments |= {name: view, f"{name}_steps": steps, f"{name}_offset": view.offset}
    # A CPU loads each key once for two vectors of queries. A GPU's item has few registers for its queries and sums.
    width = min(2 * plan.device.width, 16) if plan.device.is_cpu else 2
    defines = {"WIDTH": width, "BLOCK": 8 if plan.device.width == 16 else 4, "DEPTH": q.shape[-1], "VALUES": values}
    plan.launch("attention", (math.ceil(queries / width), heads, sequences), arguments | {"scale": op.scale}, defines)
    return reshaped(plan, y, shape)


def _by_head(plan: Plan, x: Tensor, turned: bool = False) -> Tensor:
    """As (sequence, head, row, number), with each row's numbers together."""
    rows, numbers = (3, 2) if turned else (2, 3)
    return merged(plan, reshaped(plan, x, (1, 1, *x.shape)[-4:]), (0,), (1,), (rows,), (numbers,))
