"""One ONNX node as its converter sees it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from armbench.graph import ops
from armbench.graph.building import Builder, file_weight, from_start, supported
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.ops import Shape
from armbench.graph.reference import evaluate

# An array is a constant that only the importer needs so far (a shape, an index, a scalar), or an empty tensor.
Value = Node | np.ndarray
Converter = Callable[["Call"], Value | Sequence[Value]]

# The graph's dtype for each of ONNX's types that it has. A float16 file is computed in float32.
DTYPES: dict[int, str] = {
    onnx.TensorProto.FLOAT: ops.FLOAT,
    onnx.TensorProto.FLOAT16: ops.FLOAT,
    onnx.TensorProto.BOOL: ops.BOOL,
    **{getattr(onnx.TensorProto, f"INT{bits}"): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(onnx.TensorProto, f"UINT{bits}"): f"uint{bits}" for bits in (8, 16, 32)},
}


def widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype == np.float16 else array


class Tensors(dict[str, Value]):
    """The values of a file's tensors, by name. `computed` holds the nodes that depend on an input.

    `real_values` has, for the integers that a QuantizeLinear gave, the Quantize node that they stand for.
    """

    def __init__(self, model_name: str) -> None:
        super().__init__()
        self.computed: set[Node] = set()
        self.real_values: dict[Node, Node] = {}
        self._model_name = model_name

    def weight(self, name: str, shape: Shape, load: Callable[[], np.ndarray]) -> Node:
        return file_weight(self._model_name, name, shape, load)

    def is_computed(self, name: str) -> bool:
        return isinstance(value := self[name], Node) and value in self.computed

    def node(self, name: str) -> Node:
        value = self[name]
        if isinstance(value, Node):
            return value
        supported(value.dtype.name in DTYPES.values(), f"the {value.dtype} tensor '{name}'")
        if value.ndim == 0 or value.dtype != np.float32:
            return constant(value, value.dtype.name)
        self[name] = node = self.weight(name, value.shape, lambda: value)
        return node

    def array(self, name: str) -> np.ndarray:
        supported(not self.is_computed(name), f"computing '{name}' at run time")
        value = self[name]
        return evaluate(Graph(name, {}, {name: value}), {})[name] if isinstance(value, Node) else value


class Call(Builder):
    """Reading an attribute takes it out of `unread`; whatever is left there stops the import."""

    def __init__(self, proto: onnx.NodeProto, layer: str, opset: int, tensors: Tensors) -> None:
        super().__init__(layer, tensors.computed)
        self.proto, self.opset, self.tensors = proto, opset, tensors
        self.unread = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in proto.attribute}

    def attribute(self, name: str, default: Any = None) -> Any:
        value = self.unread.pop(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def ignore(self, *names: str) -> None:
        """For attributes that cannot change the answer."""
        for name in names:
            self.attribute(name)

    def choice(self, name: str, default: Any, *others: Any) -> Any:
        value = self.attribute(name, default)
        supported(value in (default, *others), f"{name}={value}")
        return value

    def has(self, index: int) -> bool:
        return index < len(self.proto.input) and bool(self.proto.input[index])

    def is_computed(self, index: int) -> bool:
        return self.tensors.is_computed(self.proto.input[index])

    def value(self, index: int) -> Value:
        return self.tensors[self.proto.input[index]]

    def input(self, index: int) -> Node:
        return self.tensors.node(self.proto.input[index])

    def array(self, index: int) -> np.ndarray:
        return self.tensors.array(self.proto.input[index])

    def weight(self, index: int) -> Node:
        supported(not self.is_computed(index), "a weight that is computed at run time")
        return self.input(index)

    def shape(self, index: int) -> Shape:
        return self.value(index).shape

    def setting(self, name: str, index: int, default: Any = None) -> Any:
        """A flat list that is an attribute in older opsets and a constant input in newer ones."""
        value = self.array(index) if self.has(index) else self.attribute(name)
        return default if value is None or not np.size(value) else np.ravel(value).tolist()

    @property
    def x(self) -> Node:
        return self.input(0)

    @property
    def inputs(self) -> list[Node]:
        return [self.input(index) for index in range(len(self.proto.input))]

    def axis(self, axis: int, rank: int | None = None) -> int:
        return from_start(axis, len(self.x.shape) if rank is None else rank)
