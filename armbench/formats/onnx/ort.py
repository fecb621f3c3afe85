"""onnxruntime's own .ort files. Only their outline is read: their operators are already fused for that runtime."""

from __future__ import annotations

import struct
from typing import Any

import onnx
from onnx import TensorProto, helper

from armbench.formats.onnx.file import OnnxFile
from armbench.support.errors import UsageError, require
from armbench.support.files import reading


class OrtFile(OnnxFile):
    """As an ONNX model whose nodes have no attributes, and whose tensors have no values."""

    def _read(self) -> onnx.ModelProto:
        schema = require("onnxruntime.tools.ort_format_model.ort_flatbuffers_py.fbs", "onnxruntime", "An .ort file")
        with reading(self.path):
            content = self.path.read_bytes()
        if content[4:8] != b"ORTM":
            raise UsageError(f"cannot read {self.path}: it is {'not an .ort model' if content else 'empty'}")
        try:
            return _outline(schema, schema.InferenceSession.InferenceSession.GetRootAs(content).Model().Graph())
        # The flatbuffers library has no verifier: a bad offset shows as any of these.
        except (struct.error, ValueError, TypeError, LookupError, AttributeError, OverflowError):
            raise UsageError(f"cannot read {self.path}: it is truncated or damaged") from None

    def _check_values(self, tensor: TensorProto) -> None:
        return None


def _outline(schema: Any, graph: Any) -> onnx.ModelProto:
    types = {value.Name().decode(): value.Type() for value in _each(graph, "NodeArgs")}
    nodes = [
        onnx.NodeProto(
            name=node.Name().decode(),
            domain=node.Domain().decode(),
            op_type=node.OpType().decode(),
            input=_names(node, "Inputs"),
            output=_names(node, "Outputs"),
        )
        for node in _each(graph, "Nodes")
    ]
    stored = [
        TensorProto(name=tensor.Name().decode(), data_type=tensor.DataType(), dims=_each(tensor, "Dims"))
        for tensor in _each(graph, "Initializers")
    ]
    inputs = [_declared(schema, name, types[name]) for name in _names(graph, "Inputs")]
    outputs = [onnx.ValueInfoProto(name=name) for name in _names(graph, "Outputs")]
    return onnx.ModelProto(graph=helper.make_graph(nodes, "", inputs, outputs, stored))


def _declared(schema: Any, name: str, type: Any) -> onnx.ValueInfoProto:
    if type.ValueType() != schema.TypeInfoValue.TypeInfoValue.tensor_type:
        return onnx.ValueInfoProto(name=name)
    tensor = schema.TensorTypeAndShape.TensorTypeAndShape()
    tensor.Init(type.Value().Bytes, type.Value().Pos)
    if not tensor.Shape():
        return helper.make_tensor_value_info(name, tensor.ElemType(), None)
    sizes = [dim.Value() for dim in _each(tensor.Shape(), "Dim")]
    dims = [size and (size.DimValue() or (size.DimParam() or b"").decode()) for size in sizes]
    return helper.make_tensor_value_info(name, tensor.ElemType(), dims)


def _each(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(index) for index in range(getattr(table, f"{field}Length")())]


def _names(table: Any, field: str) -> list[str]:
    return [name.decode() for name in _each(table, field)]
