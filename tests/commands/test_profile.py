import pytest
from direct import built_in
from support import cli, stored

import armbench
from armbench.formats.format import Step
from armbench.measure.layer_times import by_layer, from_events
from armbench.worker.messages import Event

LENET_MACS = {"conv1": 288_000, "conv2": 1_600_000, "ip1": 400_000, "ip2": 5000}


@pytest.mark.parametrize(("runtime", "method"), [("litert", "timed alone"), ("onnxruntime", "own profiler")])
@pytest.mark.parametrize("type", ["f32", "f16", "int8"])
def test_time_and_work_are_given_under_the_models_layer_names(runtime, method, type):
    result = armbench.profile("lenet", runtime=runtime, type=type, runs=5)
    layers = {layer.name: layer for layer in result.profile.layers}
    assert {name: layer.macs for name, layer in layers.items() if layer.macs} == LENET_MACS
    assert layers.keys() <= {*LENET_MACS, "pool1", "pool2", "prob", "(runtime)"}
    assert sum(layer.share for layer in layers.values()) == pytest.approx(1)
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


def test_figures_worked_out_by_hand():
    """conv2 does 1.6 million multiply-adds, so 3.2 million operations in 1 ms are 3.2 GFLOP/s."""
    steps = [Step("conv2", "Conv", ("conv2",)), Step("ip1", "Gemm", ("ip1",))]
    events = [Event("conv2_nchwc", "Conv", seconds) for seconds in (0.001, 0.009, 0.001)]
    events += [Event("fused ip1", "Gemm", 0.002)] * 3 + [Event("ReorderOutput", "Reorder", 0.0005)] * 6
    layers = by_layer(list(from_events(events, 3, steps)), built_in("lenet").graph)
    assert [(layer.name, layer.time_s, layer.share, layer.gflops) for layer in layers] == [
        ("conv2", 0.001, pytest.approx(0.25), pytest.approx(3.2)),
        ("ip1", 0.002, pytest.approx(0.5), pytest.approx(0.4)),
        ("(runtime)", 0.001, pytest.approx(0.25), None),
    ]
