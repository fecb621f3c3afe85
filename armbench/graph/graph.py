"""Nodes, and the graph that their outputs span."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from armbench.graph import ops
from armbench.graph.ops import Shape

SYNTHETIC = "armbench.weights", "synthetic"  # the key and the value that say so in a file's metadata


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An op applied to other nodes, standing for its one output. Making a node checks its shapes and dtypes.

    `layers` names the model's layers that it computes: several once rewrites have merged them. Only rewrites set
    `activation`, which is applied to the op's output.
    """

    op: ops.Op
    inputs: tuple[Node, ...] = ()
    layers: tuple[str, ...] = ()
    activation: ops.Unary | None = None
    shape: Shape = field(init=False)
    dtype: str = field(init=False)

    def __post_init__(self) -> None:
        ops.expect(all(x.size for x in self.inputs), "reads an empty tensor")
        shape = self.op.output_shape(*(x.shape for x in self.inputs))
        shortest = 0 if isinstance(self.op, ops.Input) else 1
        ops.expect(min(shape, default=1) >= shortest, f"gives an empty tensor, {shape}")
        object.__setattr__(self, "dtype", self.op.output_dtype(*(x.dtype for x in self.inputs)))
        object.__setattr__(self, "shape", tuple(map(int, shape)))

    def __repr__(self) -> str:
        return f"<{self.name} {self.op} {self.shape}>"

    def reading(self, inputs: tuple[Node, ...]) -> Node:
        """The same op on other inputs. A rewrite leaves most nodes as they are, and those are not checked again."""
        return self if inputs == self.inputs else Node(self.op, inputs, self.layers, self.activation)

    @property
    def name(self) -> str:
        return self.layers[0] if self.layers else type(self.op).__name__.lower()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def macs(self) -> int:
        """The multiply-adds of convolutions and matrix products, for the whole batch."""
        match self.op:
            case ops.Conv() | ops.Dense():
                return self.size * math.prod(self.inputs[1].shape[1:])
            case ops.Deconv():
                return self.inputs[0].size * self.inputs[1].size // self.inputs[0].shape[1]
            case ops.MatMul():
                return self.size * self.inputs[0].shape[-1]
        return 0


def constant(values: ArrayLike, dtype: str = ops.FLOAT) -> Node:
    """A node for values that armbench worked out itself."""
    array = np.asarray(values, dtype)

    def fingerprint() -> str:
        return hashlib.sha256(array.tobytes()).hexdigest()

    return Node(ops.Constant(array.shape, lambda: array, fingerprint, dtype=dtype))


def scalar(value: float, like: Node) -> Node:
    """One number, shaped to broadcast against `like`."""
    return constant(np.full([1] * len(like.shape), value), like.dtype)


def stored_values(node: Node) -> ops.Constant | None:
    """The constant that a node is, with or without a file's scales."""
    source = node.inputs[0] if isinstance(node.op, ops.Quantize) else node
    return source.op if isinstance(source.op, ops.Constant) else None


def keeps_its_size(node: Node) -> bool:
    """Whether its values are some of its inputs', or lie between them, so that it needs no scale of its own."""
    is_pick = isinstance(node.op, ops.Pool) and node.op.kind == "max"
    return is_pick or isinstance(node.op, ops.Movement | ops.Resize | ops.Gather) or node.op in (ops.RELU, ops.RELU6)


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """The nodes that the outputs need, each after its inputs, and weights just before their first use."""
    ordered: dict[Node, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        waiting = [x for x in stack[-1].inputs if x not in ordered]
        if waiting:
            stack.extend(reversed(waiting))
        else:
            ordered.setdefault(stack.pop())
    return list(ordered)


@dataclass(frozen=True, eq=False)
class Graph:
    """A network. `multipliers` holds the learning-rate and decay factors of the weights that have any.

    `is_synthetic` says that its weights were made up, which rewrites and files pass on.
    """

    name: str
    inputs: Mapping[str, Node]
    outputs: Mapping[str, Node]
    multipliers: Mapping[Node, tuple[float, float]] = field(default_factory=dict)
    is_synthetic: bool = False

    @cached_property
    def nodes(self) -> list[Node]:
        return in_order([*self.inputs.values(), *self.outputs.values()])

    @cached_property
    def uses(self) -> Counter[Node]:
        """How often each node is read, being an output included."""
        return Counter([x for node in self.nodes for x in node.inputs] + list(self.outputs.values()))

    @cached_property
    def weights(self) -> dict[Node, ops.Constant]:
        return {n: n.op for n in self.nodes if isinstance(n.op, ops.Constant) and n.op.origin != "derived"}

    @property
    def is_quantised(self) -> bool:
        """Whether it carries a file's own scales for its activations, with which the writers make integer files."""
        return any(isinstance(n.op, ops.Quantize) and not stored_values(n) for n in self.nodes)

    @property
    def batch(self) -> int:
        return max((*next(iter(self.inputs.values())).shape[:1], 1))

    @property
    def parameters(self) -> int:
        return sum(node.size for node in self.weights)

    @property
    def macs(self) -> int:
        """The multiply-adds of convolutions and matrix products, per sample."""
        return sum(node.macs for node in self.nodes) // self.batch

    @cached_property
    def structure_hash(self) -> str:
        """Identifies everything but the weights' values."""
        index = {node: i for i, node in enumerate(self.nodes)}
        derived = [n.op.fingerprint() for n in self.nodes if isinstance(n.op, ops.Constant) and n not in self.weights]
        nodes = [(n.op, [index[x] for x in n.inputs], n.layers, n.activation) for n in self.nodes]
        ends = [[(name, index[node]) for name, node in end.items()] for end in (self.inputs, self.outputs)]
        # Listed apart, so that a float graph keeps the hash that stored results know it by.
        derived += [f"{index[n]}:{n.dtype}" for n in self.nodes if n.dtype != ops.FLOAT]
        return hashlib.sha256(repr((self.name, nodes, ends, derived)).encode()).hexdigest()

    @cached_property
    def weights_hash(self) -> str:
        return hashlib.sha256(" ".join(weight.fingerprint() for weight in self.weights.values()).encode()).hexdigest()
