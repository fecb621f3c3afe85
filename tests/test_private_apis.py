"""Each library's private API is used in one named place, and fails here when it moves."""

import ast
import re
import struct

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from support import ROOT

import armbench
from armbench.formats.onnx import private
from armbench.formats.tflite.file import field_position, schema
from armbench.runtimes.litert.adapter.subgraph import Subgraph
from armbench.runtimes.onnxruntime.adapter import bound_run

# Compute Library's symbols are tested by the thread count in runtimes/armnn, and ExecuTorch's in runtimes/executorch.
PLACES = {
    "formats/onnx/private.py",
    "formats/tflite/file.py: field_position",
    "runtimes/armnn/adapter/scheduler.py",
    "runtimes/executorch/adapter/binding.py",
    "runtimes/litert/adapter/subgraph.py",
    "runtimes/onnxruntime/adapter/__init__.py: bound_run",
}


def test_no_other_place_reaches_into_a_library():
    trees = {path: ast.parse(path.read_text()) for path in (ROOT / "armbench").rglob("*.py")}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    ours = {node.name for node in nodes if isinstance(node, ast.FunctionDef)} | {"_exit"}  # os._exit is public
    ours |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    ours |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    ours |= {"_asdict", "_replace", "_fields"}  # so are these, of a named tuple
    found = set()
    for path, tree in trees.items():
        file = path.relative_to(ROOT / "armbench").as_posix()
        for definition in tree.body:
            if any(_is_foreign_and_private(node, ours) for node in ast.walk(definition)):
                found.add(file if file in PLACES else f"{file}: {getattr(definition, 'name', '')}")
    assert found == PLACES


def _is_foreign_and_private(node, ours):
    if isinstance(node, ast.Attribute):
        return node.attr.startswith("_") and not node.attr.endswith("__") and node.attr not in ours
    return isinstance(node, ast.Constant) and bool(re.fullmatch(r"(?!armbench)\w+(\.\w+)*\._\w+", str(node.value)))


def test_literts_interpreter():
    armbench.export("logreg", "m.tflite")
    subgraph = Subgraph(Interpreter("m.tflite"), "serving_default")
    ((name, x),) = subgraph.ends("inputs").items()
    subgraph.resize(x, x.shape)
    subgraph.allocate()
    (y,) = subgraph.ends("outputs").values()
    subgraph.write(x, np.ones(x.shape, np.float32))
    subgraph.bound_invoke()()
    public = Interpreter("m.tflite").get_signature_runner()(**{name: np.ones(x.shape, np.float32)})
    np.testing.assert_array_equal(subgraph.read(y), *public.values())
    assert {"FULLY_CONNECTED", "DELEGATE"} <= {operator.kind for operator in subgraph.operators()}


def test_onnxruntimes_bound_run():
    armbench.export("lenet", "m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    binding, x = session.io_binding(), np.ones(session.get_inputs()[0].shape, np.float32)
    binding.bind_cpu_input("input", x)
    binding.bind_output("output")
    bound_run(session, binding)()
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), session.run(None, {"input": x}))


def test_onnxruntimes_list_of_operators():
    assert ("com.microsoft", "FusedConv") in private.onnxruntime_operators("a test")


def test_onnxs_check_at_an_opset():
    gelu = onnx.helper.make_node("Gelu", ["x"], ["y"])
    private.check_node(gelu, 20)
    with pytest.raises(onnx.checker.ValidationError):
        private.check_node(gelu, 19)


def test_the_position_of_a_flatbuffers_field():
    (path,) = armbench.export("logreg", "m.tflite")
    content = path.read_bytes()
    assert struct.unpack_from("<I", content, field_position(schema.Model.GetRootAs(content), 0)) == (3,)  # its version
