"""Strided views of device buffers, so that data moves only when a kernel needs another order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from armbench.graph.ops import FLOAT, TO_NHWC, Shape


@dataclass(frozen=True, eq=False)
class Buffer:
    """`size` numbers. `position` is where a constant's values are in the plan file, in bytes."""

    size: int
    dtype: str = FLOAT
    position: int | None = None

    @property
    def bytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize


def plain(shape: Shape) -> Shape:
    return tuple(range(len(shape)))


def natural(shape: Shape) -> Shape:
    """The order of axes that kernels work in: channels last for a feature map."""
    return TO_NHWC if len(shape) == 4 else plain(shape)


@dataclass(frozen=True)
class Tensor:
    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def over(cls, buffer: Buffer, shape: Shape, order: Shape) -> Tensor:
        """The start of a buffer, holding `shape` without gaps and with its axes in `order`, outermost first."""
        stored = [shape[axis] for axis in order]
        return cls(buffer, shape, tuple(math.prod(stored[order.index(axis) + 1 :]) for axis in plain(shape)))

    @classmethod
    def empty(cls, shape: Shape, order: Shape | None, dtype: str) -> Tensor:
        return cls.over(Buffer(math.prod(shape), dtype), shape, order or natural(shape))

    @property
    def dtype(self) -> str:
        return self.buffer.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Shape:
        return tuple(sorted(plain(self.shape), key=lambda axis: (-self.strides[axis], self.shape[axis] == 1)))

    def is_packed(self, order: Shape) -> bool:
        wanted = Tensor.over(self.buffer, self.shape, order).strides
        return not self.offset and all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, wanted, strict=True)
        )

    def transposed(self, axes: Shape) -> Tensor:
        return replace(self, shape=tuple(self.shape[i] for i in axes), strides=tuple(self.strides[i] for i in axes))

    def sliced(self, ranges: Sequence[range]) -> Tensor:
        pairs = list(zip(ranges, self.strides, strict=True))
        strides = tuple(r.step * stride if len(r) > 1 else stride for r, stride in pairs)
        return Tensor(self.buffer, tuple(map(len, ranges)), strides, self.offset + sum(r[0] * s for r, s in pairs))

    def reshaped(self, shape: Shape) -> Tensor | None:
        """None if no strides can show it in that shape."""
        runs = _merged([self], plain(self.shape))
        strides, left, stride = [], 1, 1
        for length in reversed(shape):
            if left == 1 and length > 1:
                left, stride = runs.pop(0)
            if left % length:
                return None
            strides.append(stride)
            left, stride = left // length, stride * length
        return replace(self, shape=shape, strides=tuple(reversed(strides)))

    def broadcast(self, shape: Shape) -> Tensor:
        strides = tuple(s if old == new else 0 for s, old, new in zip(self.strides, self.shape, shape, strict=True))
        return replace(self, shape=shape, strides=strides)


def merged_axes(*tensors: Tensor) -> list[list[int]]:
    """The fewest axes that walk tensors of one shape, innermost first in the first one: each is [size, *strides]."""
    return _merged(tensors, tensors[0].order)


def _merged(tensors: Sequence[Tensor], order: Shape) -> list[list[int]]:
    axes: list[list[int]] = []
    for axis in reversed(order):
        size, strides = tensors[0].shape[axis], [tensor.strides[axis] for tensor in tensors]
        if size == 1:
            continue
        if axes and strides == [stride * axes[-1][0] for stride in axes[-1][1:]]:
            axes[-1][0] *= size
        else:
            axes.append([size, *strides])
    return axes
