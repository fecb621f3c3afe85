"""Turns a chain of reshapes and transposes into one transpose, which needs one copy at most.

MobileViT cuts its maps into patches with such a chain. Step by step, a reshape that joins the channels to the rows
forces a copy in which they are no longer last, and later layers need more copies to undo it.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.ops import Shape
from armbench.graph.rewrite import Rewriter

MOST_FACTORS = 8  # The axes that a kernel can walk.


class _Factor(NamedTuple):
    """Part of an axis of the chain's input. `stride` is its step among that input's numbers, counted in order."""

    stride: int
    length: int


def as_one_shuffle(rewriter: Rewriter, node: Node) -> Node:
    """The input's axes are only split, then transposed, and only then joined."""
    if not isinstance(node.op, ops.Reshape) or not node.size:
        return node
    steps, x = [node], node.inputs[0]
    while isinstance(x.op, ops.Reshape | ops.Transpose) and not x.activation and rewriter.used_once(x):
        steps.insert(0, x)
        x = x.inputs[0]
    if sum(isinstance(step.op, ops.Reshape) for step in steps) < 2:
        return node
    factors = _factors_after(x.shape, steps)
    if not factors or len(factors) > MOST_FACTORS:
        return node
    in_order = sorted(factors, reverse=True)
    split = rewriter.reshape(x, tuple(factor.length for factor in in_order))
    shuffled = rewriter.transpose(split, tuple(map(in_order.index, factors)))
    return replace(node, inputs=(shuffled,), layers=tuple(name for step in steps for name in step.layers))


def _factors_after(shape: Shape, steps: list[Node]) -> list[_Factor] | None:
    """The factors in the order that the steps leave them, or None if a transposed axis cuts across one."""
    factors = [_Factor(math.prod(shape[axis + 1 :]), length) for axis, length in enumerate(shape) if length > 1]
    for step in steps:
        if isinstance(step.op, ops.Transpose):
            axes = _by_axis(factors, step.inputs[0].shape)
            if axes is None:
                return None
            factors = list(itertools.chain(*(axes[axis] for axis in step.op.axes)))
    return factors


def _by_axis(factors: list[_Factor], shape: Shape) -> list[list[_Factor]] | None:
    """Deal the factors out to the axes of `shape`, splitting any that is longer than what its axis still lacks."""
    left, axes = list(factors), list[list[_Factor]]()
    for lacking in shape:
        axes.append([])
        while lacking > 1:
            stride, length = left.pop(0)
            taken = min(length, lacking)
            if length % taken or lacking % taken:
                return None
            axes[-1].append(_Factor(stride * length // taken, taken))
            if taken < length:
                left.insert(0, _Factor(stride, length // taken))
            lacking //= taken
    return axes
