"""Files from onnxruntime's own quantiser keep their scales, in the graph and in both exports."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from direct import assert_close, on_litert, on_onnxruntime, read_tflite
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from own_models import node, save

from armbench.formats.onnx.opening import open_onnx
from armbench.formats.sizes import Sizes
from armbench.formats.tflite.file import schema
from armbench.graph import ops
from armbench.graph.reference import compute, evaluate

SHAPE = (1, 4, 8, 8)
HEAVY = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "ADD", "MAX_POOL_2D", "CONCATENATION")
RECIPES = {
    "signed, per channel": {"per_channel": True},
    "signed, per tensor": {},
    "unsigned activations": {"per_channel": True, "activation_type": QuantType.QUInt8},
    "all unsigned": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    "float weights": {"per_channel": True, "extra_options": {"AddQDQPairToWeight": True}},
}


def pictures(count):
    return [{"x": x} for x in np.random.default_rng(0).normal(size=(count, *SHAPE)).astype(np.float32)]


class Samples(CalibrationDataReader):
    def __init__(self):
        self.remaining = iter(pictures(8))

    def get_next(self):
        return next(self.remaining, None)


def quantised(**recipe):
    shapes = {"w": (6, 4, 3, 3), "b": (6,), "depth": (6, 1, 3, 3), "halves": (6, 3, 1, 1), "up": (12, 3, 2, 2)}
    shapes |= {"up_bias": (3,), "dense": (10, 48), "dense_bias": (10,), "last": (10, 10)}
    random = np.random.default_rng(1)
    weights = {name: random.normal(0.05, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    nodes = [
        node("Conv", ["x", "w", "b"], ["conv"], pads=[1] * 4, strides=[2, 2]),
        node("Relu", ["conv"], ["first"]),
        node("Conv", ["first", "depth"], ["spread"], pads=[1] * 4, group=6),
        node("Add", ["first", "spread"], ["sum"]),
        node("Conv", ["sum", "halves"], ["grouped"], group=2),
        node("Sigmoid", ["grouped"], ["gate"]),
        node("Concat", ["sum", "gate"], ["both"], axis=1),
        node("ConvTranspose", ["both", "up", "up_bias"], ["large"], strides=[2, 2]),
        node("MaxPool", ["large"], ["small"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["small"], ["flat"]),
        node("Gemm", ["flat", "dense", "dense_bias"], ["hidden"], transB=1),
        node("MatMul", ["hidden", "last"], ["y"]),
    ]
    quantize_static(save("floats.onnx", nodes, {"x": list(SHAPE)}, ["y"], weights), "qdq.onnx", Samples(), **recipe)
    return open_onnx(Path("qdq.onnx"), Sizes()).graph


def scales_in(path):
    model = onnx.load(path)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    scales = [stored[n.input[1]] for n in model.graph.node if n.op_type == "DequantizeLinear"]
    return {scale for group in scales for scale in group.ravel().tolist()}


def assert_the_reference_is_the_original(graph):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    original, (step,) = onnxruntime.InferenceSession("qdq.onnx", options), graph.outputs["y"].op.scales
    for x in pictures(3):
        (expected,) = original.run(None, x)
        assert len(np.unique(expected)) > 5
        np.testing.assert_allclose(evaluate(graph, x)["y"], expected, atol=max(step / 2, 1e-4 * np.ptp(expected)))


def assert_each_layer_is_within_a_step(graph, run):
    """Kernels round in their own ways, and differences grow, so each layer starts from the runtime's values."""
    rounded = [n for n in graph.nodes if isinstance(n.op, ops.Quantize) and n.layers]
    (x,) = pictures(1)
    answers = run(replace(graph, outputs={f"y{i}": n for i, n in enumerate(rounded)}), x)
    given = {n: answers[f"y{i}"] for i, n in enumerate(rounded)}

    def step(n, *inputs, real):
        own = compute(n, *inputs, real=real)
        if n in given:
            steps_off = np.abs(np.rint((given[n] - own) / n.op.scales[0]))
            assert steps_off.max() <= 1 and steps_off.mean() < 0.25, n.name
        return given.get(n, own)

    evaluate(graph, x, step=step)


def assert_right(graph):
    """Leaves both exports of the whole graph behind."""
    assert_the_reference_is_the_original(graph)
    for run in (on_onnxruntime, on_litert):
        assert_each_layer_is_within_a_step(graph, run)
        (x,) = pictures(1)
        assert_close(run(graph, x)["y"], evaluate(graph, x)["y"], 0.04)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_quantised_file_keeps_its_own_scales(recipe):
    graph = quantised(**RECIPES[recipe])
    assert graph.is_quantised
    assert_right(graph)
    assert scales_in("direct.onnx") == scales_in("qdq.onnx")

    file, kinds = read_tflite()
    tensors, narrow = file.subgraphs[0].tensors, (schema.TensorType.INT8, schema.TensorType.UINT8)
    assert {scale for t in tensors if t.type in narrow for scale in t.quantization.scale.tolist()} <= scales_in(
        "qdq.onnx"
    )
    results = [
        tensors[op.outputs[0]] for kind, op in zip(kinds, file.subgraphs[0].operators, strict=True) if kind in HEAVY
    ]
    assert set(HEAVY) <= set(kinds) and all(tensor.type in narrow for tensor in results)


def test_sixteen_bit_activations_are_rounded_in_floats():
    assert_right(quantised(activation_type=QuantType.QInt16))
    assert "ROUND" in read_tflite()[1]
