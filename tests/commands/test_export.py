import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from own_models import overflowing
from planted import lost_biases
from support import cli, write_model

import armbench


@pytest.fixture
def unknown():
    """A file that does not say how its pictures are preprocessed."""
    convolution = "ConvolutionLayer(1, 1, 2, get_weights_accessor('', ''), None, PadStrideInfo(1, 1, 0, 0))"
    (path,) = armbench.export(write_model("m.py", convolution), "m.onnx")
    return path


def test_synthetic_weights_are_named_on_the_screen_and_in_the_file(unknown):
    done = cli("export", "m.py", "-o", "m.tflite", "--json")
    (warning,) = json.loads(done.stdout)["warnings"]
    assert done.stderr == f"warning: {warning['message']} {warning['remedy']}\n" and "synthetic" in done.stderr
    assert [(entry.key, entry.value) for entry in onnx.load(unknown).metadata_props] == [
        ("armbench.weights", "synthetic")
    ]
    assert [armbench.run(path, once=True).model.weights for path in (unknown, "m.tflite")] == ["synthetic"] * 2
    armbench.export("m.py", "tree")
    assert "synthetic" in Path("tree/SYNTHETIC-WEIGHTS.txt").read_text()
    armbench.export("lenet", "tree")
    assert not Path("tree/SYNTHETIC-WEIGHTS.txt").exists()


def test_python_is_warned_at_its_own_line_and_still_gets_the_paths():
    with pytest.warns(UserWarning, match="--calibration") as caught:
        assert armbench.export("lenet", "q.onnx", type="int8", calibration="synthetic") == [Path("q.onnx")]
    assert __file__ in [warning.filename for warning in caught]


def test_no_warning_without_a_reason(data):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        armbench.export("lenet", "q.onnx", type="int8", calibration=data / "mnist")
        armbench.export("lenet", "h.onnx", type="f16")


def test_the_weights_beside_a_stream_are_found_and_a_missing_one_is_not_made_up():
    accessors = "get_weights_accessor(data_path, '/cnn_data/w.npy'), get_weights_accessor(data_path, '/cnn_data/b.npy')"
    Path("net").mkdir()
    model = write_model("net/m.py", f"FullyConnectedLayer(2, {accessors})", shape="3, 1, 1")
    np.save("net/w.npy", np.float32([[1, 2, 3], [4, 5, 6]]))
    assert "b.npy" in cli("export", model, "-o", "m.onnx", status=2).stderr
    np.save("net/b.npy", np.float32([10, 20]))
    assert cli("export", model, "-o", "m.onnx").stderr == ""
    session = onnxruntime.InferenceSession("m.onnx")
    assert session.run(None, {"input": np.ones((1, 1, 1, 3), np.float32)})[0].tolist() == [[16, 35]]
    assert armbench.run(model, data="synthetic", once=True).model.weights == "synthetic"


def test_a_file_whose_answer_is_wrong_does_not_replace_the_one_that_is_there(plant):
    Path("m.tflite").write_text("mine")
    plant(lost_biases)
    with pytest.raises(armbench.ArmbenchError, match=r"m\.tflite was not written: its answer is WRONG.*'conv1'"):
        armbench.export("lenet", "m.tflite")
    assert Path("m.tflite").read_text() == "mine"
    assert armbench.export("lenet", "m.tflite", no_check=True) == [Path("m.tflite")]


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_f16_keeps_a_weight_past_65504_in_f32_or_is_refused(suffix):
    model, path = overflowing(1e6), f"half.{suffix}"
    refused = cli("export", model, "--type", "f16", "--keep-float", "none", "-o", path, status=1).stderr
    assert "in simulated f16" in refused and not Path(path).exists()
    assert "f16 cannot hold the values of 'a'" in cli("export", model, "--type", "f16", "-o", path).stderr
    np.save("x.npy", np.full((1, 1, 28, 28) if suffix == "onnx" else (1, 28, 28, 1), 0.5, np.float32))
    (answer,) = armbench.run(path, input="x.npy", once=True).outputs.values()
    np.testing.assert_allclose(answer, 500, rtol=2e-3)


def test_values_that_overflow_only_in_f16_arithmetic_are_found_on_x86_too():
    np.save("bright.npy", np.full((2, 1, 28, 28), 3, np.float32))
    flags = ["--type", "f16", "--keep-float", "none", "-o", "half.tflite"]
    assert "in simulated f16" in cli("export", overflowing(6e4), *flags, "--calibration", "bright.npy", status=1).stderr
    cli("export", "model.onnx", *flags)


@pytest.mark.parametrize("type", ["int8", "int8-dynamic"])
def test_int8_in_which_nothing_is_quantised_is_refused(type):
    branch = "() => (float[1, 2] {0}) <float[2, 2] {0}w = {{1, 2, 3, 4}}> {{ {0} = MatMul(x, {0}w) }}"
    branches = f"then_branch = a {branch.format('p')}, else_branch = b {branch.format('q')}"
    text = f"g (float[1, 2] x, bool c) => (float[1, 2] y) {{ y = If <{branches}> (c) }}"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), "branches.onnx")
    np.save("x.npy", np.ones((4, 2), np.float32))
    refused = cli("export", "branches.onnx", "--type", type, "--calibration", "x.npy", "-o", "q.onnx", status=2)
    assert "finds no convolution or matrix product" in refused.stderr and not Path("q.onnx").exists()


def test_without_its_runtime_a_file_is_said_to_be_unchecked_and_the_reference_judges_its_quality(data, monkeypatch):
    monkeypatch.setattr("armbench.machines.machine.Machine.has", lambda self, *modules: False)
    options = {"type": "int8", "calibration": data / "mnist", "keep_float": "none"}
    with pytest.warns(UserWarning, match="answers were not checked: .* has no litert"):
        assert armbench.export("lenet", "q.tflite", **options) == [Path("q.tflite")]
    with pytest.raises(armbench.ArmbenchError, match="its answers drift"):
        armbench.export("lenet", "r.tflite", max_loss="0%", **options)


def test_nor_is_a_file_written_whose_quality_nothing_can_judge(data, monkeypatch):
    monkeypatch.setattr("armbench.machines.machine.Machine.has", lambda self, *modules: False)
    options = {"type": "int8", "calibration": data / "mnist", "quantiser": "vendor"}
    with pytest.raises(armbench.ArmbenchError, match=r"q\.onnx was not written: what int8 costs it cannot be judged"):
        armbench.export("lenet", "q.onnx", **options)
    with pytest.warns(UserWarning, match="answers were not checked"):
        assert armbench.export("lenet", "q.onnx", max_loss="100%", **options) == [Path("q.onnx")]
