"""Groups a graph's nodes into layers that one kernel finishes: an op, a residual sum and an activation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.reference import compute


@dataclass(frozen=True)
class Activation:
    """One of common.cl's `unary_` macros."""

    macro: str = "unary_clip"
    a: float = -math.inf
    b: float = math.inf

    @classmethod
    def of(cls, op: ops.Unary | None) -> Activation:
        return cls(f"unary_{op.kind}", float(op.a), float(op.b)) if op else IDENTITY


IDENTITY = Activation()


@dataclass(frozen=True)
class Layer:
    """activation(node's op + residual)."""

    node: Node
    activation: Activation = IDENTITY
    residual: Node | None = None

    @property
    def has_weights(self) -> bool:
        return isinstance(self.node.op, ops.Conv | ops.Deconv | ops.Dense)


def fuse(graph: Graph) -> dict[Node, Layer]:
    """The layers in running order, each under the node whose value it gives. Inputs and constants have none."""
    layers: dict[Node, Layer] = {}
    varying = set(graph.inputs.values())

    def is_open(x: Node, uses: int = 1) -> bool:
        layer = layers.get(x)
        if layer is None or graph.uses[x] != uses or layer.activation != IDENTITY:
            return False
        return layer.has_weights or isinstance(layer.node.op, ops.Binary)

    def absorb(node: Node) -> Layer:
        if isinstance(node.op, ops.Unary) and is_open(node.inputs[0]):
            return replace(layers.pop(node.inputs[0]), activation=Activation.of(node.op))
        activation = Activation.of(node.activation)
        for x, other in (node.inputs, node.inputs[::-1]) if isinstance(node.op, ops.Binary) else ():
            summed = node.op == ops.Binary("add") and x.shape == other.shape
            if summed and is_open(x) and layers[x].has_weights and not layers[x].residual:
                return replace(layers.pop(x), activation=activation, residual=other)
            gated = node.op == ops.Binary("mul") and other.op == ops.Unary("logistic") and other.inputs == (x,)
            if gated and is_open(x, 2) and graph.uses[other] == 1 and activation == IDENTITY:
                del layers[other]
                return replace(layers.pop(x), activation=Activation("unary_swish"))
        return Layer(node, activation)

    for node in graph.nodes:
        if varying.intersection(node.inputs):
            varying.add(node)
            layers[node] = absorb(node)
    return layers


def constant_value(node: Node) -> np.ndarray:
    """The value of a node that depends on no input. Rewrites leave those of shared weights unfolded."""
    return compute(node, *map(constant_value, node.inputs))
