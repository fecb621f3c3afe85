import gzip
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from armbench.models import BUILT_IN
from direct import ENGINES, assert_close, built_in, finished, on_litert, started
from onnx import TensorProto, helper
from own_models import DETECTOR, node, save, transformer
from random_streams import random_stream

from armbench.formats import npy
from armbench.formats.onnx.export import write_onnx
from armbench.formats.onnx.opening import open_onnx
from armbench.formats.sizes import Sizes
from armbench.frontend import TraceLayer
from armbench.graph import ops
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate
from armbench.support.errors import UnsupportedError, UsageError

CAFFE2_EXPORTS = Path(onnx.__file__).parent / "backend/test/data/light"
MATRIX = np.random.default_rng(0).normal(size=(32, 32)).astype(np.float32)


def original(path, feeds):
    session = onnxruntime.InferenceSession(path)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feeds), strict=True))


def test_cntk_mnist_gets_its_known_score_on_litert(data):
    digits, labels = (
        np.frombuffer(gzip.decompress((data / f"mnist/t10k-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    model = open_onnx(data / "onnx/mnist.onnx", Sizes(10_000))
    (scores,) = on_litert(model.graph, {"Input3": digits.reshape(-1, 1, 28, 28) / np.float32(255)}).values()
    assert (scores.argmax(1) == labels).sum() == 9890
    assert model.file is None  # the file itself takes one digit


def test_layers_and_weights_keep_the_names_in_the_file(data):
    path = data / "onnx/mnist.onnx"
    model, proto = open_onnx(path, Sizes()), onnx.load(path).graph
    assert (model.name, model.file.paths, model.file.parameters) == ("mnist", (path,), 5994)
    layers = {layer for n in model.graph.nodes for layer in n.layers}
    assert layers == {n.name for n in proto.node} - {"Times212_reshape1"} | {"Input3"}
    written = {path.stem: np.load(path) for path in npy.write_tree(model.graph, "tree")}
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in proto.initializer if t.data_type == TensorProto.FLOAT}
    np.testing.assert_equal(written, stored)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("batch", [1, 3])
def test_a_pytorch_detector_gives_its_boxes_and_scores(engine, batch):
    model = open_onnx(DETECTOR, Sizes(batch))
    feeds = default_inputs(model.inputs)
    found, expected = ENGINES[engine](model.graph, feeds)["detections"], original(DETECTOR, feeds)["detections"]
    assert expected[:, :4].max() > 100 and 0.5 < expected[:, 4:].max() < 1
    assert_close(found[:, :4], expected[:, :4], 1e-4)
    assert_close(found[:, 4:], expected[:, 4:], 1e-4)


@pytest.mark.parametrize("path", sorted(CAFFE2_EXPORTS.glob("*.onnx")), ids=lambda path: path.stem)
def test_caffe2_exports_are_imported(path):
    model = open_onnx(path, Sizes())
    assert model.import_problem is None
    assert [n.size for n in model.graph.outputs.values()] == [1000]
    assert bool(model.file.outputs) == ("densenet" not in path.stem)


@pytest.mark.long
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_model_survives_export_and_import(name):
    model = built_in(name)
    graph, feeds = model.graph, default_inputs(model.inputs)
    if name.startswith("vgg"):  # their dense layers are AlexNet's, with half a gigabyte of weights
        dense = next(n for n in graph.nodes if n.op == ops.Dense())
        graph = replace(graph, outputs={"features": dense.inputs[0]})
    paths = write_onnx(graph, Path("model.onnx"))
    again = open_onnx(paths[0], Sizes())
    assert (again.graph.macs, again.file.paths) == (graph.macs, tuple(paths))
    for output, expected in original(paths[0], feeds).items():
        assert_close(on_litert(again.graph, feeds)[output], expected, 1e-4)
    for path in Path().iterdir():  # pytest keeps its folders, and these files are large
        path.unlink()


def test_random_streams_survive_export_and_import(subtests):
    for seed in range(60):
        model = random_stream(seed)._model()
        feeds = default_inputs(model.inputs)
        with subtests.test(seed=seed):
            again = open_onnx(write_onnx(model.graph, Path("model.onnx"))[0], Sizes())
            assert again.import_problem is None
            for name, expected in evaluate(model.graph, feeds).items():
                assert_close(evaluate(again.graph, feeds)[name], expected, 1e-4)


def test_trace_settings_are_restored():
    graph = finished(started(4, 2) << TraceLayer("seen", log_first=3, format={"precision_format": ".2"}))
    again = open_onnx(write_onnx(graph, Path("model.onnx"))[0], Sizes()).graph
    before, after = ([(n.name, n.op) for n in g.nodes if isinstance(n.op, ops.Trace)] for g in (graph, again))
    assert after == before != []


def test_a_transformer_asks_for_its_length_and_then_runs():
    with pytest.raises(UsageError, match="give --dim sequence=N"):
        open_onnx(transformer(), Sizes())
    model = open_onnx(transformer(), Sizes(2, dims={"sequence": 9}))
    assert {(spec.shape, spec.dtype) for spec in model.inputs.values()} == {((2, 9), "int64")}
    assert model.graph
    assert original("transformer.onnx", default_inputs(model.inputs))["logits"].shape == (2, 3)


def test_a_model_from_tensorflow_has_its_channels_last():
    nodes = [node("Transpose", ["x"], ["t"], perm=ops.TO_NCHW), node("GlobalMaxPool", ["t"], ["y"])]
    model = open_onnx(save("own.onnx", nodes, {"x": ["unk__1", 8, 8, 3]}), Sizes(2))
    feeds = default_inputs(model.inputs)
    assert model.inputs["x"].channels_last
    assert_close(on_litert(model.graph, feeds)["y"][..., 0, 0], feeds["x"].max((1, 2)))


def test_local_functions_are_inlined():
    body = [node("Add", ["a", "a"], ["b"])]
    twice = helper.make_function("mine", "Twice", ["a"], ["b"], body, [helper.make_opsetid("", 17)])
    path = save("own.onnx", [node("Twice", ["x"], ["y"], domain="mine")], {"x": [1, 2]}, functions=[twice])
    assert evaluate(open_onnx(path, Sizes()).graph, {"x": [[1, 2]]})["y"].tolist() == [[2, 4]]


@pytest.mark.parametrize(
    "mixing",
    [
        node("Softmax", ["x"], ["y"], axis=0),
        node("ReduceSum", ["x", "zero"], ["y"]),
        node("Transpose", ["x"], ["y"], perm=[1, 0, 2]),
        node("Concat", ["x", "x"], ["y"], axis=0),
        node("Concat", ["x", "row"], ["y"], axis=1),
        node("Flatten", ["x"], ["y"], axis=3),
        node("Sinh", ["x"], ["y"]),
    ],
    ids=lambda n: n.op_type,
)
def test_a_fixed_batch_stays_where_samples_could_mix(mixing):
    weights = {"zero": np.int64([0]), "row": np.ones((1, 1, 4), np.float32)}
    with pytest.raises(UsageError, match="fixed batch of 1, so it cannot take --batch 2: "):
        open_onnx(save("own.onnx", [mixing], {"x": [1, 1, 4]}, ["y"], weights), Sizes(2))


def with_tail(**tail):
    nodes = [node("Sigmoid", ["x"], ["scores"], "squash"), node(inputs=["scores", "k"], outputs=["y", "i"], **tail)]
    return save("own.onnx", nodes, {"x": [1, 4], "k": (TensorProto.INT64, [1])})


def test_outputs_cut_off_a_tail_and_the_inputs_that_only_it_reads():
    path = with_tail(op_type="Compress")
    problem = "armbench's graph has no Compress (--outputs can cut the model at 'scores')"
    assert open_onnx(path, Sizes()).import_problem == problem
    model = open_onnx(path, Sizes(), ["scores"])
    assert (model.file, list(model.inputs)) == (None, ["x"])
    assert evaluate(model.graph, {"x": np.zeros((1, 4))})["scores"].tolist() == [[0.5] * 4]
    with pytest.raises(UnsupportedError, match=r"cannot import own\.onnx as far as y: .* no Compress"):
        open_onnx(path, Sizes(), ["y"])
    with pytest.raises(UsageError, match=r"no tensor 'squash'; the nearest: scores$"):
        open_onnx(path, Sizes(), ["squash"])


def test_custom_operators_are_named_unless_onnxruntime_has_them():
    with pytest.raises(UnsupportedError, match=r"custom operator\(s\) TRT\.EfficientNMS_TRT, which onnxruntime lacks"):
        open_onnx(with_tail(op_type="EfficientNMS_TRT", domain="TRT"), Sizes())
    assert open_onnx(Path("own.onnx"), Sizes(), ["scores"]).graph
    model = open_onnx(save("own.onnx", [node("Gelu", ["x"], ["y"], domain="com.microsoft")], {"x": [1, 4]}), Sizes())
    assert model.file and "com.microsoft.Gelu" in model.import_problem


@pytest.mark.parametrize(("dtype", "precision"), [(np.float16, "f16"), (np.int8, "int8"), (np.float32, "f32")])
def test_the_type_comes_from_the_weights(dtype, precision):
    nodes = [node("Cast", ["w"], ["wide"], to=TensorProto.FLOAT), node("MatMul", ["x", "wide"], ["y"])]
    model = open_onnx(save("own.onnx", nodes, {"x": [1, 32]}, ["y"], {"w": MATRIX.astype(dtype)}), Sizes())
    assert (model.file.type, model.file.parameters) == (precision, 1024)


def with_data_file(location="own.data"):
    """folder/own.onnx, which multiplies by MATRIX and finds it at `location`."""
    Path("folder").mkdir()
    path = save("folder/own.onnx", [node("MatMul", ["x", "w"], ["y"])], {"x": [1, 32]}, ["y"], {"w": MATRIX})
    model = onnx.load(path)
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value="8")
    path.write_bytes(model.SerializeToString())
    Path("folder", location).write_bytes(bytes(8) + MATRIX.tobytes())
    return path


def test_external_weights_are_read_only_when_needed():
    model = open_onnx(with_data_file(), Sizes())
    assert model.file.paths == (Path("folder/own.onnx"), Path("folder/own.data"))
    Path("folder/own.data").write_bytes(bytes(8) + (2 * MATRIX).tobytes())
    assert_close(evaluate(model.graph, {"x": np.ones((1, 32))})["y"][0], 2 * MATRIX.sum(0))


def test_a_missing_or_short_data_file_is_named():
    path = with_data_file()
    os.truncate("folder/own.data", MATRIX.nbytes)
    with pytest.raises(UsageError, match=r"folder/own\.data is truncated"):
        open_onnx(path, Sizes())
    os.remove("folder/own.data")
    with pytest.raises(UsageError, match=r"folder/own\.data, which is missing"):
        open_onnx(path, Sizes())


@pytest.mark.parametrize("way", ["parent", "absolute", "link"])
def test_data_outside_the_models_folder_is_refused(way, tmp_path):
    path = with_data_file({"parent": "../own.data", "absolute": str(tmp_path / "own.data"), "link": "own.data"}[way])
    if way == "link":
        Path("folder/own.data").symlink_to(Path("folder/own.data").rename(tmp_path / "own.data"))
    with pytest.raises(UsageError, match="outside the model's folder"):
        open_onnx(path, Sizes())


def test_a_model_and_its_data_may_both_be_links_into_a_cache(tmp_path):
    path = with_data_file()
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate(list(path.parent.iterdir())):
        file.symlink_to(file.rename(tmp_path / "blobs" / str(number)))
    assert open_onnx(path, Sizes()).graph.parameters == 1024
