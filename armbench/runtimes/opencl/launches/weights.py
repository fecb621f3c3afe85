"""Packs weights in the order that kernels read them, in pieces that fit the device's largest buffer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from armbench.runtimes.opencl.launches.movement import merged, packed, reshaped
from armbench.runtimes.opencl.plan import Plan
from armbench.runtimes.opencl.tensor import Tensor, plain

# An array where the weights are constant, and a tensor where the network computes them.
Weights = np.ndarray | Tensor
CHUNK = 1 << 20  # Floats rearranged at a time.


@dataclass(frozen=True)
class Piece:
    """The weights of some groups, and of some outputs of each."""

    tensor: Tensor
    groups: range
    outputs: range


def arranged(plan: Plan, w: Weights, shape: tuple[int, ...], axes: tuple[int, ...]) -> Weights:
    """`w` reshaped, then transposed."""
    return w.reshape(shape).transpose(axes) if isinstance(w, np.ndarray) else reshaped(plan, w, shape).transposed(axes)


def on_device(plan: Plan, w: Weights) -> Tensor:
    return plan.constant(w, plain(w.shape)) if isinstance(w, np.ndarray) else packed(plan, w, plain(w.shape))


def in_panels(
    plan: Plan, w: Weights, columns: int, scale: float = 1, dtype: str | None = None, whole: bool = False
) -> list[Piece]:
    """From (groups, outputs, *inputs) to (groups, panels, *inputs, columns), with the last panel filled with zeros.

    There is one piece if the weights are computed, or wanted `whole`.
    """
    groups, outputs, *inputs = w.shape
    panels, panel_size = math.ceil(outputs / columns), math.prod(inputs) * columns
    if isinstance(w, Tensor):
        return [Piece(_computed_panels(plan, w, columns, scale), range(groups), range(outputs))]
    w, dtype = w if scale == 1 else w * scale, dtype or plan.device.real
    fitting = groups * panels if whole else max(plan.capacity // panel_size, 1)
    return [
        Piece(plan.stream(_panels(w[g.start : g.stop, o.start : o.stop], columns), dtype), g, o)
        for g in parts(groups, max(fitting // panels, 1))
        for o in parts(outputs, fitting * columns)
    ]


def _computed_panels(plan: Plan, w: Tensor, columns: int, scale: float) -> Tensor:
    if columns == 1:  # A dense layer's rows, which have no scale.
        return on_device(plan, w)
    x = merged(plan, w, (0,), (1,), plain(w.shape)[2:], dense_rows=False)
    groups, outputs, depth = x.shape
    y = plan.empty((groups, math.ceil(outputs / columns), depth * columns))
    arguments = {"x": x, "y": y, "x_offset": x.offset, "columns": columns, "scale": scale}
    arguments |= zip(("group_pitch", "output_pitch", "depth_pitch"), x.strides, strict=True)
    arguments |= {"groups": groups, "outputs": outputs, "depth": depth}
    plan.launch("panels", (depth, y.shape[1], groups), arguments, {"WIDTH": math.gcd(columns, plan.device.width)})
    return y


def parts(length: int, most: int) -> list[range]:
    return [range(start, min(start + most, length)) for start in range(0, length, most)]


def _panels(w: np.ndarray, columns: int) -> Iterator[np.ndarray]:
    depth = math.prod(w.shape[2:])
    for matrix in w:
        for outputs in parts(len(matrix), max(CHUNK // (depth * columns), 1) * columns):
            rows = matrix[outputs.start : outputs.stop].reshape(-1, depth)
            if len(rows) % columns:
                rows = np.pad(rows, ((0, -len(rows) % columns), (0, 0)))
            yield rows.reshape(-1, columns, depth).transpose(0, 2, 1)
