"""Whole networks on the OpenCL backend. ARMBENCH_FULL_TESTS=1 runs every built-in with every method."""

import gzip

import numpy as np
import pytest
import real_models
from armbench.models import BUILT_IN
from direct import assert_close, built_in, graph_in
from opencl_cases import FULL, METHODS, answers, check, device, loaded
from random_streams import random_stream
from support import ROOT

import armbench
from armbench.graph import ops
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate
from armbench.loading.models import ModelOptions, load_model

BENCHMARKED = ("vgg16", "resnet50", "mobilenet_v1", "mobilenet_v2")
MODERN = ("yolox_nano", "yolo11n_random", "mobilevit_xxs_random", "minilm", "vit")


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.mark.parametrize("method", ["direct", *slow("gemm", "winograd")])
def test_every_case_matches_the_real_library(data, method, subtests):
    cases = sorted((data / "acl-cases").iterdir())
    assert len(cases) >= 20
    for case in cases:
        with subtests.test(case.name):
            outputs = answers(loaded(graph_in(case), method), {"input": np.load(case / "input.npy")})
            assert_close(outputs["output"], np.load(case / "expected.npy"))


@pytest.mark.parametrize("seeds", [range(9), *slow(range(9, 600 if FULL else 60))], ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_random_streams_agree_with_the_reference(method, seeds, subtests):
    for seed in seeds if FULL else seeds[METHODS.index(method) :: 3]:
        model = random_stream(seed)._model()
        with subtests.test(seed=seed):
            check(model.graph, method, inputs=default_inputs(model.inputs), tolerance=1e-4)


@pytest.mark.parametrize(
    "name", BUILT_IN if FULL else ["lenet", "logreg", "mobilenet_v2", *slow("googlenet", "resnet18")]
)
def test_built_in_models_agree_with_the_reference(name, subtests):
    model = built_in(name)
    inputs = default_inputs(model.inputs)
    # Probabilities are compared by their logarithms, so that the small ones count too.
    scaled = np.log if isinstance(model.graph.outputs["output"].op, ops.Softmax) else np.asarray
    expected = scaled(evaluate(model.graph, inputs)["output"])
    # A common limit on phones and boards, which VGG's and AlexNet's first dense layers are above.
    facts = device(max_buffer_bytes=128 << 20)
    for method in ("default", *METHODS) if FULL or name in ("lenet", "resnet18") else ("default",):
        with subtests.test(method):
            assert_close(scaled(answers(loaded(model.graph, method, facts), inputs)["output"]), expected, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("type", ["f32", "f16"])
@pytest.mark.parametrize("name", [*(BUILT_IN if FULL else BENCHMARKED), *MODERN])
def test_real_models_pass_their_check(name, type, data):
    device()
    others = {"minilm": real_models.minilm, "vit": lambda: real_models.vit("dynamo")}
    model = name if name in BUILT_IN else others[name]() if name in others else data / f"modern/{name}.onnx"
    shapes = [f"{x}=1,32" for x in ("input_ids", "attention_mask", "token_type_ids")] if name == "minilm" else None
    result = armbench.run(model, runtime="opencl", type=type, shape=shapes, once=True, **real_models.suited_input(name))
    assert result.status == "ok"
    if (name, type) == ("yolo11n_random", "f16"):  # its scores all but tie, so rounding may change the boxes it finds
        assert result.check.passed or "decoded answers are not the same" in result.check.detail
    else:
        assert result.check.passed


@pytest.mark.parametrize("method", ["default", *slow(*METHODS)])
def test_the_detector_agrees_with_the_reference(method):
    model = load_model(ROOT / "tests" / "fixtures" / "detector.onnx", ModelOptions())
    check(model.graph, method, inputs=default_inputs(model.inputs), tolerance=1e-4)


@pytest.mark.parametrize("method", ["direct", "gemm"])
def test_trained_lenet_reads_the_test_digits(data, method):
    pixels = gzip.decompress((data / "mnist/t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((data / "mnist/t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    runtime = loaded(built_in("lenet", data / "lenet", 100).graph, method)
    batches = np.frombuffer(pixels, np.uint8).reshape(100, 100, 1, 28, 28) / np.float32(256)
    guesses = np.concatenate([answers(runtime, {"input": batch})["output"].argmax(1) for batch in batches])
    assert (guesses == list(labels)).sum() == 9916
