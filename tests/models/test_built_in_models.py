"""The built-in networks, and their exports run by the runtimes directly."""

import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from armbench.models import BUILT_IN
from direct import ENGINES, assert_close, built_in, read_tflite

from armbench.formats.tflite.export import write_tflite
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate

# Counted from ACL's examples and CNTK's description; the last two ResNets' are torchvision's plus running statistics.
# name: (stored values, input side, classes, folder, some of its files without ".npy")
FACTS = {
    "lenet": (431_080, 28, 10, "lenet_model", "conv1_w conv2_b ip1_w ip2_b"),
    "alexnet": (60_965_224, 227, 1000, "alexnet_model", "conv1_w conv5_b fc6_w fc8_b"),
    "vgg16": (138_357_544, 224, 1000, "vgg16_model", "conv1_1_w conv5_3_b fc7_w"),
    "vgg19": (143_667_240, 224, 1000, "vgg19_model", "conv3_4_w conv5_4_b fc8_b"),
    "vgg_e_bn": (143_680_936 + 27_392, 224, 1000, "vgg_e_bn_model", "conv16.W conv1.sc h2.v ol.b"),
    "googlenet": (
        6_998_552,
        224,
        1000,
        "googlenet_model",
        "conv1/conv1_7x7_s2_w conv2/conv2_3x3_reduce_b inception_4e/inception_4e_5x5_reduce_w "
        "inception_5b/inception_5b_pool_proj_b loss3/loss3_classifier_w",
    ),
    "squeezenet": (1_248_424, 224, 1000, "squeezenet_v1.0_model", "conv1_w fire2_squeeze1x1_b fire9_expand3x3_w"),
    "squeezenet_v1_1": (1_235_496, 227, 1000, "squeezenet_v1_1_model", "fire5_expand1x1_w conv10_b"),
    "mobilenet_v1": (
        4_254_889,
        224,
        1001,
        "mobilenet_v1_1_224_model",
        "Conv2d_0_weights Conv2d_1_depthwise_depthwise_weights Conv2d_1_depthwise_BatchNorm_beta "
        "Conv2d_13_pointwise_BatchNorm_moving_variance Logits_Conv2d_1c_1x1_biases",
    ),
    "mobilenet_v2": (
        3_540_265,
        224,
        1001,
        "mobilenet_v2_1.0_224_model",
        "Conv_weights expanded_conv_depthwise_depthwise_weights expanded_conv_16_expand_BatchNorm_gamma "
        "expanded_conv_3_project_weights Conv_1_BatchNorm_moving_mean",
    ),
    "resnet50": (
        25_610_152,
        224,
        1000,
        "resnet50_model",
        "conv1_BatchNorm_gamma block1_unit_1_bottleneck_v1_shortcut_weights "
        "block3_unit_6_bottleneck_v1_conv2_BatchNorm_beta logits_biases",
    ),
    "resnet18": (11_689_512 + 9_600, 224, 1000, "resnet18_model", "layer2.0.downsample.1.running_var fc.bias"),
    "resnet50_v1_5": (25_557_032 + 53_120, 224, 1000, "resnet50_v1_5_model", "layer4.2.conv3.weight bn1.bias"),
    "logreg": (3, 2, 1, "logreg_model", "w b"),
}
WITH_LRN = {"alexnet", "googlenet"}
FIRST_DIGITS_LOGITS = [-2.0397, -0.5914, -0.3814, 4.0849, -0.8526, -4.5151, -11.3697, 15.9292, -1.3552, 3.1776]


@pytest.mark.parametrize("name", BUILT_IN)
def test_size_shapes_and_file_names(name):
    parameters, side, classes, folder, stems = FACTS[name]
    graph = built_in(name, ".", 3).graph
    assert (graph.parameters, graph.nodes[0].shape[-1], graph.outputs["output"].shape) == (
        parameters,
        side,
        (3, classes),
    )
    files = [weight.file for weight in graph.weights.values()]
    assert len(set(files)) == len(files)
    assert {f"/cnn_data/{folder}/{stem}.npy" for stem in stems.split()} <= set(files)


