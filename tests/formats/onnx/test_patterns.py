"""What today's models are made of, through the reference and both writers, against onnxruntime on the original."""

import numpy as np
import onnx
import onnxruntime
import pytest
from direct import ENGINES, assert_close, on_litert, on_onnxruntime, read_tflite
from onnx import TensorProto, helper, numpy_helper
from own_models import node, save, transformer

from armbench.formats.onnx.file import OnnxFile
from armbench.formats.onnx.importing.importer import Importer
from armbench.formats.onnx.opening import open_onnx
from armbench.formats.sizes import Sizes
from armbench.formats.tflite.export import write_tflite
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 0.5, shape).astype(np.float32)


def saved(nodes, feeds, outputs=("y",), weights=None, opset=17):
    """Unlike `save`, this leaves the outputs' types to onnxruntime."""
    inputs = {name: (helper.np_dtype_to_tensor_dtype(x.dtype), list(x.shape)) for name, x in feeds.items()}
    path = save("own.onnx", nodes, inputs, outputs, weights, opset)
    model = onnx.load(path)
    for output in model.graph.output:
        output.ClearField("type")
    onnx.save(model, path)
    return path


def agrees(path, feeds, sizes=None, tolerance=1e-5):
    model, session = open_onnx(path, sizes or Sizes()), onnxruntime.InferenceSession(path)
    assert model.graph, model.import_problem
    expected = dict(zip(model.graph.outputs, session.run(None, feeds), strict=True))
    for run in ENGINES.values():
        for name, y in run(model.graph, feeds).items():
            assert y.dtype == expected[name].dtype
            assert_close(y.astype(float), expected[name].astype(float), tolerance)
    return model.graph


def exported_operators():
    return [n.op_type for n in onnx.load("direct.onnx").graph.node]


def test_a_transformer_keeps_its_fast_forms():
    path, sizes = transformer(), Sizes(2, dims={"sequence": 9})
    graph = agrees(path, default_inputs(open_onnx(path, sizes).inputs), sizes)
    assert graph.macs == 5 * 9 * 16 * 16 + 2 * 9 * 9 * 16 + 16 * 3
    operators = read_tflite()[1]
    assert operators.count("BATCH_MATMUL") == 2 and "TRANSPOSE" not in operators
    assert "LayerNormalization" in exported_operators() and "Sqrt" not in exported_operators()


def test_a_sequence_s_bias_and_scale_go_into_its_dense_layer():
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Add", ["b", "p"], ["s"]), node("Mul", ["s", "half"], ["y"])]
    feeds, weights = {"x": normal(2, 5, 4)}, {"w": normal(4, 5), "b": normal(5), "half": np.float32(0.5)}
    agrees(saved(nodes, feeds, weights=weights), feeds)
    assert read_tflite()[1] == ["FULLY_CONNECTED"]
    agrees(saved(nodes, feeds, weights=weights | {"b": normal(5, 1)}), feeds)  # which is not along the outputs


@pytest.mark.parametrize("corners", [[(0, 0), (1, 0), (0, 1), (1, 1)], [(1, 1), (0, 0), (0, 1), (1, 0)], [(0, 0)] * 4])
@pytest.mark.parametrize("size", [8, 10])
def test_the_phases_of_a_picture_fold_into_the_convolution_after_them(corners, size):
    weights = {"w": normal(5, 12, 3, 2), "end": np.int64([99, 99]), "axes": np.int64([2, 3]), "two": np.int64([2, 2])}
    weights |= {f"from{i}": np.int64(corner) for i, corner in enumerate(corners)}
    nodes = [node("Slice", ["x", f"from{i}", "end", "axes", "two"], [f"phase{i}"]) for i in range(4)]
    nodes += [node("Concat", [f"phase{i}" for i in range(4)], ["stack"], axis=1)]
    nodes += [node("Conv", ["stack", "w"], ["y"], pads=[1, 0, 1, 2], strides=[1, 2])]
    feeds = {"x": normal(2, 3, 6, size)}
    agrees(saved(nodes, feeds, weights=weights), feeds)
    assert ("STRIDED_SLICE" in read_tflite()[1]) == (len(set(corners)) < 4)


