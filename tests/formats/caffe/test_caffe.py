from pathlib import Path

import numpy as np
import pytest
from caffe_files import caffemodel, declared, every_layer, layer, prototxt, waves
from direct import ENGINES, assert_close, built_in, on_litert

from armbench.formats import npy
from armbench.formats.caffe.opening import open_caffe
from armbench.formats.sizes import Sizes
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate
from armbench.support.errors import UsageError

RAMP = (np.arange(784) % 256 / 256).reshape(1, 1, 28, 28).astype(np.float32)
DENSE = "inner_product_param { num_output: 3 }"


def graph_of(*lines, data="", outputs=()):
    return open_caffe(prototxt(*lines), data, Sizes(), outputs).graph


@pytest.mark.parametrize("engine", ENGINES)
def test_lenet_gives_opencvs_logits(data, engine):
    weights = str(data / "caffe/lenet_iter_10000.caffemodel")
    graph = open_caffe(data / "caffe/lenet.prototxt", weights, Sizes(), ["ip2"]).graph
    expected = [-3.6007, -0.2979, 1.5081, 4.0715, -5.4503, 6.3565, -5.4951, 6.2922, -2.6348, -3.1817]
    np.testing.assert_allclose(ENGINES[engine](graph, {"data": RAMP})["ip2"], [expected], atol=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_layer_agrees_with_opencv(engine):
    graph = open_caffe(*every_layer(), Sizes()).graph
    expected = [-0.7452153, 0.5016500, 0.8224861, -0.7821141, -0.9560244]  # from OpenCV 4.14's Caffe importer
    np.testing.assert_allclose(ENGINES[engine](graph, {"x": waves(1, 4, 9, 8)})["y"], [expected], atol=1e-5)


def test_an_exported_tree_means_what_its_caffemodel_does():
    path, weights = every_layer()
    graph, feeds = open_caffe(path, weights, Sizes()).graph, {"x": waves(1, 4, 9, 8)}
    assert Path("tree/cnn_data/own_model/a_scale_b.npy") in npy.write_tree(graph, "tree")
    np.testing.assert_equal(evaluate(open_caffe(path, "tree", Sizes()).graph, feeds), evaluate(graph, feeds))


def test_arms_caffemodel_exports_to_acls_tree(data):
    model = open_caffe(data / "caffe/lenet.prototxt", str(data / "lenet/lenet_iter_9000.caffemodel"), Sizes())
    written = {path.relative_to("out"): np.load(path) for path in npy.write_tree(model.graph, "out")}
    expected = {path.relative_to(data / "lenet"): np.load(path) for path in (data / "lenet").rglob("*.npy")}
    assert written.keys() == expected.keys() and len(expected) == 8
    for path, array in expected.items():
        np.testing.assert_array_equal(written[path], array, strict=True)


@pytest.mark.parametrize(
    ("file", "name"), [("alexnet", "alexnet"), ("googlenet", "googlenet"), ("squeezenet_v1.1", "squeezenet_v1_1")]
)
def test_imagenet_prototxts_pass_their_check(data, file, name):
    model = open_caffe(data / f"caffe/{file}_deploy.prototxt", "", Sizes())
    assert (model.batch, model.graph.parameters) == (1, built_in(name).graph.parameters)
    feeds = default_inputs(model.inputs)
    expected = evaluate(model.graph, feeds)["prob"]
    assert expected.max() > 2 * expected.min()
    assert_close(on_litert(model.graph, feeds)["prob"], expected, 1e-4)


def test_a_training_net_shares_its_weights_and_drops_its_loss(data):
    path = data / "caffe/mnist_siamese_train_test.prototxt"
    with pytest.raises(UsageError, match="--shape pair_data="):
        open_caffe(path, "", Sizes())
    graph = open_caffe(path, "", Sizes(shapes={"pair_data": (1, 2, 28, 28)})).graph
    assert sorted(graph.multipliers.values()) == [(1, 1)] * 5 + [(2, 1)] * 5
    assert len(graph.weights) == 10
    features = evaluate(graph, {"pair_data": RAMP.repeat(2, 1)})
    assert list(features) == ["feat", "feat_p"]
    np.testing.assert_array_equal(features["feat"], features["feat_p"])


@pytest.mark.parametrize(
    "declaration",
    [
        declared(10, 3, 4, 5),
        "input: 'x' input_dim: 10 input_dim: 3 input_dim: 4 input_dim: 5",
        layer("in", "Input", "", "input_param: { shape { dim: [10, 3, 4, 5] } }", "x"),
    ],
)
@pytest.mark.parametrize(("batch", "expected"), [(None, 1), (4, 4)])
def test_inputs_are_declared_in_three_ways(declaration, batch, expected):
    model = open_caffe(prototxt(declaration, layer("y", "ReLU", "x")), "", Sizes(batch))
    assert model.inputs["x"].shape == (expected, 3, 4, 5)


def test_v1_layers_are_upgraded():
    graph = graph_of(
        declared(1, 4),
        f"layers {{ name: 'ip' type: INNER_PRODUCT bottom: 'x' top: 'y' {DENSE} blobs_lr: 0.1 blobs_lr: 2",
        "  weight_decay: 1 weight_decay: 0 }",
        "layers { name: 'relu' type: RELU bottom: 'y' top: 'y' }",
        "layers { name: 'drop' type: SIGMOID bottom: 'y' top: 'y' include { phase: TRAIN } }",
        "layers { name: 'loss' type: SOFTMAX_LOSS bottom: 'y' bottom: 'label' }",
        data=caffemodel({"ip": ("InnerProduct", waves(3, 4), waves(3))}),
    )
    assert list(graph.multipliers.values()) == [(0.1, 1), (2, 0)]
    assert_close(evaluate(graph, {"x": waves(1, 4)})["y"], (waves(1, 4) @ waves(3, 4).T + waves(3)).clip(0))


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("include { phase: TEST }", True),
        ("include { phase: TRAIN }", False),
        ("exclude { phase: TEST }", False),
        ("include { stage: 'deploy' }", True),
        ("include { not_stage: 'deploy' }", False),
        ("include { min_level: 1 }", False),
    ],
)
def test_rules_choose_the_layers(rule, kept):
    lines = "state { stage: 'deploy' }", declared(1, 4), layer("y", "TanH", "x"), layer("z", "AbsVal", "y", rule)
    assert list(graph_of(*lines).outputs) == ["z" if kept else "y"]