@pytest.mark.parametrize(("name", "macs"), [("lenet", 2_293_000), ("vgg_e_bn", 19_632_062_464)])
def test_multiply_adds_are_per_sample(name, macs):
    assert built_in(name, batch_size=2).graph.macs == macs


@pytest.mark.parametrize("engine", ["onnxruntime", "litert"])
def test_exported_lenet_reads_the_test_digits(data, engine):
    pixels, labels = (
        np.frombuffer(
            gzip.decompress(next((data / "mnist").glob(f"t10k-{kind}*.gz")).read_bytes()), np.uint8, offset=header
        )
        for kind, header in (("images", 16), ("labels", 8))
    )
    graph, batches = (
        built_in("lenet", data / "lenet", 1000).graph,
        pixels.reshape(10, 1000, 1, 28, 28) / np.float32(256),
    )
    scores = np.concatenate([ENGINES[engine](graph, {"input": batch})["output"] for batch in batches])
    assert (scores.argmax(1) == labels).sum() == 9916
    np.testing.assert_allclose(np.log(scores[0]) + 15.9292, FIRST_DIGITS_LOGITS, atol=2e-4)


@pytest.mark.parametrize("name", ["googlenet", "squeezenet_v1_1", "mobilenet_v1", "mobilenet_v2", "resnet50"])
def test_exports_agree_with_the_reference_and_the_output_is_neither_flat_nor_saturated(name):
    model = built_in(name)
    inputs = default_inputs(model.inputs)
    expected = np.log(evaluate(model.graph, inputs)["output"])
    assert 0.3 < expected.std() < 4
    for engine in ("onnxruntime", "litert"):
        assert_close(np.log(ENGINES[engine](model.graph, inputs)["output"]), expected, 1e-4)
    onnx.checker.check_model("direct.onnx", full_check=True)


def test_lenet_as_tflite_has_a_signature_and_a_fused_relu():
    write_tflite(built_in("lenet").graph, Path("direct.tflite"))
    model, kinds = read_tflite()
    assert kinds == [*["CONV_2D", "MAX_POOL_2D"] * 2, "RESHAPE", "FULLY_CONNECTED", "FULLY_CONNECTED", "SOFTMAX"]
    assert [op.builtinOptions.fusedActivationFunction for op in model.subgraphs[0].operators[5:7]] == [1, 0]
    interpreter = Interpreter("direct.tflite")
    assert interpreter.get_signature_list() == {"serving_default": {"inputs": ["input"], "outputs": ["output"]}}
    assert interpreter.get_input_details()[0]["shape"].tolist() == [1, 28, 28, 1]


def with_narrow_dense_layers(graph):
    """The same operators without the hundreds of megabytes of AlexNet's and VGG's classifiers."""
    new = {}
    for node in graph.nodes:
        if isinstance(node.op, ops.Constant):
            shape = tuple(64 if length == 4096 else length for length in node.shape)
            new[node] = Node(replace(node.op, shape=shape, load=lambda shape=shape: np.ones(shape, np.float32)))
        else:
            new[node] = replace(node, inputs=tuple(new[x] for x in node.inputs))
    return Graph(graph.name, *({name: new[x] for name, x in end.items()} for end in (graph.inputs, graph.outputs)))


@pytest.mark.parametrize("name", BUILT_IN)
def test_tflite_is_folded_and_fused_and_xnnpack_takes_all_but_lrn(name):
    graph = with_narrow_dense_layers(built_in(name).graph)
    write_tflite(graph, Path("direct.tflite"))
    kinds = read_tflite()[1]
    assert not {"TRANSPOSE", "RELU", "RELU6", "MUL"} & set(kinds)
    residuals = [node for node in graph.nodes if node.op == ops.Binary("add")]
    assert kinds.count("ADD") == len(residuals)

    interpreter = Interpreter("direct.tflite")
    interpreter.allocate_tensors()
    delegates = [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]
    assert len(delegates) == (3 if name in WITH_LRN else 1)
    assert interpreter.get_input_details()[0]["index"] in delegates[0]["inputs"]
    assert interpreter.get_output_details()[0]["index"] in delegates[-1]["outputs"]
    Path("direct.tflite").unlink()
