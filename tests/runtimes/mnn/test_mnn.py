from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from real_models import suited_input
from support import codes

import armbench
from armbench.formats.converter import ConversionFailed
from armbench.loading.models import load_model
from armbench.options import Options
from armbench.runtimes import registry
from armbench.support.errors import UnsupportedError, UsageError

MNN = {"runtime": "mnn", "threads": 1, "once": True}
PICTURE = (1, 8, 12, 12)
node = helper.make_node


def saved(*nodes, **weights):
    x, y = helper.make_tensor_value_info("x", TensorProto.FLOAT, PICTURE), onnx.ValueInfoProto(name="y")
    graph = helper.make_graph(nodes, "net", [x], [y], [numpy_helper.from_array(w, name) for name, w in weights.items()])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "net.onnx")
    return "net.onnx"


def kernel(seed):
    return np.random.default_rng(seed).standard_normal((8, 8, 1, 1), np.float32)


def test_gelu_is_exact_and_a_resize_is_nearest_by_default():
    steps = [node("Div", ["x", "root"], ["a"]), node("Erf", ["a"], ["b"]), node("Add", ["b", "one"], ["c"])]
    steps += [node("Mul", ["x", "c"], ["d"]), node("Mul", ["d", "half"], ["e"]), node("Resize", ["e", "", "s"], ["y"])]
    numbers = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    result = armbench.run(saved(*steps, **numbers, s=np.float32([1, 1, 2, 2])), **MNN)
    assert result.check.passed and result.check.max_error < 2e-6


def test_a_single_number_may_come_before_a_feature_map():
    steps = [node("Conv", ["x", "u"], ["a"]), node("Sigmoid", ["a"], ["b"]), node("Sub", ["k", "b"], ["c"])]
    model = saved(*steps, node("Conv", ["c", "u"], ["y"]), u=kernel(0), k=np.float32([0.3]))
    assert armbench.run(model, **MNN).check.passed


def test_int8_is_right_through_a_sum_with_a_relu_and_through_a_max_pool():
    steps = [node("Conv", ["x", "u"], ["a"]), node("MaxPool", ["a"], ["b"], kernel_shape=[2, 2], strides=[2, 2])]
    steps += [node("Conv", ["x", "v"], ["c"], strides=[2, 2]), node("Conv", ["b", "v"], ["d"])]
    steps += [node("Add", ["c", "d"], ["e"]), node("Relu", ["e"], ["f"]), node("Conv", ["f", "u"], ["y"])]
    result = armbench.run(saved(*steps, u=kernel(0), v=kernel(1)), type="int8", **MNN)
    assert (result.check.passed, result.config.precision) == (True, "int8")


def test_a_failed_conversion_gives_the_converters_reason():
    with pytest.raises(ConversionFailed, match=r"MNN could not convert net: .*Bernoulli"):
        armbench.run(saved(node("Bernoulli", ["x"], ["y"])), **MNN)


def test_an_exported_file_is_a_model(lenet_data, seven):
    armbench.run("lenet", data=lenet_data, input=seven, save_output="y.npy", once=True)
    assert armbench.export("lenet", "net.mnn", data=lenet_data) == [Path("net.mnn")]
    result = armbench.profile("net.mnn", input=seven, expect="y.npy", threads=1, runs=3)
    assert (result.config.runtime, result.model.artifact, result.check.passed) == ("mnn", "original", True)
    assert result.model.inputs == {"input": [1, 1, 28, 28]}
    assert " ".join(layer.name for layer in result.profile.layers) == "conv1 pool1 conv2 pool2 ip1 ip2 output"
    with pytest.raises(UnsupportedError, match=r"net\.mnn cannot be made int8"):
        armbench.run("net.mnn", type="int8")

    content, random = Path("net.mnn").read_bytes(), np.random.default_rng(0)
    for size in (0, 3, 100, len(content) // 2):
        Path("bad.mnn").write_bytes(content[:size])
        with pytest.raises(UsageError, match=r"bad\.mnn"):
            load_model("bad.mnn", Options(), registry.own_formats())
    for _ in range(50):  # any other error would be a traceback
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(-2000, 2000, 8)] = random.integers(0, 256, 8)
        damaged.tofile("bad.mnn")
        try:
            load_model("bad.mnn", Options(), registry.own_formats())
        except UsageError as error:
            assert "bad.mnn" in str(error)


@pytest.mark.parametrize("options", [{"target": "cuda"}, {"runtime_option": {"backend": "3"}}])
def test_it_is_never_asked_for_a_gpu_which_it_would_leave_in_silence(options):
    with pytest.raises(UnsupportedError, match=r"mnn has no (target cuda|option backend)"):
        armbench.run("logreg", **MNN, **options)


@pytest.mark.slow
@pytest.mark.parametrize("type", ["f16", "int8"])
def test_an_exported_file_knows_its_type(type, seven):
    armbench.export("lenet", "net.mnn", type=type, calibration=seven if type == "int8" else None)
    result = armbench.run("net.mnn", once=True)
    assert (result.status, result.model.type, result.check.passed) == ("ok", type, None)
    assert ("runtime-fault" in codes(result)) == (type == "int8" and result.system.arch == "x86_64")


@pytest.mark.slow
def test_yolo_is_right_in_f32_which_large_winograd_tiles_would_spoil(data):
    check = armbench.run(data / "modern/yolo11n_random.onnx", **MNN, **suited_input("yolo11n_random")).check
    assert check.passed and check.max_error < 1e-4
