"""The only uses here of what onnx and onnxruntime do not publish."""

from __future__ import annotations

from typing import Any

import onnx

from armbench.support.errors import require


def onnxruntime_operators(purpose: str) -> set[tuple[str, str]]:
    """The domain and name of each operator that onnxruntime knows."""
    native = require("onnxruntime.capi._pybind_state", "onnxruntime", purpose)
    return {(schema.domain, schema.name) for schema in native.get_all_operator_schema()}


def check_node(node: onnx.NodeProto, opset: int) -> None:
    """The public check takes a context for its opset, but there is no public way to make one."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    onnx.checker.check_node(node, context)


def standard_function(
    schema: Any, node: onnx.NodeProto, types: list[onnx.TypeProto], opset: int
) -> tuple[onnx.FunctionProto, int]:
    """An operator's definition by others, and that definition's opset. Most depend on the node and its types."""
    fixed = schema.function_opset_versions
    versions = fixed or schema.context_dependent_function_opset_versions
    version = max((v for v in versions if v <= opset), default=min(versions))
    if fixed:
        content = schema.get_function_with_opset_version(version)
    else:
        described = [proto.SerializeToString() for proto in types]
        content = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), described)
    return onnx.FunctionProto.FromString(content), version
