"""The same ONNX model, in the forms that MNN's converter gets right."""

from __future__ import annotations

from pathlib import Path

import onnx
from onnx import numpy_helper

_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Max", "Min", "Pow")


def rewrite(source: Path, path: Path, is_export: bool) -> Path:
    """Weights in other files stay there."""
    model = onnx.load(source, load_external_data=False)
    _spell_out_defaults(model)
    if is_export:
        _make_scalars(model.graph)
    path.write_bytes(model.SerializeToString())
    return path


def _spell_out_defaults(model: onnx.ModelProto) -> None:
    """The converter has defaults of its own: a Resize that names no mode would be bilinear, and not nearest."""
    opset = max((entry.version for entry in model.opset_import if not entry.domain), default=0)
    for node in model.graph.node:
        if not node.domain and onnx.defs.has(node.op_type, opset):
            given = {attribute.name for attribute in node.attribute}
            for name, attribute in onnx.defs.get_schema(node.op_type, opset).attributes.items():
                if name not in given and attribute.default_value.name:
                    node.attribute.append(attribute.default_value)


def _make_scalars(graph: onnx.GraphProto) -> None:
    """A first operand of shape (1, 1, 1, 1) makes MNN misread the layout of the second.

    In armbench's exports both operands have the same rank, so the result keeps its shape.
    """
    single = {one.name: one for one in graph.initializer if set(one.dims) == {1} and not one.external_data}
    for number, node in enumerate(graph.node):
        if node.op_type in _ARITHMETIC and node.input[0] in single and node.input[1] not in single:
            value = numpy_helper.to_array(single[node.input[0]]).reshape(())
            node.input[0] += f".scalar{number}"
            graph.initializer.append(numpy_helper.from_array(value, node.input[0]))
