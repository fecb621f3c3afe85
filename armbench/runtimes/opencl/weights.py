"""Packs weights in the order that kernels read them, in pieces that fit the device's largest buffer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from armbench.runtimes.opencl.movement import packed, padded, reshaped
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


def in_panels(plan: Plan, w: Weights, columns: int) -> list[Piece]:
    """From (groups, outputs, *inputs) to (groups, panels, *inputs, columns), with the last panel filled with zeros."""
    groups, outputs, *inputs = w.shape
    panels, panel_size = math.ceil(outputs / columns), math.prod(inputs) * columns
    if isinstance(w, Tensor):
        if outputs % columns:
            w = padded(plan, w, ((0, 0), (0, -outputs % columns), *[(0, 0)] * len(inputs)))
        split = (groups, panels, columns, *inputs)
        tensor = on_device(plan, arranged(plan, w, split, (0, 1, *plain(split)[3:], 2)))
        return [Piece(tensor, range(groups), range(outputs))]
    fitting = max(plan.capacity // panel_size, 1)
    return [
        Piece(plan.stream(_panels(w[g.start : g.stop, o.start : o.stop], columns)), g, o)
        for g in parts(groups, max(fitting // panels, 1))
        for o in parts(outputs, fitting * columns)
    ]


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
