"""pnnx, and the forms that it is fed. The adapter runs in this process."""

from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from direct import assert_close, graph_in
from opencl_cases import apply, conv, dense, given, graph_of, values
from support import missing

import armbench
from armbench.formats.format import Precision
from armbench.graph import ops
from armbench.graph.model import InputSpec, Model
from armbench.graph.reference import evaluate
from armbench.runtimes.ncnn import adapter
from armbench.runtimes.ncnn.format import PARAM, PNNX
from armbench.support.errors import UnsupportedError
from armbench.worker.adapter import Settings, Unavailable


@pytest.fixture(autouse=True)
def pnnx():
    if not PNNX.is_installed:
        missing("pnnx, which tools/test-runtimes installs")


def on_ncnn(graph, inputs):
    model = Model("case", {name: InputSpec(x.shape) for name, x in graph.inputs.items()}, graph)
    runtime = adapter.Model(str(PARAM.make(model, Precision(), Path("case.param"))[0]), Settings())
    runtime.set_inputs(inputs)
    runtime.infer()
    return runtime.outputs()


def random_inputs(graph):
    random = np.random.default_rng(0)
    return {name: random.standard_normal(x.shape, np.float32) for name, x in graph.inputs.items()}


@pytest.mark.long
def test_every_case_matches_the_real_compute_library(data, subtests):
    cases = sorted((data / "acl-cases").iterdir())
    assert len(cases) >= 20
    for case in cases:
        with subtests.test(case.name):
            output = on_ncnn(graph_in(case), {"input": np.load(case / "input.npy")})["output"]
            assert_close(output, np.load(case / "expected.npy"))


def attention():
    """Queries, keys and values come from one tensor of five axes."""
    together = apply(ops.Reshape((2, 5, 3, 4, 6)), dense(given(10, 7), 72))
    turned = apply(ops.Transpose((2, 0, 3, 1, 4)), together)
    q, k, v = (
        apply(ops.Reshape((2, 4, 5, 6)), apply(ops.Slice.along(turned.shape, 0, i, i + 1), turned)) for i in range(3)
    )
    weights = apply(ops.Softmax(3), apply(ops.MatMul(), q, apply(ops.Transpose((0, 1, 3, 2)), k)))
    return [apply(ops.MatMul(), weights, v)]


def windows():
    x = conv(given(2, 3, 7, 8), 4)
    return [
        apply(ops.Pool("max", (3, 2), (2, 1), ((1, 2), (1, 0))), x),
        apply(ops.Pool("mean", (3, 3), (2, 2), ((1, 1), (0, 1)), ((1, 0), (0, 1))), x),
        apply(ops.Deconv((2, 3), ((1, 0), (0, 2))), x, values(5, 4, 3, 2), values(5)),
        apply(ops.Resize((10, 12), "nearest"), x),
        apply(ops.Resize((7, 9), "linear"), x),
        apply(ops.Pad(((0, 0), (0, 0), (1, 0), (2, 1)), -1.5), x),
    ]


def steps_and_sums():
    x = given(1, 5, 6, 7)
    return [
        apply(ops.Slice((range(1), range(5), range(1, 6, 2), range(0, 7, 3))), x),
        apply(ops.Slice((range(1), range(0, 5, 2), range(1, 5), range(1, 7, 2))), x),
        apply(ops.Reduce("sum", (1,)), x),
        apply(ops.Unary("gelu_tanh"), x),
    ]


def several_inputs():
    return [apply(ops.Binary("sub"), dense(conv(given(3, 2, 4, 4), 3), 5), given(3, 5)), apply(ops.RELU, given(6))]


@pytest.mark.parametrize("case", [attention, windows, steps_and_sums, several_inputs])
def test_what_pnnx_gets_wrong_by_itself_is_right(case):
    graph = graph_of(*case())
    inputs = random_inputs(graph)
    outputs = on_ncnn(graph, inputs)
    for name, expected in evaluate(graph, inputs).items():
        assert_close(outputs[name], expected)


@pytest.mark.parametrize(
    ("op", "reason"),
    [
        (ops.Reduce("argmax", (1,)), "no ncnn layer for ArgMax"),  # ncnn has another layer of that name
        (ops.Resize((8, 10), "linear", "asymmetric"), "asymmetric grid"),
        (ops.Dropout(), r"pnnx could not convert case: it crashed \(\w+\) at Identity"),
    ],
)
def test_what_cannot_be_converted_is_refused_with_the_reason(op, reason):
    graph = graph_of(apply(op, given(1, 3, 4, 5)))
    with pytest.raises(UnsupportedError, match=reason):
        on_ncnn(graph, random_inputs(graph))
    assert not list(Path().glob("case.*"))


def test_a_slice_of_the_batch_that_pnnx_ignores_is_caught():
    x = conv(given(2, 3, 5, 5), 4)
    graph = graph_of(apply(ops.Slice.along(x.shape, 0, 1, 2), x))
    with pytest.raises(Unavailable, match=r"converted the model wrongly: 'y0' is \(2, 4, 3, 3\)"):
        on_ncnn(graph, random_inputs(graph))


def test_a_file_that_armbench_cannot_import_goes_to_pnnx_as_it_is():
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[N, 6] x) => (float[N, 6] y) { y = Atan(x) }'
    onnx.save(onnx.parser.parse_model(text), "atan.onnx")
    result = armbench.run("atan.onnx", runtime="ncnn", batch=2, once=True, threads=1)
    assert (result.model.macs, result.status, result.check.passed) == (None, "ok", True)


def test_a_profile_has_the_names_of_the_layers():
    profile = armbench.profile("lenet", runtime="ncnn", threads=1, runs=20).profile
    layers = {layer.name: layer for layer in profile.layers}
    assert (layers["conv2"].op, layers["conv2"].macs) == ("Convolution", 50 * 8 * 8 * 20 * 5 * 5)
    assert layers["conv2"].time_s > 2 * layers["ip2"].time_s > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolo11n_random", "yolox_nano", "mobilevit_xxs_random", "ultraface_rfb_320"])
def test_modern_models_pass_their_check(data, name):
    result = armbench.run(data / f"modern/{name}.onnx", runtime="ncnn", once=True, threads=1)
    assert (result.status, result.check.passed, result.config.precision) == ("ok", True, "f32")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["alexnet", "googlenet", "squeezenet", "mobilenet_v1", "mobilenet_v2", "resnet50"])
def test_built_in_models_pass_their_check(name):
    result = armbench.run(name, runtime="ncnn", once=True, threads=1)
    assert (result.status, result.check.passed) == ("ok", True)
