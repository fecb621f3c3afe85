"""The only uses here of what onnx and onnxruntime do not publish."""

from __future__ import annotations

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