def test_the_head_of_an_end_to_end_detector():
    """It picks the best of all classes' scores, and then the boxes that they belong to."""
    nodes = [
        node("Flatten", ["scores"], ["flat"]),
        node("TopK", ["flat", "k"], ["best", "places"]),
        node("Mod", ["places", "classes"], ["class"]),
        node("Div", ["places", "classes"], ["row"]),
        node("Unsqueeze", ["row", "last"], ["column"]),
        node("Tile", ["column", "repeats"], ["rows"]),
        node("GatherElements", ["boxes", "rows"], ["kept"], axis=1),
    ]
    weights = {"k": np.int64([6]), "classes": np.int64(3), "last": np.int64([-1]), "repeats": np.int64([1, 1, 4])}
    feeds = {"scores": normal(2, 20, 3).round(1), "boxes": normal(2, 20, 4)}  # rounded, so that some are equal
    agrees(saved(nodes, feeds, ["best", "class", "kept"], weights), feeds)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bchw,bkc->bkhw", [(2, 3, 4, 5), (2, 6, 3)]),
        ("bmchw,bnmc->bmhwn", [(1, 2, 3, 4, 5), (1, 6, 2, 3)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (2, 5, 4, 6)]),
        ("i,j->ij", [(3,), (4,)]),
        ("i,i", [(3,), (3,)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ijk->ki", [(2, 3, 4)]),
        ("ba", [(2, 3)]),
        ("ab,cb->c", [(2, 3), (4, 3)]),
    ],
)
def test_einsum(equation, shapes):
    feeds = {f"x{i}": normal(*shape) for i, shape in enumerate(shapes)}
    agrees(saved([node("Einsum", list(feeds), ["y"], equation=equation)], feeds), feeds)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "gates", "options"),
    [("LSTM", 4, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("RNN", 1, {})],
)
def test_a_recurrent_layer_is_unrolled_and_stores_its_weights_once(kind, gates, options, direction):
    ways, states = 1 + (direction == "bidirectional"), ["h", "c"] if kind == "LSTM" else ["h"]
    weights = {"w": normal(ways, gates * 6, 3), "r": normal(ways, gates * 6, 6), "b": normal(ways, gates * 12)}
    feeds = {"x": normal(7, 2, 3)} | {name: normal(ways, 2, 6) + i for i, name in enumerate(states)}
    outputs = ["y", *(f"last_{name}" for name in states)]
    layer = node(kind, ["x", *weights, "", *states], outputs, hidden_size=6, direction=direction, **options)
    agrees(saved([layer], feeds, outputs, weights), feeds)
    file = read_tflite()[0]
    assert len({t.buffer for t in file.subgraphs[0].tensors if t.buffer and list(t.shape) == [gates * 6, 6]}) == ways


def branch(*nodes, weights=()):
    result = onnx.ValueInfoProto(name=nodes[-1].output[0])
    return helper.make_graph(nodes, "branch", [], [result], [numpy_helper.from_array(x, name) for name, x in weights])


def choice(condition):
    scaled = branch(node("Mul", ["positive", "gain"], ["scaled"]), weights=[("gain", normal(1))])
    other = branch(node("Neg", ["positive"], ["negated"]))
    return [node("Relu", ["x"], ["positive"]), node("If", [condition], ["y"], then_branch=scaled, else_branch=other)]


@pytest.mark.parametrize("length", [3, 4])
def test_a_branch_on_a_size_is_taken_at_import(length):
    nodes = [node("Size", ["x"], ["size"]), node("Equal", ["size", "three"], ["is_three"]), *choice("is_three")]
    feeds = {"x": normal(1, length)}
    agrees(saved(nodes, feeds, weights={"three": np.int64(3)}), feeds)


def test_a_branch_on_an_input_is_refused():
    path = saved(choice("flag"), {"x": normal(1, 3), "flag": np.array(True)})
    assert "If 'y': a condition that depends on the inputs' values" in open_onnx(path, Sizes()).import_problem


def test_a_float16_file_keeps_its_ends():
    weights = {"w": normal(4, 3, 3, 3).astype(np.float16), "two": np.float16(2)}
    nodes = [node("Conv", ["x", "w"], ["c"]), node("Mul", ["c", "two"], ["y"])]
    path = save("half.onnx", nodes, {"x": (TensorProto.FLOAT16, [1, 3, 5, 5])}, ["y"], weights)
    model = onnx.load(path)
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    onnx.save(model, path)
    agrees(path, {"x": normal(1, 3, 5, 5).astype(np.float16)}, tolerance=2e-3)


