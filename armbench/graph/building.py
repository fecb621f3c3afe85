"""What every importer builds a file's operators from: the graph's ops, with NumPy's manners."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node, constant
from armbench.graph.ops import Shape
from armbench.support.errors import UnsupportedError

Operand = Node | float  # a number takes the dtype of the node beside it

VALUE_LIMIT = 2**31 - 1  # in one tensor
PIECE_LIMIT = 512
LENGTH_LIMIT = 1 << 20  # of an axis whose indices are worked out one by one
MOST_CUTS = 6  # more tensors than this are no help in a message
DEPTH_TO_SPACE, SPACE_TO_DEPTH = (0, 3, 4, 1, 5, 2), (0, 3, 5, 1, 2, 4)  # as transposes


def supported(condition: object, what: str) -> None:
    if not condition:
        raise UnsupportedError(f"{what} is not supported")


def cut_hint(tensors: Sequence[str]) -> str:
    """The end of a refusal, given the tensors with which the part that can be imported ends."""
    helpful = 0 < len(tensors) <= MOST_CUTS and all(tensors)
    return f" (--outputs can cut the model at {', '.join(map(repr, tensors))})" if helpful else ""


def from_start(axis: int, rank: int) -> int:
    ops.expect(-rank <= axis < rank, f"axis {axis} is outside {rank} dimensions")
    return axis % rank


def file_weight(model_name: str, name: str, shape: Shape, load: Callable[[], np.ndarray]) -> Node:
    """A float tensor of a model's file, which is read only when it is needed."""
    folder, stem = (re.sub(r"[^\w.-]", "_", part, flags=re.ASCII)[-200:] for part in (model_name, name))
    fingerprint = cache(lambda: hashlib.sha256(np.ascontiguousarray(load()).data).hexdigest())
    return Node(ops.Constant(shape, load, fingerprint, "file", f"/cnn_data/{folder}_model/{stem}.npy"))


