"""Files in the forms in which they are published: with packed weights, behind links, or too new for a converter."""

import importlib.util
import itertools
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from direct import assert_close
from onnx import helper, numpy_helper
from support import missing
from tflite_files import Net, schema

import armbench
from armbench.formats.onnx.opening import open_onnx
from armbench.formats.onnx.parts import first_failing
from armbench.formats.sizes import Sizes
from armbench.graph.reference import evaluate
from armbench.runtimes import registry
from armbench.support.errors import UnsupportedError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1, 80)).astype(np.float32)


def once(model, runtime, **options):
    named = registry.named(runtime)
    if named.optional and not (
        importlib.util.find_spec(named.modules[0]) and all(c.is_installed for c in named.converters)
    ):
        missing(f"{runtime}, which tools/test-runtimes installs")
    return armbench.run(model, runtime=runtime, once=True, threads=1, save_output="y.npy", **options)


def parsed(text, **stored):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 17, "com.microsoft" : 1]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in stored.items())
    return model


def behind_links(model, location="model.onnx_data"):
    path, blobs = Path("snapshots/x/model.onnx"), Path("blobs").absolute()
    (path.parent / location).parent.mkdir(parents=True)
    blobs.mkdir()
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=500)
    for number, file in enumerate((path, path.parent / location)):
        file.symlink_to(file.rename(blobs / str(number)))
    return path


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_int4_onnx_runs_as_it_is(data, runtime, is_external):
    path = data / "cases/int4_qdq.onnx"
    model = onnx.load(path)
    for tensor in model.graph.initializer:  # only raw data is moved out
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    result = once(behind_links(model) if is_external else path, runtime, input=data / "cases/x.npy")
    assert (result.model.type, result.model.artifact) == ("int4", "original")
    assert (result.check.passed, result.check.reference) == (True, "numpy")
    np.testing.assert_allclose(np.load("y.npy"), np.load(data / "cases/y.npy"), atol=0.02)


def test_int4_is_converted_only_to_another_type(data):
    path = data / "cases/int4_qdq.onnx"
    with pytest.raises(UnsupportedError, match="except from an unchanged tflite file"):
        once(path, "litert")
    with pytest.raises(UnsupportedError, match="cannot write int4"):
        armbench.export(path, "model.tflite")
    assert once(path, "litert", type="f32", input=data / "cases/x.npy").check.passed
    assert_close(np.load("y.npy"), np.load(data / "cases/y.npy"))


