"""One TFLite operator as its converter sees it.

A converter takes and gives tensors in the file's own layout. The graph computes feature maps in NCHW, so one of those
is a Transpose to NHWC of the node that computes it. Whatever wants NCHW looks through that Transpose, which then drops
out of the graph unless another operator needs the file's order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from armbench.formats.tflite.importing.source import TfliteFile, dtype_of, is_quantised, listed, name_of
from armbench.formats.tflite.importing.stored import grid_of, stored_node
from armbench.graph import ops
from armbench.graph.building import Builder, from_start, supported
from armbench.graph.graph import Graph, Node, in_order
from armbench.graph.ops import TO_NCHW, TO_NHWC, Shape
from armbench.graph.reference import evaluate

Converter = Callable[["Call"], Node | Sequence[Node]]

SETTING_LIMIT = 1 << 22  # values that may be worked through for a shape, an axis or a list of indices


class Tensors(dict[int, Node]):
    """The nodes of a subgraph's tensors, by number. `computed` holds the nodes that depend on an input."""

    def __init__(self, source: TfliteFile, subgraph: Any, computed: set[Node]) -> None:
        super().__init__()
        self.source, self.declared, self.computed = source, subgraph.tensors, computed
        self._made: dict[tuple[ops.Op, Node], Node] = {}

    def __missing__(self, number: int) -> Node:
        ops.expect(self.is_stored(number), f"nothing gives its input '{name_of(self.declared[number])}'")
        self[number] = stored_node(self.source, self.declared[number], number)
        return self[number]

    def is_stored(self, number: int) -> bool:
        return len(self.source.stored_bytes(self.declared[number])) > 0

    def once(self, op: ops.Op, x: Node) -> Node:
        """A node that is no layer's own, and that all who need it share."""
        if (op, x) not in self._made:
            self._made[op, x] = Node(op, (x,))
            if x in self.computed:
                self.computed.add(self._made[op, x])
        return self._made[op, x]

    def reordered(self, x: Node, axes: Shape) -> Node:
        """A transpose that only serves the layout, and that undoes an earlier one where it can."""
        x, axes = before_transposes(x, axes)
        return x if axes == tuple(range(len(x.shape))) else self.once(ops.Transpose(axes), x)


def before_transposes(x: Node, axes: Shape) -> tuple[Node, Shape]:
    """Another way to transpose `x`, from further back. An input's own Transpose stays: it declares the layout."""
    if not isinstance(x.op, ops.Transpose) or (x.op.axes == TO_NCHW and isinstance(x.inputs[0].op, ops.Input)):
        return x, axes
    ops.Transpose(axes).output_shape(x.shape)
    return x.inputs[0], tuple(x.op.axes[axis] for axis in axes)


def is_feature_map(x: Node) -> bool:
    return x.op == ops.Transpose(TO_NHWC)


class Order:
    """The order of axes in which to do an op that works in any: NCHW if its largest computed operand is held so."""

    def __init__(self, tensors: Tensors, *operands: Node) -> None:
        self._tensors, self.rank = tensors, max(len(x.shape) for x in operands)
        largest = max(operands, key=lambda x: (x in tensors.computed, x.size, is_feature_map(x)))
        self._planar = self.rank == 4 and is_feature_map(largest)
        self._axes = TO_NCHW if self._planar else tuple(range(self.rank))

    def into(self, x: Node) -> Node:
        if not self._planar:
            return x
        if len(x.shape) < 4:
            x = self._tensors.once(ops.Reshape((1,) * (4 - len(x.shape)) + x.shape), x)
        return self._tensors.reordered(x, TO_NCHW)

    def back(self, y: Node) -> Node:
        return self._tensors.once(ops.Transpose(TO_NHWC), y) if self._planar else y

    def axis(self, axis: int) -> int:
        """Where one of the file's axes now is."""
        return self._axes.index(from_start(axis, self.rank))

    def arranged(self, per_axis: Sequence[Any]) -> list[Any]:
        ops.expect(len(per_axis) == self.rank, f"{len(per_axis)} settings do not fit {self.rank} dimensions")
        return [per_axis[axis] for axis in self._axes]


class Call(Builder):
    def __init__(self, operator: Any, layer: str, tensors: Tensors) -> None:
        super().__init__(layer, tensors.computed)
        self.operator, self.tensors = operator, tensors
        self.outputs = [tensors.declared[number] for number in listed(operator.outputs)]
        self._inputs: list[int] = listed(operator.inputs)

    def option(self, name: str) -> Any:
        """LiteRT reads 0 for every option of an operator that has no table of them."""
        return getattr(self.operator.builtinOptions, name, 0)

    def has(self, index: int) -> bool:
        return index < len(self._inputs) and self._inputs[index] >= 0

    def declared(self, index: int) -> Any:
        """The file's own table for an input."""
        return self.tensors.declared[self._inputs[index]]

    def input(self, index: int) -> Node:
        """Quantised weights keep their scales only for an operator that works in integers."""
        ops.expect(self.has(index), f"lacks its input {index}")
        node = self.tensors[self._inputs[index]]
        in_integers = isinstance(node.op, ops.Constant) and is_quantised(self.outputs[0])
        grid = grid_of(self.declared(index)) if in_integers else None
        return self.tensors.once(grid, node) if grid else node

    @property
    def x(self) -> Node:
        return self.input(0)

    @property
    def inputs(self) -> list[Node]:
        return [self.input(index) for index in range(len(self._inputs))]

    @property
    def dtype(self) -> str:
        """Of the first output."""
        return graph_dtype(self.outputs[0])

    def weight(self, index: int) -> Node:
        supported(self.input(index) not in self.computed, "a weight that is computed at run time")
        return self.input(index)

    def setting(self, index: int) -> list[Any]:
        """The `values` of an input that holds lengths, axes or indices."""
        ops.expect(self.is_empty(index) or ops.is_integer(self.input(index).dtype), f"input {index} must be integers")
        return self.values(index)

    def values(self, index: int) -> list[Any]:
        """The values of an input that must not vary, as a flat list."""
        if self.is_empty(index):
            return []
        node = self.input(index)
        supported(node not in self.computed, f"computing its input {index} at run time")
        supported(sum(x.size for x in in_order([node])) <= SETTING_LIMIT, f"an input {index} of such a size")
        return list(np.ravel(evaluate(Graph("", {}, {"": node}), {})[""]).tolist())

    def is_empty(self, index: int) -> bool:
        return self._inputs[index] not in self.tensors and 0 in listed(self.declared(index).shape)

    def order(self, *operands: Node) -> Order:
        return Order(self.tensors, *operands)

    def pointwise(self, function: Callable[..., Node], *operands: Node) -> Node:
        order = self.order(*operands)
        return order.back(function(*map(order.into, operands)))

    def to_nchw(self, x: Node) -> Node:
        return self.tensors.reordered(x, TO_NCHW)

    def to_nhwc(self, x: Node) -> Node:
        return self.tensors.once(ops.Transpose(TO_NHWC), x)

    def reshape(self, x: Node, shape: Sequence[int]) -> Node:
        """A feature map that is one pixel, or one channel, has the same bytes in either layout."""
        same_bytes = is_feature_map(x) and x.size // x.shape[0] in (x.shape[3], x.shape[1] * x.shape[2])
        if same_bytes and x.shape != tuple(shape):
            x = x.inputs[0]
        return super().reshape(x, shape)


def graph_dtype(tensor: Any) -> str:
    return ops.FLOAT if is_quantised(tensor) else dtype_of(tensor)
