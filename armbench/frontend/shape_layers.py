"""Layers that only move values. Their arguments count dimensions as TensorShape does, the fastest first."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from armbench.frontend.builder import Builder, Layer, Tail
from armbench.frontend.enums import DataLayout
from armbench.graph import ops
from armbench.graph.graph import Node


@dataclass
class FlattenLayer(Layer):
    _stem = "flatten"

    def _build(self, b: Builder) -> Node:
        x = b.declared()
        batch = x.shape[0] if len(x.shape) in (2, 4) else 1
        return b.reshape(x, (batch, x.size // batch))


@dataclass
class ReshapeLayer(Layer):
    """A shape that holds one sample gets the batch added."""

    shape: Sequence[int]
    _stem = "reshape"

    def _build(self, b: Builder) -> Tail:
        x, shape = b.declared(), tuple(self.shape)[::-1]
        ops.expect(1 <= len(shape) <= 4, f"needs one to four dimensions, not {tuple(self.shape)}")
        if len(shape) < 4 and x.shape[0] > 1 and math.prod(shape) * x.shape[0] == x.size:
            shape = (x.shape[0], *shape)
        elif len(shape) in (1, 3):
            shape = (1, *shape)
        return b.from_declared(b.reshape(x, shape))


@dataclass
class PermuteLayer(Layer):
    perm: Sequence[int]
    layout: DataLayout = DataLayout.UNKNOWN
    _stem = "permute"

    def _build(self, b: Builder) -> Tail:
        x = _declared(b, len(self.perm))
        last = len(x.shape) - 1
        axes = tuple(last - axis for axis in reversed((*self.perm, *range(len(self.perm), last + 1))))
        return b.from_declared(b.op(ops.Transpose(axes), x), None if self.layout == DataLayout.UNKNOWN else self.layout)


@dataclass
class PadLayer(Layer):
    padding: Sequence[tuple[int, int]]
    pad_value: float = 0.0
    _stem = "pad"

    def _build(self, b: Builder) -> Tail:
        x = _declared(b, len(self.padding))
        pads = [(before, after) for before, after in self.padding] + [(0, 0)] * (len(x.shape) - len(self.padding))
        return b.from_declared(b.op(ops.Pad(tuple(pads[::-1]), float(self.pad_value)), x))


@dataclass
class SliceLayer(Layer):
    """Any negative end means the end of that dimension, and dimensions that are left out stay whole."""

    starts: Sequence[int]
    ends: Sequence[int]
    _stem = "slice"

    def _build(self, b: Builder) -> Tail:
        x = _declared(b, max(len(self.starts), len(self.ends)))
        bounds = zip(x.shape[::-1], (*self.starts, 0, 0, 0, 0), (*self.ends, -1, -1, -1, -1), strict=False)
        ranges = [range(start, length if end < 0 else min(end, length)) for length, start, end in bounds]
        return b.from_declared(b.op(ops.Slice(tuple(ranges[::-1])), x))


@dataclass
class ChannelShuffleLayer(Layer):
    num_groups: int
    _stem = "shuffle"

    def _build(self, b: Builder) -> Node:
        x, groups = b.with_rank(4), self.num_groups
        n, c, h, w = x.shape
        ops.expect(groups > 0 and c % groups == 0, f"{c} channels do not split into {groups} groups")
        return b.reshape(b.op(ops.Transpose((0, 2, 1, 3)), b.reshape(x, (n, groups, c // groups, h * w))), x.shape)


@dataclass
class DepthToSpaceLayer(Layer):
    block_shape: int
    _stem = "depth_to_space"

    def _build(self, b: Builder) -> Node:
        x, side = b.with_rank(4), self.block_shape
        n, c, h, w = x.shape
        ops.expect(side > 0 and c % side**2 == 0, f"{c} channels do not fill blocks of {side}x{side}")
        # In NHWC this is a transpose of four axes, which old runtimes can do.
        rows = b.reshape(b.op(ops.Transpose(ops.TO_NHWC), x), (n * h, w, side, c // side))
        pixels = b.reshape(b.op(ops.Transpose((0, 2, 1, 3)), rows), (n, h * side, w * side, c // side**2))
        return b.op(ops.Transpose(ops.TO_NCHW), pixels)


def _declared(b: Builder, rank: int) -> Node:
    ops.expect(rank <= 4, f"takes at most four dimensions, not {rank}")
    return b.declared(Tail(b.with_rank(rank), b.tail.layout))