def test_a_mask_s_lowest_float_survives_float16_weights(tmp_path):
    feeds = {"x": np.float32([[0, 1]])}
    path = saved([node("Mul", ["x", "lowest"], ["y"])], feeds, weights={"lowest": np.finfo(np.float32).min})
    write_tflite(open_onnx(path, Sizes()).graph, tmp_path / "half.tflite", half=True)
    assert read_tflite("half.tflite")[0].buffers[1].data.view(np.float16).tolist() == [-65504]


def test_scalars_pass_through_arithmetic_and_lookups():
    nodes = [
        node("ReduceSum", ["x"], ["total"], keepdims=0),
        node("Gather", ["table", "index"], ["entry"]),
        node("Add", ["total", "entry"], ["y"]),
        node("Greater", ["y", "total"], ["grew"]),
    ]
    feeds = {"x": normal(2, 3), "index": np.array(-2)}
    agrees(saved(nodes, feeds, ["y", "grew"], {"table": normal(5)}), feeds)


def test_a_mask_broadcasts_over_five_axes():
    nodes = [node("Less", ["x", "limit"], ["low"]), node("Not", ["low"], ["high"])]
    nodes += [node("Where", ["high", "x", "limit"], ["y"])]
    feeds = {"x": normal(2, 3, 2, 4, 5), "limit": normal(2, 1, 1, 4, 5)}
    agrees(saved(nodes, feeds), feeds)


def test_an_empty_cache_drops_out():
    feeds = {"past": normal(1, 0, 4), "x": normal(1, 2, 4)}
    nodes = [node("Concat", ["past", "x"], ["all"], axis=1), node("Relu", ["all"], ["y"])]
    path = save("own.onnx", nodes, {"past": [1, "seen", 4], "x": [1, 2, 4]})
    graph = Importer(OnnxFile(path), ["y"]).graph({name: x.shape for name, x in feeds.items()})
    for run in (evaluate, on_litert, on_onnxruntime):
        assert_close(run(graph, feeds)["y"], feeds["x"].clip(0))


def test_a_transformer_saved_for_one_sample_takes_a_batch():
    nodes = [
        node("Gather", ["table", "ids"], ["words"]),
        node("MatMul", ["words", "dense"], ["x"]),
        node("Transpose", ["x"], ["keys"], perm=[0, 2, 1]),
        node("MatMul", ["x", "keys"], ["scores"]),
        node("TopK", ["scores", "k"], ["y", "places"]),
    ]
    ids = np.int64([[1, 2, 3], [4, 0, 2]])
    path = saved(nodes, {"ids": ids[:1]}, weights={"table": normal(5, 4), "dense": normal(4, 6), "k": np.int64([2])})
    one_by_one = [onnxruntime.InferenceSession(path).run(None, {"ids": row[None]})[0] for row in ids]
    assert_close(evaluate(open_onnx(path, Sizes(2)).graph, {"ids": ids})["y"], np.concatenate(one_by_one))


@pytest.mark.parametrize(
    ("step", "weights", "operators"),
    [
        (node("DepthToSpace", ["x"], ["y"], blocksize=2), {}, ["DEPTH_TO_SPACE"]),
        (node("SpaceToDepth", ["x"], ["y"], blocksize=3), {}, ["SPACE_TO_DEPTH"]),
        (node("Resize", ["x", "", "by"], ["y"]), {"by": np.float32([1, 1, 8, 3])}, ["CONCATENATION"] * 3),
        (node("Resize", ["x", "", "by"], ["y"]), {"by": np.float32([1, 1, 9, 1])}, ["RESIZE_NEAREST_NEIGHBOR"]),
    ],
)
def test_resampling_takes_the_forms_that_delegates_have(step, weights, operators):
    feeds = {"x": normal(2, 8, 3, 6)}
    agrees(saved([step], feeds, weights=weights), feeds)
    assert [kind for kind in read_tflite()[1] if kind != "RESHAPE"] == operators