@pytest.mark.parametrize(("bits", "zeros"), [*itertools.product((2, 4, 8), (None, "packed")), (4, "floats")])
def test_packed_weights_are_read_as_onnxruntime_reads_them(bits, zeros):
    """Each row has three blocks, and the last is half full. onnxruntime has float zero points only for 4 bits."""
    type = {2: "int2", 4: "int4", 8: "int8-dynamic"}[bits]
    stored = {"w": RANDOM.integers(0, 256, (24, 3, 4 * bits), np.uint8), "s": RANDOM.random(72, np.float32)}
    stored["b"] = RANDOM.random(24, np.float32)
    if zeros:
        packed = RANDOM.integers(0, 256, 24 * -(-3 * bits // 8), np.uint8)
        stored["z"] = packed if zeros == "packed" else 15 * RANDOM.random(72, np.float32)
    model = parsed("(float[1,80] x) => (float[1,24] y) {}", **stored)
    inputs, sizes = ["x", "w", "s", "z" * bool(zeros), "", "b"], {"K": 80, "N": 24, "bits": bits, "block_size": 32}
    model.graph.node.append(helper.make_node("MatMulNBits", inputs, ["y"], domain="com.microsoft", **sizes))
    onnx.save(model, "packed.onnx")
    (expected,) = onnxruntime.InferenceSession("packed.onnx").run(None, {"x": X})
    assert_close(
        evaluate(open_onnx(Path("packed.onnx"), Sizes()).graph, {"x": X})["y"], expected, 0.02 if bits == 8 else 1e-4
    )
    result = once("packed.onnx", "onnxruntime")
    assert (result.model.type, result.config.precision, result.check.passed) == (type, type, True)


def test_int4_tflite_runs_as_it_is():
    net = Net()
    steps, scales = RANDOM.integers(-7, 8, (16, 64)), np.linspace(0.01, 0.03, 16)
    weights = net.stored(np.uint8((steps[:, ::2] & 15) | (steps[:, 1::2] & 15) << 4), (scales, 0))
    net[weights].type, net[weights].shape = schema.TensorType.INT4, [16, 64]
    x = net.normal(1, 64)
    path = net.save(net.op("FULLY_CONNECTED", net.input(x), weights, None, table="FullyConnected", version=12))
    np.save("x.npy", x)
    result = once(path, "litert", input="x.npy")
    assert (result.model.type, result.model.artifact, result.check.passed) == ("int4", "original", True)
    assert_close(np.load("y.npy"), x @ steps.T * scales, 0.02)


@pytest.mark.parametrize("last", ["Relu", "Atan"], ids=["imported", "not imported"])
@pytest.mark.parametrize(
    ("runtime", "type", "location"),
    [
        *((runtime, "f32", "model.onnx_data") for runtime in ("onnxruntime", "openvino", "mnn", "ncnn")),
        ("openvino", "f32", "weights/all.bin"),
        ("onnxruntime", "f16", "model.onnx_data"),
    ],
)
def test_weights_may_be_behind_a_caches_links(runtime, type, location, last):
    weights = RANDOM.normal(0, 0.05, (80, 24)).astype(np.float32)
    model = parsed(f"(float[1,80] x) => (float[1,24] y) {{ t = MatMul(x, w) y = {last}(t) }}", w=weights)
    np.save("x.npy", X)
    assert once(behind_links(model, location), runtime, type=type, input="x.npy").status == "ok"
    assert_close(np.load("y.npy"), np.arctan(X @ weights) if last == "Atan" else (X @ weights).clip(0), 1e-2)


@pytest.mark.parametrize("runtime", ["ncnn", "mnn"])
def test_a_converters_crash_names_the_operator_and_leaves_out_the_log(data, runtime):
    """The file's Unsqueeze reads a tensor that no node gives."""
    with pytest.raises(UnsupportedError, match=r"crashed \(\w+\) at Unsqueeze 'Unsqueeze_11'\. Nor can") as refusal:
        once(data / "cases/top_rows.onnx", runtime)
    assert "nothing gives its input 'idx'" in str(refusal.value) and len(str(refusal.value)) < 250


def test_a_crash_on_a_sound_model_names_the_operator():
    body = """r = Relu(x) s = ReduceMax<axes=[2], keepdims=0>(r) v, i = TopK(s, k)
              u = Unsqueeze(i, axes) y = GatherND<batch_dims=1>(r, u)"""
    model = parsed(f"(float[1,16,6] x) => (float[1,5,6] y) {{ {body} }}", k=np.array([5]), axes=np.array([2]))
    onnx.save(model, "rows.onnx")
    with pytest.raises(UnsupportedError, match="at GatherND 'y'"):
        once("rows.onnx", "ncnn")


@pytest.mark.parametrize("fatal", ["Abs", "Neg", "Exp", "Sin", None])
def test_the_first_node_that_a_tool_fails_at_is_found(fatal):
    """None is a tool that fails whatever it is given."""

    def fails(content):
        onnx.checker.check_model(content)
        return not fatal or fatal in {node.op_type for node in onnx.load_from_string(content).graph.node}

    onnx.save(parsed("(float[2] x) => (float[2] y) { a = Abs(x) b = Neg(a) c = Exp(b) y = Sin(c) }"), "chain.onnx")
    node = first_failing(Path("chain.onnx"), fails)
    assert (node and node.op_type) == fatal
