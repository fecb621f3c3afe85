"""CUDA and TensorRT. The tests that take `gpu` use tests/helpers/pretend_gpu.py and pretend_nvidia.c."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from support import codes, job_for

import armbench
from armbench.support.errors import UnsupportedError

pytest_plugins = ["nvidia_fixtures"]


@pytest.mark.parametrize("target", ["cuda", "tensorrt"])
def test_a_cpu_build_says_which_build_is_needed(target):
    with pytest.raises(UnsupportedError, match="onnxruntime-gpu wheel for your JetPack"):
        armbench.run("logreg", target=target, once=True)


def test_a_cpu_build_that_hides_the_gpu_build_is_named(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime_gpu-1.23.0.dist-info").mkdir()
    (tmp_path / "onnxruntime_gpu-1.23.0.dist-info/METADATA").write_text("Name: onnxruntime-gpu\nVersion: 1.23.0\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(UnsupportedError, match="The CPU build hides the onnxruntime-gpu"):
        armbench.run("logreg", target="cuda", once=True)


def test_a_listed_provider_that_does_not_start_is_an_error(gpu, monkeypatch):
    monkeypatch.setenv("PRETEND_GPU", "unloadable")
    with pytest.raises(UnsupportedError, match="could not start CUDAExecutionProvider"):
        armbench.run("logreg", target="cuda", once=True)


@pytest.mark.parametrize(("options", "tf32"), [({}, True), ({"use_tf32": "0"}, False)])
def test_tf32_is_recorded_and_allowed_for(gpu, options, tf32):
    result = armbench.run("logreg", target="cuda", once=True, runtime_option=options)
    assert (result.status, result.config.tf32) == ("ok", tf32)
    assert result.check.tolerance >= 1e-3 if tf32 else result.check.tolerance < 1e-4
    assert json.loads(Path("providers.json").read_text())["CUDAExecutionProvider"] == options


def test_a_xavier_has_no_tf32_to_allow_for(gpu, monkeypatch):
    monkeypatch.setenv("PRETEND_GPU_NAME", "Xavier")
    monkeypatch.setenv("PRETEND_GPU_GENERATION", "7")
    result = armbench.run("logreg", target="tensorrt", once=True)
    assert (result.config.device, result.config.tf32) == ("Xavier", False)
    assert result.check.tolerance < 1e-4


def test_an_engine_is_cached_for_all_that_it_depends_on(gpu, monkeypatch):
    def config(**options):
        return armbench.run("logreg", target="tensorrt", once=True, **options).config

    other_settings = {"trt_builder_optimization_level": "5"}
    configs = [config(), config(), config(batch=2), config(runtime_option=other_settings)]
    monkeypatch.setenv("PRETEND_TENSORRT", "100700")
    configs.append(config())
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    configs.append(config())
    assert [one.kernel_cache_warm for one in configs] == [False, True, False, False, False, False]
    assert [one.tf32 for one in configs] == [True] * 5 + [False]


@pytest.mark.parametrize(
    ("target", "refused", "share"), [("tensorrt", "Erf", 0.9), ("cuda", "Erf", 0.9), ("tensorrt", "", 1)]
)
def test_the_delegated_share_counts_the_models_operators(gpu, monkeypatch, target, refused, share):
    kinds = ["Tanh"] * 4 + ["Erf"] + ["Tanh"] * 5
    body = "\n".join(f"x{n + 1} = {kind}(x{n})" for n, kind in enumerate(kinds))
    text = f'<ir_version: 8, opset_import: ["": 17]> ten (float[1, 8] x0) => (float[1, 8] x10) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), "ten.onnx")
    monkeypatch.setenv("PRETEND_REFUSED", refused)
    options = {"trt_min_subgraph_size": "1"} if target == "tensorrt" else {}
    result = armbench.run("ten.onnx", target=target, once=True, runtime_option=options)
    assert (result.config.delegated_share, "partial-fallback" in codes(result)) == (share, share < 1)


def test_a_cuda_profile_waits_for_its_kernels(gpu):
    """The stand-in gives every launch that does not wait the same time."""
    result = armbench.profile("lenet", target="cuda", runs=3)
    times = {layer.name: layer.time_s for layer in result.profile.layers}
    assert times["conv2"] > 3 * times["prob"]
    assert result.config.kernels == "cuDNN, one kernel at a time"


def quantisation_of(target):
    """The zero points of LeNet's int8 file, and its biases, which are None where they are dequantised."""
    with job_for("lenet", target=target, type="int8", runtime="onnxruntime") as job:
        graph = onnx.load(job.artifact.path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type in ("QuantizeLinear", "DequantizeLinear")]
    biases = [node.input[2] for node in graph.node if node.op_type in ("Conv", "Gemm")]
    return [constants[node.input[2]] for node in nodes], [constants.get(name) for name in biases]


def test_tensorrts_int8_has_no_zero_points_and_float_biases():
    zero_points, biases = quantisation_of("tensorrt")
    assert zero_points and all(values.dtype == np.int8 and not values.any() for values in zero_points)
    assert [bias.dtype for bias in biases] == [np.float32] * 4
    zero_points, biases = quantisation_of("cpu")
    assert any(values.any() for values in zero_points) and biases == [None] * 4


def test_tensorrts_int8_passes_the_check(gpu, lenet_data, seven):
    result = armbench.run("lenet", data=lenet_data, input=seven, target="tensorrt", type="int8", once=True)
    assert (result.status, result.check.passed) == ("ok", True)
