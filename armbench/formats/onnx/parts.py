"""Finds the node of an ONNX file at which a tool fails, by bisection."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import onnx

from armbench.formats.onnx.importing.nodes import reads

_STAND_IN = "armbench.output"


def first_failing(path: Path, fails: Callable[[bytes], bool]) -> onnx.NodeProto | None:
    """The whole file is known to fail. None if no node is to blame, since the tool fails without any of them."""
    model = onnx.load(path, load_external_data=False)
    with suppress(onnx.shape_inference.InferenceError):
        model = onnx.shape_inference.infer_shapes(model)
    nodes = model.graph.node
    counts = [count for count, node in enumerate(nodes, 1) if node.op_type != "Constant"]
    place = bisect.bisect_left(counts[:-1], True, key=lambda count: fails(_head(model, count)))
    return nodes[counts[place] - 1] if counts and (place or not fails(_head(model, 0))) else None


def _head(model: onnx.ModelProto, count: int) -> bytes:
    """The model with only its first nodes, or a harmless one in place of none. What is left unread is an output."""
    head = onnx.ModelProto()
    head.CopyFrom(model)
    graph = head.graph
    declared = {value.name: value for value in (*model.graph.value_info, *model.graph.output)}
    del graph.node[count:], graph.output[:], graph.value_info[:]
    if not count:
        graph.node.append(onnx.helper.make_node("Relu", [graph.input[0].name], [_STAND_IN]))
        declared[_STAND_IN] = onnx.ValueInfoProto(name=_STAND_IN, type=graph.input[0].type)
    read = {name for node in graph.node for name in reads(node)}
    made = [name for node in graph.node if node.op_type != "Constant" for name in filter(None, node.output)]
    graph.output.extend(declared.get(name, onnx.ValueInfoProto(name=name)) for name in made if name not in read)
    return head.SerializeToString()
