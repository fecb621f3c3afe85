"""Layers that join sub-streams."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from armbench.frontend.builder import Builder, Layer, Tail
from armbench.frontend.enums import BranchMergeMethod, DataLayout, DataLayoutDimension, EltwiseOperation
from armbench.frontend.infos import ConcatLayerDescriptor
from armbench.frontend.stream import StreamBase
from armbench.graph import ops
from armbench.support.errors import UsageError


class ConcatLayer(Layer):
    """(sub1, sub2, ...) joins channels; a ConcatLayerDescriptor before them chooses another axis."""

    _stem = "concat"
    descriptor: ConcatLayerDescriptor

    def __init__(self, *arguments: ConcatLayerDescriptor | StreamBase) -> None:
        described = bool(arguments) and isinstance(arguments[0], ConcatLayerDescriptor)
        self.descriptor = cast(Any, arguments[0]) if described else ConcatLayerDescriptor()
        self._branches = arguments[described:]

    def _build(self, b: Builder) -> Tail:
        axis, tails = self.descriptor.axis, [tail for tail in _tails(b, self._branches) if not tail.is_output]
        ops.expect(tails, "has no branch to join")
        if len(tails) == 1:
            return tails[0]
        if all(len(tail.node.shape) == 2 for tail in tails):  # dense layers' outputs, which are joined side by side
            fastest = DataLayoutDimension.CHANNEL if tails[0].layout == DataLayout.NHWC else DataLayoutDimension.WIDTH
            across = axis in (DataLayoutDimension.CHANNEL, fastest)
            return Tail(b.op(ops.Concat(int(across)), *(tail.node for tail in tails)), tails[0].layout)
        return Tail(b.op(ops.Concat(axis.value), *(b.with_rank(4, tail) for tail in tails)), tails[0].layout)


@dataclass
class EltwiseLayer(Layer):
    sub_stream0: StreamBase
    sub_stream1: StreamBase
    op: EltwiseOperation
    _stem = "eltwise"

    def _build(self, b: Builder) -> Tail:
        return _combine(b, ops.Binary(cast(Any, self.op.value)), [self.sub_stream0, self.sub_stream1])


@dataclass
class PReluLayer(Layer):
    sub_stream0: StreamBase
    sub_stream1: StreamBase
    _stem = "prelu"

    def _build(self, b: Builder) -> Tail:
        return _combine(b, ops.Binary("prelu"), [self.sub_stream0, self.sub_stream1])


class BranchLayer(Layer):
    """(merge_method, sub1, sub2, ...) or (sub): how ACL 18.05 spelled both Concat and an Eltwise sum."""

    _stem = "branch"

    def __init__(self, first: BranchMergeMethod | StreamBase, *rest: StreamBase) -> None:
        self._adds = first == BranchMergeMethod.ADD
        self._branches = rest if isinstance(first, BranchMergeMethod) else (first, *rest)

    def _build(self, b: Builder) -> Tail:
        return _combine(b, ops.Binary("add"), self._branches) if self._adds else ConcatLayer(*self._branches)._build(b)


def _tails(b: Builder, branches: Sequence[object]) -> list[Tail]:
    tails = []
    for branch in branches:
        if not isinstance(branch, StreamBase) or branch._network is not b.network or branch._tail is None:
            raise UsageError("takes sub-streams of this graph that have an input")
        tails.append(branch._tail)
    layouts = {tail.layout for tail in tails if len(tail.node.shape) == 4}
    ops.expect(len(layouts) <= 1, "cannot join an NCHW and an NHWC feature map; permute one first")
    return tails


def _combine(b: Builder, op: ops.Binary, branches: Sequence[StreamBase]) -> Tail:
    tails = _tails(b, branches)
    ops.expect(tails, "has no branch to join")
    widest = max(tails, key=lambda tail: len(tail.node.shape))
    nodes = [b.with_rank(len(widest.node.shape), Tail(tail.node, widest.layout)) for tail in tails]
    return Tail(functools.reduce(lambda x, y: b.op(op, x, y), nodes), widest.layout)
