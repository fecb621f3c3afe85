"""Rewrites that every exporter shares. None of them loads a weight, and none copies a shared one."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from armbench.graph import ops
from armbench.graph.building import Builder
from armbench.graph.graph import Graph, Node, constant, scalar, stored_values
from armbench.graph.reference import compute

Rule = Callable[["Rewriter", Node], Node]


class Rewriter(Builder):
    """Rebuilds a graph node by node. A rule gets each node with its inputs already rewritten."""

    def __init__(self, graph: Graph) -> None:
        super().__init__("", set())
        self._graph = graph
        self._shared = {weight for weight in graph.weights if graph.uses[weight] > 1}
        self._uses: dict[Node, int] = {}
        self._parts: dict[tuple[ops.Op, tuple[Node, ...]], Node] = {}
        self._layers: tuple[str, ...] = ()

    def apply(self, rule: Rule) -> Graph:
        new: dict[Node, Node] = {}
        for old in self._graph.nodes:
            self._layers = old.layers
            new[old] = rule(self, old.reading(tuple(new[x] for x in old.inputs))) if old.inputs else old
            self._uses[new[old]] = self._uses.get(new[old], 0) + self._graph.uses[old]
        outputs = {name: new[node] for name, node in self._graph.outputs.items()}
        return self._graph if outputs == self._graph.outputs else replace(self._graph, outputs=outputs)

    def used_once(self, node: Node) -> bool:
        return self._uses.get(node, 1) == 1

    def foldable(self, *nodes: Node) -> bool:
        return all(isinstance(node.op, ops.Constant) and node not in self._shared for node in nodes)

    def make(self, op: ops.Op, *inputs: Node, activation: ops.Unary | None = None) -> Node:
        """A node of the layer being rewritten; a lazy constant where its inputs are."""
        node = Node(op, inputs, self._layers, activation)
        plain = [x.inputs[0] if isinstance(x.op, ops.Quantize) else x for x in inputs]
        is_part = isinstance(op, ops.Slice) and isinstance(plain[0].op, ops.Constant)  # and so no copy of a shared one
        if isinstance(op, ops.Quantize) or not (is_part or self.foldable(*plain)):
            return node
        if not is_part:
            return _as_constant(node)
        if (op, inputs) not in self._parts:  # each user of a shared weight takes the same parts of it
            self._parts[op, inputs] = _as_constant(node)
        return self._parts[op, inputs]

    def op(self, op: ops.Op, *inputs: Node) -> Node:
        return self.make(op, *inputs)


def _as_constant(node: Node) -> Node:
    """With the scales of its inputs, where they still fit."""
    folded = _folded(replace(node, inputs=tuple(_folded(x) if x.inputs else x for x in node.inputs)))
    grid = _grid_after(node)
    return Node(grid, (folded,)) if grid else folded


def _folded(node: Node) -> Node:
    """A node whose inputs are constants, as one."""
    sources = [x.op for x in node.inputs if isinstance(x.op, ops.Constant)]

    def fingerprint() -> str:
        made_of = node.op, node.activation, [x.fingerprint() for x in sources]
        return hashlib.sha256(repr(made_of).encode()).hexdigest()

    def load() -> np.ndarray:
        return compute(node, *(x.load() for x in sources))

    return Node(ops.Constant(node.shape, load, fingerprint, dtype=node.dtype))


def _grid_after(node: Node) -> ops.Quantize | None:
    """The scales that still fit a quantised weight once `node` has moved its values."""
    x, grid = node.inputs[0], node.inputs[0].op
    if not isinstance(grid, ops.Quantize) or any(y.op != grid for y in node.inputs):
        return None
    match node.op:
        case ops.Reshape() | ops.Transpose() | ops.Slice() | ops.Concat() if len(grid.scales) == 1:
            return grid
        case ops.Transpose(axes):
            return replace(grid, axis=axes.index(grid.axis))
        case ops.Slice(ranges):
            kept = slice(ranges[grid.axis].start, ranges[grid.axis].stop, ranges[grid.axis].step)
            return replace(grid, scales=grid.scales[kept], zero_points=grid.zero_points[kept])
        case ops.Reshape(shape):
            for axis, length in enumerate(shape):
                if (math.prod(shape[:axis]), length) == (math.prod(x.shape[: grid.axis]), len(grid.scales)):
                    return replace(grid, axis=axis)
    return None


def rewrite(graph: Graph, *rules: Rule) -> Graph:
    for rule in rules:
        graph = Rewriter(graph).apply(rule)
    return graph


def optimise(graph: Graph) -> Graph:
    """The graph as runtimes get it: without BatchNorm or Dropout, and with what can be merged merged."""
    rules = _fold_constants, _merge_moves, _expand_batch_norm, _skip_flatten, _fold_affine, _fuse_activation
    return rewrite(graph, *rules, _merge_moves)


def without_traces(graph: Graph) -> Graph:
    return rewrite(graph, lambda _, node: node.inputs[0] if isinstance(node.op, ops.Trace) else node)


def without_scales(graph: Graph) -> Graph:
    """In floats throughout."""
    return rewrite(graph, lambda _, node: node.inputs[0] if isinstance(node.op, ops.Quantize) else node)


def _fold_constants(rewriter: Rewriter, node: Node) -> Node:
    if isinstance(node.op, ops.Trace):
        return node
    if isinstance(node.op, ops.Dropout):
        return node.inputs[0]
    if isinstance(node.op, ops.Quantize) or not stored_values(node.inputs[0]):
        return node
    return rewriter.make(node.op, *node.inputs, activation=node.activation)


def _merge_moves(rewriter: Rewriter, node: Node) -> Node:
    """Two transposes or two reshapes in a row are one, or none."""
    x = node.inputs[0]
    match x.op, node.op:
        case ops.Transpose(first), ops.Transpose(second):
            axes = tuple(first[axis] for axis in second)
            return x.inputs[0] if list(axes) == sorted(axes) else replace(node, op=ops.Transpose(axes), inputs=x.inputs)
        case ops.Reshape(), ops.Reshape(shape):
            return x.inputs[0] if shape == x.inputs[0].shape else replace(node, inputs=x.inputs)
    return node


def _expand_batch_norm(rewriter: Rewriter, node: Node) -> Node:
    if not isinstance(node.op, ops.BatchNorm):
        return node
    make = rewriter.make
    x, mean, variance, gamma, beta = node.inputs
    deviation = make(ops.Unary("sqrt"), make(ops.Binary("add"), variance, scalar(node.op.epsilon, variance)))
    scale = make(ops.Binary("div"), gamma, deviation)
    shift = make(ops.Binary("sub"), beta, make(ops.Binary("mul"), mean, scale))
    per_channel = ops.Reshape(along_channels(x))
    return make(ops.Binary("add"), make(ops.Binary("mul"), x, make(per_channel, scale)), make(per_channel, shift))


def along_channels(x: Node) -> ops.Shape:
    """The shape in which a vector broadcasts along the channels of `x`."""
    return tuple(length if axis == 1 else 1 for axis, length in enumerate(x.shape))


def _skip_flatten(rewriter: Rewriter, node: Node) -> Node:
    """Dense flattens for itself, which lets an exporter reorder its columns and not the data."""
    if not isinstance(node.op, ops.Dense):
        return node
    x = node.inputs[0]
    while isinstance(x.op, ops.Reshape) and len(x.inputs[0].shape) > 1 and x.inputs[0].shape[0] == node.shape[0]:
        x = x.inputs[0]
    return replace(node, inputs=(x, *node.inputs[1:]))


def _fold_affine(rewriter: Rewriter, node: Node) -> Node:
    """Fold a per-channel product or sum into the weights and bias before it."""
    if node.op not in (ops.Binary("mul"), ops.Binary("add")) or node.activation:
        return node
    layer, operand = sorted(node.inputs, key=rewriter.foldable)
    if _is_dense_over_sequence(layer) and rewriter.used_once(layer) and operand.size == math.prod(operand.shape[-1:]):
        if layer.shape != node.shape or not rewriter.foldable(operand):
            return node
        on_rows = replace(node, inputs=(layer.inputs[0], rewriter.reshape(operand, (1, operand.size))))
        folded = _fold_affine(rewriter, on_rows)
        return node if folded is on_rows else replace(layer, inputs=(folded,), layers=folded.layers)
    if not isinstance(layer.op, ops.Conv | ops.Deconv | ops.Dense) or layer.activation or not rewriter.used_once(layer):
        return node
    make, scaling = rewriter.make, node.op == ops.Binary("mul")
    x, weights, *bias = layer.inputs
    per_channel = operand.size == 1 or operand.shape == along_channels(layer)
    if not per_channel or not rewriter.foldable(operand, *bias) or (scaling and not rewriter.foldable(weights)):
        return node
    if scaling:
        per_output = ops.Reshape((operand.size, *[1] * (len(weights.shape) - 1)))
        weights = make(node.op, weights, make(per_output, operand))
    elif not bias:
        bias = [constant([0] * layer.shape[1])]
    bias = [make(node.op, vector, make(ops.Reshape((operand.size,)), operand)) for vector in bias]
    return replace(layer, inputs=(x, weights, *bias), layers=_merged(layer, node))


def _is_dense_over_sequence(node: Node) -> bool:
    reshapes_dense = isinstance(node.op, ops.Reshape) and node.inputs[0].op == ops.Dense()
    return reshapes_dense and node.shape[-1:] == node.inputs[0].shape[1:]


def _fuse_activation(rewriter: Rewriter, node: Node) -> Node:
    x = node.inputs[0]
    fusable = isinstance(x.op, ops.Conv | ops.Dense) or x.op in (ops.Binary("add"), ops.Binary("mul"))
    for activation in (ops.RELU, ops.RELU6):
        if node.op == activation and fusable and not x.activation and rewriter.used_once(x):
            return replace(x, activation=activation, layers=_merged(x, node))
    return node


def _merged(first: Node, second: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first.layers + second.layers))
