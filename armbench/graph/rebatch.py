"""Gives a larger batch to a graph that was saved for one sample."""

from __future__ import annotations

import math
from dataclasses import replace

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.support.errors import UnsupportedError


def with_batch(graph: Graph, batch: int) -> Graph:
    """The graph that treats each of `batch` samples as `graph` treats its one.

    That is certain only if every computed tensor has the sample on its first axis and no op works along that axis.
    A sample may be several rows on its way through a dense layer, since they stay together.
    """
    batched: dict[Node, Node] = {}
    for node in graph.nodes:
        if not isinstance(node.op, ops.Input) and batched.keys().isdisjoint(node.inputs):
            continue
        op = _batched_op(node, batch, [x in batched for x in node.inputs])
        if op is None or len(node.shape) < 2 or not _rows_fit(graph, node, [x for x in node.inputs if x in batched]):
            raise UnsupportedError(f"'{node.name}' does not keep the samples of a batch apart")
        batched[node] = replace(node, op=op, inputs=tuple(batched.get(x, x) for x in node.inputs))
    inputs, outputs = ({name: batched[node] for name, node in end.items()} for end in (graph.inputs, graph.outputs))
    return replace(graph, inputs=inputs, outputs=outputs)


def _rows_fit(graph: Graph, node: Node, computed: list[Node]) -> bool:
    if isinstance(node.op, ops.Reshape | ops.Dense):
        return node.shape[0] == 1 or node not in graph.outputs.values()
    return all(x.shape[0] == 1 for x in (node, *computed))


def _batched_op(node: Node, batch: int, per_sample: list[bool]) -> ops.Op | None:
    """`per_sample` says which of the op's inputs are computed, as opposed to constant."""
    match op := node.op:
        case ops.Input(shape) | ops.Reshape(shape):
            return replace(op, shape=(batch * math.prod(shape[:1]), *shape[1:]))
        case ops.Slice(ranges):
            return ops.Slice((range(batch), *ranges[1:]))
        case ops.Binary(kind):
            apart = per_sample[0] or kind != "prelu"
        case ops.Compare() | ops.Where():
            apart = True
        case ops.MatMul():
            apart = len(node.shape) > 2 or not per_sample[1]
        case ops.Gather(axis):
            apart = per_sample == ([True, False] if axis else [False, True]) and bool(axis or node.inputs[1].shape)
        case ops.Concat(axis) | ops.Softmax(axis) | ops.TopK(_, axis) | ops.GatherElements(axis):
            apart = axis != 0 and all(per_sample)
        case ops.Reduce(_, axes):
            apart = 0 not in axes
        case ops.Transpose(axes):
            apart = axes[0] == 0
        case _:
            apart = not any(per_sample[1:])
    return op if apart else None
