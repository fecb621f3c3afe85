"""Faults that a runtime might have: in the graph that it computes, or only in the answer that it hands back."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node, constant, stored_values
from armbench.graph.rewrite import optimise, rewrite


class InTheGraph(NamedTuple):
    """The nodes that it suits, and what becomes of one."""

    suits: Callable
    spoil: Callable

    def places(self, graph):
        return list(dict.fromkeys(node.name for node in optimise(graph).nodes if node.layers and self.suits(node)))

    def planted(self, graph, layer):
        def rule(_, node):
            return self.spoil(node) if node.name == layer and self.suits(node) else node

        return rewrite(optimise(graph), rule)


def with_operand(node, position, change):
    """A quantised weight keeps its scales."""
    operands, old = list(node.inputs), node.inputs[position]
    changed = constant(change(reference.evaluate(Graph("", {}, {"": old}), {})[""]))
    operands[position] = Node(old.op, (changed,)) if isinstance(old.op, ops.Quantize) else changed
    return replace(node, inputs=tuple(operands))


def has_weights(node):
    return isinstance(node.op, ops.Conv | ops.Dense) and all(map(stored_values, node.inputs[1:]))


def _has_a_square_kernel(node):
    return has_weights(node) and node.inputs[1].shape[-1] == node.inputs[1].shape[-2] > 1


def _swap_first_and_last(weights):
    return weights[[len(weights) - 1, *range(1, len(weights) - 1), 0]]


def _without_last_channel(weights):
    return np.concatenate([weights[:, :-1], np.zeros_like(weights[:, -1:])], axis=1)


def _with_wrong_scale(node, factor=1.5):
    x, weights, *bias = node.inputs
    scaled = constant(reference.compute(weights.inputs[0] if weights.inputs else weights) * factor)
    if weights.inputs:
        scaled = Node(replace(weights.op, scales=tuple(factor * scale for scale in weights.op.scales)), (scaled,))
    return replace(node, inputs=(x, scaled, *bias))


IN_THE_GRAPH = {
    "dropped bias": InTheGraph(
        lambda n: has_weights(n) and len(n.inputs) == 3, lambda n: with_operand(n, 2, np.zeros_like)
    ),
    "dropped activation": InTheGraph(
        lambda n: n.activation or (isinstance(n.op, ops.Unary) and n.op.kind != "sqrt"),
        lambda n: replace(n, activation=None) if n.activation else replace(n, op=ops.Unary("leaky_relu", 1.0)),
    ),
    "swapped channels": InTheGraph(
        lambda n: has_weights(n) and n.inputs[1].shape[0] > 1, lambda n: with_operand(n, 1, _swap_first_and_last)
    ),
    "transposed weights": InTheGraph(_has_a_square_kernel, lambda n: with_operand(n, 1, lambda w: w.swapaxes(-1, -2))),
    "wrong scale": InTheGraph(has_weights, _with_wrong_scale),
    "mirrored kernel": InTheGraph(_has_a_square_kernel, lambda n: with_operand(n, 1, lambda w: w[..., ::-1])),
    "last input channel skipped": InTheGraph(
        lambda n: has_weights(n) and n.inputs[1].shape[1] > 1, lambda n: with_operand(n, 1, _without_last_channel)
    ),
}


def with_first_output(outputs, change):
    name, values = next(iter(outputs.items()))
    spoiled = np.array(values, order="C")
    change(spoiled)
    return outputs | {name: spoiled}


IN_THE_ANSWER = {
    "zeroed winner": lambda y: y.put(y.argmax(), 0),
    "last quarter unwritten": lambda y: y.put(range(3 * y.size // 4, y.size), 0),
    "read one value late": lambda y: np.copyto(y, np.roll(y, -1)),
}