def test_an_average_counts_padding_but_not_overhang():
    pool = layer("y", "Pooling", "x", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }")
    found = evaluate(graph_of(declared(1, 1, 4, 4), pool), {"x": np.ones((1, 1, 4, 4))})["y"]
    assert_close(found[0, 0], np.array([[4 / 9, 2 / 3, 1 / 3], [2 / 3, 1, 1 / 2], [1 / 3, 1 / 2, 1 / 4]]))


def test_lrn_uses_k():
    lrn = layer("y", "LRN", "x", "lrn_param { local_size: 3 alpha: 3 beta: 1 k: 2 }")
    found = evaluate(graph_of(declared(1, 3, 1, 1), lrn), {"x": np.ones((1, 3, 1, 1))})["y"]
    assert_close(found.ravel(), np.array([0.25, 0.2, 0.25]))


def test_a_transposed_product_along_an_axis_and_a_computed_scale():
    options = "inner_product_param { num_output: 3 axis: 2 transpose: true bias_term: false }"
    graph = graph_of(
        declared(1, 2, 4),
        layer("gate", "InnerProduct", "x", "inner_product_param { num_output: 2 bias_term: false }"),
        layer("scaled", "Scale", "x gate", "scale_param { axis: 0 }"),
        layer("y", "InnerProduct", "scaled", options),
        data=caffemodel({"gate": ("InnerProduct", waves(2, 8)), "y": ("InnerProduct", waves(4, 3))}),
    )
    x = waves(1, 2, 4)
    assert_close(evaluate(graph, {"x": x})["y"], x * (waves(2, 8) @ x.ravel())[:, None] @ waves(4, 3))


def test_an_unknown_tail_is_named_or_cut_off():
    tail = layer("boxes", "DetectionOutput", "y", "detection_output_param {\n nms_param { top_k: 9 } # }\n }")
    lines = declared(1, 4), layer("y", "ReLU", "x"), tail, layer("z", "Python", "boxes")
    with pytest.raises(UsageError, match=r"'DetectionOutput' \(line 3\), 'Python' \(line 6\)"):
        graph_of(*lines)
    assert list(graph_of(*lines, outputs=["y"]).outputs) == ["y"]
    with pytest.raises(UsageError, match="no blob 'Y'; it has y, boxes, z"):
        graph_of(*lines, outputs=["Y"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (layer("y", "Pooling", "a", "pooling_param { kernal_size: 2 }"), 'no field named "kernal_size"'),
        (layer("y", "ReLU", "a", "rleu_param { negative_slope: 1 }"), "unknown options rleu_param"),
        (layer("y", "ReLU", "b"), "layer 'y' (ReLU): no earlier layer gives its bottom 'b'"),
        ("layer { name: 'y' type: 'ReLU' bottom: 'a' }", "has no top"),
        ("layer { name: 'y'", 'Expected "}"'),
        (layer("y", "Convolution", "a", "convolution_param { num_output: 1 }"), "values of kernel_size"),
        (layer("y", "Pooling", "a", "pooling_param { kernel_size: 1 stride: 2 }"), "holds no pixel"),
        (layer("y", "Pooling", "a", "pooling_param { kernel_size: 2 pool: STOCHASTIC }"), "stochastic"),
        (layer("y", "BatchNorm", "a", "batch_norm_param { use_global_stats: false }"), "use_global_stats"),
        (layer("y", "InnerProduct", "a", DENSE + " param {}" * 3), "3 param blocks for 2 blob(s)"),
        (layer("y", "InnerProduct", "a", DENSE + " param { name: 'p' }" * 2), "cannot share 'p'"),
        (layer("y", "InnerProduct", "a", "inner_product_param { num_output: 4000000000 }"), "would have weights"),
    ],
)
def test_a_fault_is_reported_with_its_line(line, message):
    with pytest.raises(UsageError, match=r"^own\.prototxt, line 4: ") as error:
        graph_of(declared(1, 2, 4, 4), "# a comment with layer {", layer("a", "ReLU", "x"), line)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"y": ("InnerProduct", waves(3, 4))}, "1 blob(s) for layer 'y', which needs 2"),
        ({"y": ("InnerProduct", waves(4, 3), waves(3))}, "has shape (4, 3), but layer 'y' needs (3, 4)"),
        ({"y1": ("InnerProduct", waves(3, 4), waves(3))}, "has no 'y_w' (nearest: y1_w"),
    ],
)
def test_weights_that_do_not_fit_are_reported(stored, message):
    with pytest.raises(UsageError) as error:
        _ = graph_of(declared(1, 4), layer("y", "InnerProduct", "x", DENSE), data=caffemodel(stored)).weights_hash
    assert message in str(error.value)


def test_a_prototxt_saved_on_windows_is_the_same_net(data):
    clean = data / "caffe/lenet.prototxt"
    Path("lenet.prototxt").write_text(clean.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert len({open_caffe(path, "", Sizes()).graph.structure_hash for path in (clean, Path(clean.name))}) == 1
