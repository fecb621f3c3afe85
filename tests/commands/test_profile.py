import pytest
from support import cli, stored

import armbench

LENET_MACS = {"conv1": 288_000, "conv2": 1_600_000, "ip1": 400_000, "ip2": 5000}


@pytest.mark.parametrize(("runtime", "method"), [("litert", "timed alone"), ("onnxruntime", "own profiler")])
@pytest.mark.parametrize("type", ["f32", "f16", "int8"])
def test_time_and_work_are_given_under_the_models_layer_names(runtime, method, type):
    result = armbench.profile("lenet", runtime=runtime, type=type, runs=5)
    layers = {layer.name: layer for layer in result.profile.layers}
    assert {name: layer.macs for name, layer in layers.items() if layer.macs} == LENET_MACS
    assert layers.keys() <= {*LENET_MACS, "pool1", "pool2", "prob", "(runtime)"}
    assert sum(layer.share for layer in layers.values()) == pytest.approx(1)
    assert layers["conv2"].gflops == pytest.approx(2 * 1_600_000 / layers["conv2"].time_s / 1e9)
    assert method in result.profile.method
    assert result.test_s is None


@pytest.mark.parametrize("runtime", ["litert", "onnxruntime"])
def test_every_multiply_of_a_residual_network_is_in_some_row(runtime):
    result = armbench.profile("mobilenet_v2", runtime=runtime, runs=3)
    assert sum(layer.macs or 0 for layer in result.profile.layers) == result.model.macs


@pytest.mark.parametrize("name", ["onnx/mnist.onnx", "tflite/kws_ref_model.tflite"])
def test_users_files_are_profiled_as_they_are(data, name):
    assert "conv" in cli("profile", data / name).stdout.lower()
    assert stored()[0]["kind"] == "profile"
