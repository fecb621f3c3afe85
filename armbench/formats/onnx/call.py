"""One ONNX node as its converter sees it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx

from armbench.formats.sizes import VALUE_LIMIT
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.ops import Shape
from armbench.graph.reference import evaluate
from armbench.support.errors import UnsupportedError

Value = Node | np.ndarray  # an array is a constant that only the importer needs so far: a shape, an index, a scalar
Converter = Callable[["Call"], Value | Sequence[Node]]

PIECE_LIMIT = 512
LENGTH_LIMIT = 1 << 20  # of an axis whose indices are worked out one by one


def supported(condition: object, what: str) -> None:
    if not condition:
        raise UnsupportedError(f"{what} is not supported")


class Tensors(dict[str, Value]):
    """The values of a file's tensors, by name. `computed` holds the nodes that depend on an input."""

    def __init__(self, model_name: str) -> None:
        super().__init__()
        self.computed: set[Node] = set()
        self._model_name = model_name

    def weight(self, name: str, shape: Shape, load: Callable[[], np.ndarray]) -> Node:
        folder, stem = (re.sub(r"[^\w.-]", "_", part, flags=re.ASCII)[-200:] for part in (self._model_name, name))
        fingerprint = cache(lambda: hashlib.sha256(np.ascontiguousarray(load()).data).hexdigest())
        return Node(ops.Constant(shape, load, fingerprint, "file", f"/cnn_data/{folder}_model/{stem}.npy"))

    def is_computed(self, name: str) -> bool:
        return isinstance(value := self[name], Node) and value in self.computed

    def node(self, name: str) -> Node:
        value = self[name]
        if isinstance(value, Node):
            return value
        supported(value.dtype == np.float32, f"the {value.dtype} tensor '{name}'")
        if value.ndim == 0:
            return constant(value.reshape(1))
        self[name] = node = self.weight(name, value.shape, lambda: value)
        return node

    def array(self, name: str) -> np.ndarray:
        supported(not self.is_computed(name), f"computing '{name}' at run time")
        value = self[name]
        return evaluate(Graph(name, {}, {name: value}), {})[name] if isinstance(value, Node) else value


class Call:
    """Reading an attribute takes it out of `unread`; whatever is left there stops the import."""

    def __init__(self, proto: onnx.NodeProto, layer: str, opset: int, tensors: Tensors) -> None:
        self.proto, self.layer, self.opset, self.tensors = proto, layer, opset, tensors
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

    def input(self, index: int) -> Node:
        return self.tensors.node(self.proto.input[index])

    def weight(self, index: int) -> Node:
        supported(not self.tensors.is_computed(self.proto.input[index]), "a weight that is computed at run time")
        return self.input(index)

    def shape(self, index: int) -> Shape:
        """Unlike a node's shape, this is () for a scalar."""
        return self.tensors[self.proto.input[index]].shape

    def setting(self, name: str, index: int, default: Any = None) -> Any:
        """A flat list that is an attribute in older opsets and a constant input in newer ones."""
        value = self.tensors.array(self.proto.input[index]) if self.has(index) else self.attribute(name)
        return default if value is None or not np.size(value) else np.ravel(value).tolist()

    @property
    def x(self) -> Node:
        return self.input(0)

    @property
    def inputs(self) -> list[Node]:
        return [self.input(index) for index in range(len(self.proto.input))]

    def axis(self, axis: int, rank: int | None = None) -> int:
        rank = len(self.x.shape) if rank is None else rank
        ops.expect(-rank <= axis < rank, f"axis {axis} is outside {rank} dimensions")
        return axis % rank

    def op(self, op: ops.Op, *inputs: Node) -> Node:
        if self.tensors.computed.isdisjoint(inputs):
            return Node(op, inputs)
        node = Node(op, inputs, (self.layer,))
        supported(node.size <= VALUE_LIMIT, f"a tensor of shape {node.shape}")
        self.tensors.computed.add(node)
        return node

    def reshape(self, x: Node, shape: Sequence[int]) -> Node:
        supported(shape, "a scalar result")
        return x if x.shape == tuple(shape) else self.op(ops.Reshape(tuple(shape)), x)

    def transpose(self, x: Node, axes: Sequence[int]) -> Node:
        return x if tuple(axes) == tuple(range(len(x.shape))) else self.op(ops.Transpose(tuple(axes)), x)

    def unary(self, kind: Any, x: Node, a: float = 0.0, b: float = 0.0) -> Node:
        return self.op(ops.Unary(kind, a, b), x)

    def binary(self, kind: Any, a: Node | float, b: Node | float) -> Node:
        """With NumPy's broadcasting."""
        rank = max(len(x.shape) for x in (a, b) if isinstance(x, Node))
        nodes = [x if isinstance(x, Node) else constant(np.full([1] * rank, x)) for x in (a, b)]
        return self.op(ops.Binary(kind), *(self.reshape(x, (1,) * (rank - len(x.shape)) + x.shape) for x in nodes))

    def scaled(self, x: Node, factor: float) -> Node:
        return x if factor == 1 else self.binary("mul", x, factor)

    def join(self, pieces: Sequence[Node], axis: int) -> Node:
        return pieces[0] if len(pieces) == 1 else self.op(ops.Concat(axis), *pieces)

    def take(self, x: Node, indices: Sequence[int] | np.ndarray, axis: int) -> Node:
        """The entries at `indices` along an axis, as the fewest slices."""
        runs = [indices] if isinstance(indices, range) and indices.step > 0 else _runs(indices)
        ops.expect(runs, "gives an empty tensor")
        whole = [range(length) for length in x.shape]
        pieces = {
            run: x if run == whole[axis] else self.op(ops.Slice((*whole[:axis], run, *whole[axis + 1 :])), x)
            for run in runs
        }
        return self.join([pieces[run] for run in runs], axis)


def _runs(indices: Sequence[int] | np.ndarray) -> list[range]:
    runs: list[range] = []
    for index in map(int, indices):
        last = runs[-1] if runs else range(0)
        if last and index > last[-1] and (len(last) == 1 or index == last[-1] + last.step):
            runs[-1] = range(last[0], index + 1, index - last[-1])
        else:
            runs.append(range(index, index + 1))
        supported(len(runs) <= PIECE_LIMIT, f"taking more than {PIECE_LIMIT} separate pieces")
    return runs
