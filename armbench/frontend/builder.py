"""What a layer uses to add itself to a network."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

import numpy as np

from armbench.formats.weight_files import stored_weight
from armbench.frontend.accessors import DummyAccessor, RandomAccessor, WeightsAccessor
from armbench.frontend.enums import DataLayout
from armbench.graph import ops
from armbench.graph.graph import Node, scalar
from armbench.graph.model import Hints, InputSpec
from armbench.graph.ops import Shape
from armbench.graph.weights import Role, Weights
from armbench.support.errors import UsageError

_Layer = TypeVar("_Layer", bound="Layer")


@dataclass(frozen=True)
class Tail:
    """The end of a stream. A four-axis `node` is always NCHW; `layout` is how the model declares it."""

    node: Node
    layout: DataLayout
    is_output: bool = False

    @property
    def permuted(self) -> bool:
        return self.layout == DataLayout.NHWC and len(self.node.shape) == 4


@dataclass
class Network:
    """All that a stream and its sub-streams have built."""

    weights: Weights = field(default_factory=Weights)
    inputs: dict[str, tuple[Node, InputSpec]] = field(default_factory=dict)
    outputs: dict[str, tuple[Node, DummyAccessor]] = field(default_factory=dict)
    trace_transforms: dict[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    hints: Hints = field(default_factory=Hints)
    _numbers: dict[tuple[str, int], int] = field(default_factory=dict)  # where each search for a name left off

    def free_name(self, layer: Layer) -> str:
        """ACL lets names repeat or be empty; profiles and traces need each layer to have its own."""
        stem, first = layer._stem, 1
        if layer.name or layer._stem in ("input", "output"):
            plain = layer.name or layer._stem
            if plain not in self.names:
                return plain
            stem, first = f"{plain}_", 2
        number = self._numbers.get((stem, first), first)
        while f"{stem}{number}" in self.names:
            number += 1
        self._numbers[stem, first] = number
        return f"{stem}{number}"


class Layer:
    """Anything that can follow `<<`, other than a hint."""

    _stem: ClassVar[str] = "layer"
    name = ""

    def set_name(self: _Layer, name: str) -> _Layer:
        self.name = str(name)
        return self

    def _build(self, b: Builder) -> Node | Tail:
        """Add the layer's nodes. A bare node keeps the stream's layout."""
        raise NotImplementedError


@dataclass
class Builder:
    """Makes the nodes of one layer."""

    network: Network
    name: str
    previous: Tail | None
    convolution_method: str

    @property
    def tail(self) -> Tail:
        if self.previous is None:
            raise UsageError("has no input: start the stream with an InputLayer")
        return self.previous

    @property
    def x(self) -> Node:
        return self.tail.node

    def op(self, op: ops.Op, *inputs: Node) -> Node:
        return Node(op, inputs, (self.name,))

    def reshape(self, x: Node, shape: Shape) -> Node:
        return x if x.shape == shape else self.op(ops.Reshape(shape), x)

    def affine(self, x: Node, scale: float, shift: float = 0.0) -> Node:
        x = x if scale == 1 else self.op(ops.Binary("mul"), x, scalar(scale, x))
        return x if shift == 0 else self.op(ops.Binary("add"), x, scalar(shift, x))

    def square(self, x: Node) -> Node:
        return self.op(ops.Binary("mul"), x, x)

    def declared(self, tail: Tail | None = None) -> Node:
        """The tail with its axes as the model declares them, for layers that count axes or elements."""
        tail = tail or self.tail
        return self.op(ops.Transpose(ops.TO_NHWC), tail.node) if tail.permuted else tail.node

    def from_declared(self, node: Node, layout: DataLayout | None = None) -> Tail:
        tail = Tail(node, layout or self.tail.layout)
        return Tail(self.op(ops.Transpose(ops.TO_NCHW), node), tail.layout) if tail.permuted else tail

    def with_rank(self, rank: int, tail: Tail | None = None) -> Node:
        """The tail with more axes: to ACL, every shape has endless slow dimensions of length 1."""
        tail = tail or self.tail
        if len(tail.node.shape) >= rank:
            return tail.node
        widened = self.reshape(tail.node, (1,) * (rank - len(tail.node.shape)) + tail.node.shape)
        return self.from_declared(widened, tail.layout).node

    def weight(
        self, accessor: DummyAccessor, role: Role, shape: Shape, fan_in: float = 1, layout: DataLayout | None = None
    ) -> Node:
        """A weight of `shape`, which is NCHW whatever the source's. Random values fill `layout`, or the stream's."""
        weights, rank = self.network.weights, len(shape)
        if isinstance(accessor, RandomAccessor):
            source_layout = layout or self.tail.layout
        else:
            source_layout = accessor.file_layout if isinstance(accessor, WeightsAccessor) else DataLayout.NCHW
        channels_last = source_layout == DataLayout.NHWC and rank > 2
        order = (*range(rank - 3), rank - 2, rank - 1, rank - 3) if channels_last else tuple(range(rank))
        on_disk = tuple(shape[axis] for axis in order)
        ops.expect(math.prod(shape) > 0 and min(shape) > 0, f"would have {role} of shape {shape}")
        match accessor:
            case WeightsAccessor(path, file) if path:
                source = stored_weight(path, file, on_disk, self.name)
            case RandomAccessor():
                key = f"mt19937:{accessor.lower}:{accessor.upper}:{accessor.seed}:{on_disk}"
                source = ops.Constant(on_disk, lambda: accessor._values(on_disk), lambda: key, "synthetic")
            case _:
                x = self.previous.node if self.previous else None
                source = weights.synthetic(role, on_disk, x, fan_in, getattr(accessor, "file", ""))
        node = weights.add(source, accessor.param._param if accessor.param else None)
        return Node(ops.Transpose(tuple(map(order.index, range(rank)))), (node,)) if channels_last else node

    def bias(self, accessor: DummyAccessor | None, length: int) -> list[Node]:
        return [] if accessor is None else [self.weight(accessor, "bias", (length,))]
