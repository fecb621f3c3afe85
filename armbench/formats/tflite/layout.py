"""How a TFLite export presents its inputs and outputs. It is needed on every run, so it imports no schema."""

from __future__ import annotations

from armbench.graph import ops
from armbench.graph.graph import Graph
from armbench.graph.ops import Shape
from armbench.graph.rewrite import without_traces

SIGNATURE = "serving_default"


def file_orders(graph: Graph) -> dict[str, Shape]:
    """For each input and output that the file holds as NHWC but the model declares as NCHW, its order in the file."""
    graph = without_traces(graph)
    declared_nhwc = {node.inputs[0] for node in graph.nodes if node.op == ops.Transpose(ops.TO_NCHW)}
    declared_nhwc &= set(graph.inputs.values())
    declared_nhwc |= {node for node in graph.outputs.values() if node.op == ops.Transpose(ops.TO_NHWC)}
    ends = {**graph.inputs, **graph.outputs}
    return {name: ops.TO_NHWC for name, node in ends.items() if len(node.shape) == 4 and node not in declared_nhwc}
