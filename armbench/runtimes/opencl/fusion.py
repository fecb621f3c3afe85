"""Groups a graph's nodes into layers that one kernel finishes: an op, a bias, a residual sum and an activation."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.reference import compute


@dataclass(frozen=True)
class Activation:
    """One of functions.cl's `unary_` macros."""

    macro: str = "unary_clip"
    a: float = -math.inf
    b: float = math.inf

    @classmethod
    def of(cls, op: ops.Unary | None) -> Activation:
        return cls(f"unary_{op.kind}", float(op.a), float(op.b)) if op else IDENTITY


IDENTITY = Activation()


@dataclass(frozen=True)
class Layer:
    """activation(node's op + bias + residual), or with `residual_last`, activation(node's op + bias) + residual.

    A dense layer's value may be a reshape of that, as it is over a sequence.
    """

    node: Node
    activation: Activation = IDENTITY
    bias: Node | None = None
    residual: Node | None = None
    residual_last: bool = False

    @classmethod
    def of(cls, node: Node) -> Layer:
        layer = cls(node, Activation.of(node.op if isinstance(node.op, ops.Unary) else node.activation))
        return replace(layer, bias=node.inputs[2]) if layer.has_weights and node.inputs[2:] else layer

    @property
    def operator(self) -> str:
        """What a profile calls it."""
        return getattr(self.node.op, "kind", "").capitalize() + type(self.node.op).__name__

    @property
    def has_weights(self) -> bool:
        return isinstance(self.node.op, ops.Conv | ops.Deconv | ops.Dense | ops.MatMul)

    @property
    def takes_activation(self) -> bool:
        can_end_in_one = self.has_weights or isinstance(self.node.op, ops.Binary)
        return can_end_in_one and self.activation == IDENTITY and not self.residual_last


def fuse(graph: Graph) -> dict[Node, Layer]:
    """The layers in running order, each under the node whose value it gives.

    Whatever depends on no input is worked out while planning, and has none.
    """
    layers: dict[Node, Layer] = {}
    varying = set(graph.inputs.values())
    for node in graph.nodes:
        if varying.intersection(node.inputs):
            varying.add(node)
            layers[node] = _as_swish(node, graph, layers) or _joined(node, graph, layers) or Layer.of(node)
    return layers


def _as_swish(node: Node, graph: Graph, layers: dict[Node, Layer]) -> Layer | None:
    """x * logistic(x), which is also called SiLU."""
    for x, gate in itertools.permutations(node.inputs) if node.op == ops.Binary("mul") and not node.activation else ():
        if gate.op == ops.Unary("logistic") and gate.inputs == (x,) and graph.uses[gate] == 1:
            del layers[gate]
            is_open = x in layers and graph.uses[x] == 2 and layers[x].takes_activation
            return replace(layers.pop(x) if is_open else Layer(gate), activation=Activation("unary_swish"))
    return None


def _joined(node: Node, graph: Graph, layers: dict[Node, Layer]) -> Layer | None:
    """The layer of one of its inputs, with this node added to its end."""
    for x in node.inputs:
        if x in layers and graph.uses[x] == 1 and (longer := _extended(layers[x], x, node)):
            del layers[x]
            return longer
    return None


def _extended(layer: Layer, x: Node, node: Node) -> Layer | None:
    """`layer` gives `x`, and `node` reads it."""
    is_dense = isinstance(layer.node.op, ops.Dense)
    if isinstance(node.op, ops.Unary) and layer.takes_activation:
        return replace(layer, activation=Activation.of(node.op))
    if isinstance(node.op, ops.Reshape) and is_dense and node.shape[-1:] == x.shape[-1:]:
        return layer
    if node.op != ops.Binary("add") or not layer.has_weights or layer.residual or node.shape != x.shape:
        return None
    (other,) = set(node.inputs) - {x}
    if layer.activation != IDENTITY:
        fits = other.shape == x.shape and not node.activation
        return replace(layer, residual=other, residual_last=True) if fits else None
    layer = replace(layer, activation=Activation.of(node.activation))
    if is_dense and not layer.bias and other.size == other.shape[-1] == x.shape[-1]:
        return replace(layer, bias=other)
    return replace(layer, residual=other) if other.shape == x.shape else None


def constant_value(node: Node) -> np.ndarray:
    """The value of a node that depends on no input. Rewrites leave those of shared weights unfolded."""
    return compute(node, *map(constant_value, node.inputs))
