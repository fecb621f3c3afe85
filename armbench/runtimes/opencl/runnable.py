"""The graph in the ops that have kernels."""

from __future__ import annotations

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.repertoire import require_basic
from armbench.graph.rewrite import Rewriter, optimise, rewrite, without_traces


def runnable(graph: Graph) -> Graph:
    """Whatever depends on no input is worked out while planning, and so needs no kernel."""
    graph = optimise(without_traces(graph))
    varying, indices = set(graph.inputs.values()), set[Node]()
    for node in graph.nodes:
        if varying.intersection(node.inputs):
            varying.add(node)
            if _is_argmax(node) or (node.inputs[0] in indices and _passes_on(node)):
                indices.add(node)
    needed = [node for node in graph.nodes if node in varying and node not in indices]
    require_basic(needed, f"opencl cannot run {graph.name}; use another --runtime. It has no kernels for")
    return rewrite(graph, _indices_as_floats) if indices else graph


def _is_argmax(node: Node) -> bool:
    return isinstance(node.op, ops.TopK) and node.op.count == 1 and node.inputs[0].dtype == ops.FLOAT


def _passes_on(node: Node) -> bool:
    return bool(node.shape) and (isinstance(node.op, ops.Reshape | ops.Transpose) or node.op == ops.Cast(ops.FLOAT))


def _indices_as_floats(rewriter: Rewriter, node: Node) -> Node:
    x = node.inputs[0]
    if isinstance(node.op, ops.TopK) and _is_argmax(node):
        return rewriter.make(ops.Reduce("argmax", (node.op.axis,)), x)
    return x if node.op == ops.Cast(x.dtype) else node