class Builder:
    """Makes the nodes of one layer. `computed` holds the nodes that depend on an input, and grows as they are made."""

    def __init__(self, layer: str, computed: set[Node]) -> None:
        self.layer, self.computed = layer, computed

    def op(self, op: ops.Op, *inputs: Node) -> Node:
        varies = not self.computed.isdisjoint(inputs)
        node = Node(op, inputs, (self.layer,) if varies else ())
        supported(node.size <= VALUE_LIMIT, f"a tensor of shape {node.shape}")
        if varies:
            self.computed.add(node)
        return node

    def reshape(self, x: Node, shape: Sequence[int]) -> Node:
        """One length may be -1, for whatever is left."""
        if list(shape).count(-1) == 1:
            shape = [x.size // max(-math.prod(shape), 1) if length == -1 else length for length in shape]
        return x if x.shape == tuple(shape) else self.op(ops.Reshape(tuple(shape)), x)

    def with_axis(self, x: Node, axis: int) -> Node:
        axis = from_start(axis, len(x.shape) + 1)
        return self.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))

    def without_axes(self, x: Node, axes: Iterable[int]) -> Node:
        dropped = {from_start(axis, len(x.shape)) for axis in axes}
        return self.reshape(x, [length for axis, length in enumerate(x.shape) if axis not in dropped])

    def squeeze(self, x: Node, axes: Sequence[int] | None) -> Node:
        return self.without_axes(x, axes or [axis for axis, length in enumerate(x.shape) if length == 1])

    def with_rank(self, x: Node, rank: int) -> Node:
        return self.reshape(x, (1,) * (rank - len(x.shape)) + x.shape)

    def transpose(self, x: Node, axes: Sequence[int]) -> Node:
        return x if tuple(axes) == tuple(range(len(x.shape))) else self.op(ops.Transpose(tuple(axes)), x)

    def matrices_transposed(self, x: Node) -> Node:
        rank = len(x.shape)
        return self.transpose(x, (*range(rank - 2), rank - 1, rank - 2))

    def swap_channels(self, weights: Node, groups: int) -> Node:
        """A deconvolution's weights (a, b / groups, kh, kw) as (b, a / groups, kh, kw)."""
        if groups == 1:
            return self.transpose(weights, (1, 0, 2, 3))
        a, b, *kernel = weights.shape
        grouped = self.transpose(self.reshape(weights, (groups, a // groups, b, *kernel)), (0, 2, 1, 3, 4))
        return self.reshape(grouped, (groups * b, a // groups, *kernel))

    def deconv(self, x: Node, weights: Node, bias: Sequence[Node], op: ops.Deconv) -> Node:
        """A crop at the end of an axis may be negative. Past the kernel's reach, there is only the bias."""
        beyond = tuple((0, max(-after, 0)) for _, after in op.crops)
        if beyond == ops.NO_PADS:
            return self.op(op, x, weights, *bias)
        within = replace(op, crops=tuple((before, max(after, 0)) for before, after in op.crops))
        y = self.op(ops.Pad((*ops.NO_PADS, *beyond)), self.op(within, x, weights))
        return self.binary("add", y, self.reshape(bias[0], (1, y.shape[1], 1, 1))) if bias else y

    def cast(self, x: Node, dtype: str) -> Node:
        return x if x.dtype == dtype else self.op(ops.Cast(dtype), x)

    def unary(self, kind: Any, x: Node, a: float = 0.0, b: float = 0.0) -> Node:
        return self.op(ops.Unary(kind, a, b), x)

    def binary(self, kind: Any, a: Operand, b: Operand) -> Node:
        return self.op(ops.Binary(kind), *self._aligned(a, b))

    def compare(self, kind: Any, a: Operand, b: Operand) -> Node:
        return self.op(ops.Compare(kind), *self._aligned(a, b))

    def where(self, condition: Node, a: Operand, b: Operand) -> Node:
        return self.op(ops.Where(), *self._aligned(condition, a, b))

    def _aligned(self, *operands: Operand) -> list[Node]:
        nodes = [x for x in operands if isinstance(x, Node)]
        rank, dtype = max(len(x.shape) for x in nodes), nodes[-1].dtype
        return [
            self.with_rank(x, rank) if isinstance(x, Node) else constant(np.full([1] * rank, x), dtype)
            for x in operands
        ]

    def scaled(self, x: Node, factor: float) -> Node:
        return x if factor == 1 else self.binary("mul", x, factor)

    def logical_not(self, x: Node) -> Node:
        return self.compare("equal", x, False)

    def abs(self, x: Node) -> Node:
        return self.unary("abs", x) if x.dtype == ops.FLOAT else self.binary("mul", x, self.sign(x))

    def reduce(self, kind: Any, x: Node, axes: Shape) -> Node:
        """Booleans count as 0 and 1."""
        numbers = self.cast(x, "int32") if x.dtype == ops.BOOL else x
        return self.cast(self.op(ops.Reduce(kind, axes), numbers), x.dtype)

    def ceil(self, x: Node) -> Node:
        return self.scaled(self.unary("floor", self.scaled(x, -1)), -1)

    def sign(self, x: Node) -> Node:
        above, below = (self.cast(self.compare("less", *pair), x.dtype) for pair in ((0, x), (x, 0)))
        return self.binary("sub", above, below)

    def log_softmax(self, x: Node, axis: int) -> Node:
        x = self.binary("sub", x, self.op(ops.Reduce("max", (axis,)), x))
        total = self.op(ops.Reduce("sum", (axis,)), self.unary("exp", x))
        return self.binary("sub", x, self.unary("log", total))

    def matmul(self, a: Node, b: Node) -> Node:
        """As NumPy's. A stored matrix becomes the weights of a Dense."""
        ops.expect(a.shape and b.shape, "cannot multiply scalars as matrices")
        if len(b.shape) == 1:
            return self.reshape(self.matmul(a, self.reshape(b, (*b.shape, 1))), a.shape[:-1])
        if len(b.shape) == 2 and b not in self.computed:
            rows = self.reshape(a, (a.size // a.shape[-1], a.shape[-1]))
            return self.reshape(self.op(ops.Dense(), rows, self.transpose(b, (1, 0))), (*a.shape[:-1], b.shape[1]))
        product = self.op(ops.MatMul(), *self._aligned(a, b))
        return product if len(a.shape) > 1 else self.reshape(product, (*b.shape[:-2], b.shape[-1]))

    def running_sum(self, x: Node, axis: int, exclusive: bool = False, reverse: bool = False) -> Node:
        """Each pass adds the sums so far to those twice as far along, so a length of n takes log2(n) of them."""
        length = x.shape[axis]

        def shifted(y: Node, by: int) -> Node:
            kept = self.take(y, range(by, length) if reverse else range(length - by), axis)
            pad = (0, by) if reverse else (by, 0)
            return self.op(ops.Pad(tuple(pad if i == axis else (0, 0) for i in range(len(x.shape)))), kept)

        if exclusive:
            x = shifted(x, 1) if length > 1 else self.scaled(x, 0)
        for power in range(math.ceil(math.log2(length))):
            x = self.binary("add", x, shifted(x, 1 << power))
        return x

    def join(self, pieces: Sequence[Node], axis: int) -> Node:
        return pieces[0] if len(pieces) == 1 else self.op(ops.Concat(axis), *pieces)

    def take(self, x: Node, indices: Sequence[int] | np.ndarray, axis: int) -> Node:
        """The entries at `indices` along an axis: as the fewest slices, which every runtime has, or else a Gather."""
        ops.expect(len(indices), "gives an empty tensor")
        forward = isinstance(indices, range) and indices.step > 0
        supported(forward or len(indices) <= LENGTH_LIMIT, f"taking more than {LENGTH_LIMIT:,} entries")
        runs = [indices] if forward and isinstance(indices, range) else _runs(indices)
        if len(runs) > PIECE_LIMIT:
            ops.expect(0 <= min(indices) <= max(indices) < x.shape[axis], f"an index is outside {x.shape}")
            return self.op(ops.Gather(axis), x, constant(indices, "int32"))
        whole = [range(length) for length in x.shape]
        pieces = {
            run: x if run == whole[axis] else self.op(ops.Slice((*whole[:axis], run, *whole[axis + 1 :])), x)
            for run in runs
        }
        return self.join([pieces[run] for run in runs], axis)

    def tile(self, x: Node, counts: Sequence[int]) -> Node:
        for axis, count in enumerate(counts):
            supported(1 <= count <= PIECE_LIMIT, f"repeating {count} times")
            x = self.join([x] * count, axis)
        return x

    def expand(self, x: Node, shape: Sequence[int]) -> Node:
        """Broadcast `x` and `shape` against each other."""
        shape = np.broadcast_shapes(x.shape, tuple(shape))
        x = self.with_rank(x, len(shape))
        for axis, length in enumerate(shape):
            if length != x.shape[axis]:
                supported(length <= LENGTH_LIMIT, f"repeating {length} times")
                ones = constant(np.ones([length if i == axis else 1 for i in range(len(shape))]), x.dtype)
                x = self.compare("and", x, ones) if x.dtype == ops.BOOL else self.binary("mul", x, ones)
        return x

    def depth_to_space(self, x: Node, block: int, depth_first: bool = False) -> Node:
        """With `depth_first`, the channels of `x` count (depth, row, column), and otherwise (row, column, depth)."""
        n, depth, height, width = x.shape
        depth //= block * block
        if depth_first:
            blocks = self.transpose(self.reshape(x, (n, depth, block, block, height, width)), (0, 1, 4, 2, 5, 3))
        else:
            blocks = self.transpose(self.reshape(x, (n, block, block, depth, height, width)), DEPTH_TO_SPACE)
        return self.reshape(blocks, (n, depth, height * block, width * block))

    def space_to_depth(self, x: Node, block: int) -> Node:
        n, depth, height, width = x.shape
        blocks = self.reshape(x, (n, depth, height // block, block, width // block, block))
        shape = (n, depth * block**2, height // block, width // block)
        return self.reshape(self.transpose(blocks, SPACE_TO_DEPTH), shape)


def _runs(indices: Sequence[int] | np.ndarray) -> list[range]:
    runs: list[range] = []
    for index in map(int, indices):
        last = runs[-1] if runs else range(0)
        if last and index > last[-1] and (len(last) == 1 or index == last[-1] + last.step):
            runs[-1] = range(last[0], index + 1, index - last[-1])
        else:
            runs.append(range(index, index + 1))
    return runs
