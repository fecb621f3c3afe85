"""Users' own ONNX, TFLite and Caffe files, through `run`."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, parser
from support import cli, cli_json

import armbench


@pytest.mark.parametrize(
    "name",
    [
        "onnx/mnist.onnx",
        *(f"tflite/{n}.tflite" for n in ("arm_simple_mnist", "hello_world_float", "pretrainedResnet", "kws_ref_model")),
    ],
)
def test_real_files_run_untouched_and_are_checked(data, name):
    result = armbench.run(data / name, processes=1)
    assert result.check.passed, result.check
    assert result.check.reference == "numpy"
    assert result.model.artifact_sha256 == hashlib.sha256((data / name).read_bytes()).hexdigest()
    assert result.config.precision == result.model.type == ("int8" if "kws" in name else "f32")


def test_the_sine_model_gives_its_known_value(data):
    np.save("x.npy", [[1.5708]])
    armbench.run(data / "tflite/hello_world_float.tflite", input="x.npy", save_output="y.npy", once=True)
    assert np.load("y.npy").item() == pytest.approx(0.995672, abs=1e-5)


def test_a_uint8_input_is_quantised_and_the_output_comes_back_real():
    from armbench.formats.tflite.file import packed, schema

    grid = schema.QuantizationParametersT(scale=[0.5], zeroPoint=[100])
    tensors = [
        schema.TensorT(name=name, shape=[1, 4], type=schema.TensorType.UINT8, quantization=grid) for name in "xy"
    ]
    graph = schema.SubGraphT(
        tensors=tensors, inputs=[0], outputs=[1], operators=[schema.OperatorT(inputs=[0], outputs=[1])]
    )
    relu = schema.OperatorCodeT(
        deprecatedBuiltinCode=schema.BuiltinOperator.RELU, builtinCode=schema.BuiltinOperator.RELU
    )
    Path("q.tflite").write_bytes(
        packed(schema.ModelT(version=3, operatorCodes=[relu], subgraphs=[graph], buffers=[schema.BufferT()]))
    )
    np.save("x.npy", [[-3, 1.4, 20, 1000]])
    assert armbench.run("q.tflite", input="x.npy", save_output="y.npy", once=True).status == "ok"
    assert np.load("y.npy").tolist() == [[0, 1.5, 20, 77.5]]


def test_a_file_that_the_runtime_rejects_gets_a_clean_error(data):
    result = cli_json("run", data / "tflite/person_detect.tflite", status=1)
    assert (result["status"], result["failed_phase"]) == ("failed", "setup")
    assert "quantized_dimension" in result["error"]


def test_the_same_kernels_are_no_check(data):
    flags = ["--runtime-option", "kernels=reference", "--once"]
    assert "not checked" in cli("run", data / "faults/stream_state.tflite", *flags).stdout


def test_an_operator_that_only_onnxruntime_knows_runs_unchecked():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("QuickGelu", ["x"], ["y"], domain="com.microsoft")], "g", [x], [y])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "m.onnx")
    result = armbench.run("m.onnx", once=True)
    assert (result.status, result.check.passed) == ("ok", None)
    with pytest.raises(armbench.UsageError, match=r"QuickGelu.*run on onnxruntime or openvino, and perhaps"):
        armbench.run("m.onnx", runtime="litert")


def test_a_file_that_cannot_be_imported_is_checked_by_onnxs_own_evaluator():
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1, 4] x) => (float[1, 4] y) { y = Sinh(x) }'
    check = armbench.run(parser.parse_model(text), once=True).check
    assert (check.passed, check.reference) == (True, "onnx-reference")


def test_a_transformer_runs_once_its_free_dimension_is_given():
    from own_models import transformer

    path = transformer()
    assert "--dim sequence=" in cli("run", path, status=2).stderr
    result = cli_json("run", path, "--dim", "sequence=12", "--batch", 2, "--once")
    assert (result["check"]["passed"], result["check"]["reference"]) == (True, "numpy")
    assert list(result["model"]["inputs"].values()) == [[2, 12]] * 3


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_an_export_is_a_model_like_any_other(suffix, lenet_data):
    cli("export", "lenet", "--data", lenet_data, "-o", f"out dir/Le Net.{suffix.upper()}")
    assert armbench.run(f"out dir/Le Net.{suffix.upper()}", once=True).check.passed


def test_external_data_travels_with_its_model():
    paths = armbench.export("resnet18", "r.onnx")
    assert [path.name for path in paths] == ["r.onnx", "r.onnx.data"]
    assert armbench.run("r.onnx", once=True).check.passed
    paths[1].unlink()
    assert "r.onnx.data" in cli("run", "r.onnx", status=2).stderr


def test_caffe_runs_and_exports_acls_tree(data):
    model, weights = data / "caffe/lenet.prototxt", data / "lenet/lenet_iter_9000.caffemodel"
    assert armbench.run(model, data=weights, once=True).check.passed
    cli("export", model, "--data", weights, "-o", "tree")
    expected = sorted((data / "lenet").rglob("*.npy"))
    assert len(expected) == 8
    for path in expected:
        np.testing.assert_array_equal(np.load(Path("tree", path.relative_to(data / "lenet"))), np.load(path))
