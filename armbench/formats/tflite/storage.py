"""Where each node's value is in a TFLite file that is being written, and the moves that put it in another order."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from armbench.formats.tflite.file import Operator, Tensor
from armbench.graph import ops
from armbench.graph.graph import Node, stored_values
from armbench.graph.layout import Layout
from armbench.graph.ops import Shape

Value = tuple[Tensor, Layout]  # the tensor has the layout's bytes, in any shape

HALF = "float16"


def layout_of(node: Node, order: Shape | None) -> Layout:
    return Layout(node.shape, order) if order else Layout.plain(node.shape)


class Storage:
    """A scalar has the shape (1,) here, which every kernel takes. `layer` names the tensors that are made next."""

    def __init__(self, half: bool, in_f32: Collection[str]) -> None:
        self.operators: list[Operator] = []
        self.values: dict[Node, Value] = {}
        self.layer = ""
        self._half, self._in_f32 = half, in_f32
        self._widened: dict[Tensor, Tensor] = {}
        self._moves: dict[tuple[Any, ...], Tensor] = {}
        self._derived: dict[tuple[Node, Layout | None], Value] = {}

    def add_input(self, node: Node, order: Shape | None) -> Tensor:
        layout = layout_of(node, order)
        self.values[node] = Tensor("input", layout.stored_shape, node.dtype), layout
        return self.values[node][0]

    def add(
        self, kind: str, shape: Shape, inputs: Iterable[Tensor], table: str = "", dtype: str = "", /, **options: Any
    ) -> Tensor:
        """The output has the first input's dtype, unless another is given."""
        operands = tuple(map(self._widen, inputs))
        output = Tensor(self.layer, shape or (1,), dtype or operands[0].dtype)
        self.operators.append(Operator(kind, operands, output, table, options))
        return output

    def _widen(self, tensor: Tensor) -> Tensor:
        if tensor.load and tensor.dtype == HALF and tensor not in self._widened:
            self._widened[tensor] = Tensor(tensor.name, tensor.shape)
            self.operators.append(Operator("DEQUANTIZE", (tensor,), self._widened[tensor], version=3))
        return self._widened.get(tensor, tensor)

    def integers(self, values: Any) -> Tensor:
        array = np.array(values, np.int32)
        return Tensor(f"{self.layer}.indices", array.shape, "int32", lambda: array)

    def copy(self, tensor: Tensor, shape: Shape) -> Tensor:
        """A new tensor of exactly this shape, even a scalar's."""
        if shape:
            return self.add("RESHAPE", shape, [tensor, self.integers(shape)], "Reshape", newShape=list(shape))
        tensor = self._widen(tensor)
        self.operators.append(Operator("SQUEEZE", (tensor,), Tensor(self.layer, (), tensor.dtype), "Squeeze"))
        return self.operators[-1].output

    def with_shape(self, tensor: Tensor, shape: Shape) -> Tensor:
        shape = shape or (1,)
        if tensor.shape == shape:
            return tensor
        if tensor.load:
            return replace(tensor, shape=shape)
        if (tensor, shape) not in self._moves:
            self._moves[tensor, shape] = self.copy(tensor, shape)
        return self._moves[tensor, shape]

    def moved(self, value: Value, wanted: Layout) -> Tensor:
        """The value's bytes in another order, transposing only if they differ."""
        tensor, layout = value
        if layout.long_axes == wanted.long_axes:
            return tensor
        source, axes = self.with_shape(tensor, layout.stored_shape), tuple(map(layout.order.index, wanted.order))
        key = source, "transposed", axes
        if key not in self._moves:
            self._moves[key] = self.add("TRANSPOSE", wanted.stored_shape, [source, self.integers(axes)])
        return self._moves[key]

    def reshaped(self, value: Value, shape: Shape) -> Value:
        before, after = value[1].reshaped(shape)
        if before.long_axes != value[1].long_axes and len(shape) < 4:
            # The data must move anyway, so it goes to the order that a sequence's or a matrix's readers want.
            before, after = Layout.plain(value[1].shape), Layout.plain(shape)
        return self.moved(value, before), after

    def value(self, node: Node, layout: Layout | None = None) -> Value:
        """A node's value. A weight is stored once, in the `layout` that its first user wants."""
        source = stored_values(node)
        if source and source.origin == "derived":
            if (node, layout) not in self._derived:
                self._derived[node, layout] = self._constant(node, source, layout or Layout.plain(node.shape))
            return self._derived[node, layout]
        if source and node not in self.values:
            self.values[node] = self._constant(node, source, layout or Layout.plain(node.shape))
        return self.values[node]

    def _constant(self, node: Node, source: ops.Constant, view: Layout) -> Value:
        grid = node.op if isinstance(node.op, ops.Quantize) else None
        halved = self._half and self.layer not in self._in_f32 and node.dtype == ops.FLOAT and not grid

        def load() -> np.ndarray:
            values = grid.values(grid.steps(source.load())) if grid else source.load()
            return (_within_half(values) if halved else values).reshape(view.shape).transpose(view.order)

        name, dtype = f"{self.layer}.constant", HALF if halved else node.dtype
        return Tensor(name, view.stored_shape or (1,), dtype, load, grid and _as_stored(grid, node, view)), view

    def bytes_as(self, node: Node, layout: Layout) -> Tensor:
        return self.moved(self.reshaped(self.value(node, layout), layout.shape), layout)

    def stored(self, node: Node, order: Shape | None = None) -> Tensor:
        """A tensor that holds the node's axes in `order`."""
        layout = layout_of(node, order)
        return self.with_shape(self.bytes_as(node, layout), layout.stored_shape)


def _as_stored(grid: ops.Quantize, node: Node, view: Layout) -> ops.Quantize | None:
    """Kernels take several scales only along a weight's first axis, which is that of the layer's outputs."""
    if len(grid.scales) == 1:
        return grid
    return replace(grid, axis=view.order.index(0)) if grid.axis == 0 and view.shape[0] == node.shape[0] else None


def _within_half(values: np.ndarray) -> np.ndarray:
    """Attention masks multiply by the lowest float32. As an infinity it would turn the zeros into NaN."""
    limit = float(np.finfo(HALF).max)
    if -limit <= values.min() and values.max() <= limit:
        return values
    return np.where(np.isinf(values), values, values.clip(-limit, limit))
