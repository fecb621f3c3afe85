"""What the importer makes of whole files, and of those that it cannot take."""

import tracemalloc

import numpy as np
import pytest
import tflite_fuzz
from ai_edge_litert.interpreter import Interpreter
from fuzzing import outcomes_of
from tflite_cases import MAP, built, window
from tflite_files import FUSED, Net, Tensor, on_litert, schema

from armbench.formats.sizes import Sizes
from armbench.formats.tflite.importing.source import TfliteFile
from armbench.formats.tflite.opening import open_tflite
from armbench.formats.tflite.operators import TfliteOperators
from armbench.graph import ops
from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate
from armbench.graph.rewrite import optimise
from armbench.support.errors import UnsupportedError, UsageError


def opened(path, *outputs):
    return open_tflite(path, Sizes(), None, outputs)


def conv(net, x, **settings):
    return net.op("CONV_2D", x, net.normal(4, 3, 3, 4), net.normal(4), **window("Conv2D"), **settings)


def test_a_feature_map_is_transposed_only_at_the_ends():
    net = Net()
    x = conv(net, net.input(MAP))
    gate = net.op("LOGISTIC", net.op("MEAN", x, [1, 2], table="Reducer", keepDims=True))
    x = net.op("PRELU", net.op("MUL", x, gate, table="Mul"), net.normal(4))
    x = net.op("SLICE", net.op("PAD", x, [[0, 0], [1, 1], [0, 0], [0, 0]]), [0, 0, 0, 0], [-1, -1, 5, 2])
    y = net.op("SOFTMAX", conv(net, net.op("CONCATENATION", x, x, table="Concatenation", axis=3)), table="Softmax")
    graph = optimise(opened(net.save(y)).graph)
    transposes = [node for node in graph.nodes if isinstance(node.op, ops.Transpose)]
    assert [node.op.axes for node in transposes] == [ops.TO_NCHW, ops.TO_NHWC]
    assert (transposes[0].inputs[0].shape, transposes[1].shape) == (MAP, (2, 8, 5, 4))


def test_layers_have_the_names_that_a_profile_gives(data):
    path = data / "tflite/pretrainedResnet.tflite"
    graph = opened(path).graph
    layers = dict.fromkeys(layer for node in graph.nodes if node.inputs for layer in node.layers)
    assert set(layers) == {step.layer for step in TfliteOperators(path).steps}
    stages = [(32, 3, 16), (32, 16, 16), (32, 16, 16), (16, 16, 32), (16, 32, 32), (8, 32, 64), (8, 64, 64)]
    shortcuts = 16 * 16 * 16 * 32 + 8 * 8 * 32 * 64
    assert graph.macs == sum(size * size * 9 * a * b for size, a, b in stages) + shortcuts + 64 * 10


def test_weights_stay_on_disk():
    net = Net()
    halves = net.op("DEQUANTIZE", np.ones((2000, 1000), np.float16), version=3)
    path = net.save(net.op("FULLY_CONNECTED", net.input((1, 1000)), halves, None, table="FullyConnected"))
    tracemalloc.start()
    graph = opened(path).graph
    assert graph.weights_hash and graph.parameters == 2_000_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


def test_weights_after_the_flatbuffer_are_read():
    """As in files of over 2 GiB."""
    net = Net()
    stored = net.stored(net.normal(3))
    y, buffer = net.op("ADD", net.input((3,)), stored, table="Add"), net.model.buffers[net[stored].buffer]
    values, buffer.data, buffer.offset, buffer.size = buffer.data.tobytes(), None, 4096, 12
    path = net.save(y)
    path.write_bytes(path.read_bytes().ljust(4096, b"\0") + values)
    np.testing.assert_array_equal(evaluate(opened(path).graph, net.feed)["t2"], on_litert(path, net.feed)["t2"])


def test_other_values_or_other_scales_give_other_weights():
    def weights_hash(steps, scale):
        net = Net()
        y = net.op("ADD", net.input((2,)), net.op("DEQUANTIZE", net.stored(np.int8(steps), (scale, 0))), table="Add")
        return opened(net.save(y, path=f"{steps}{scale}.tflite")).graph.weights_hash

    assert len({weights_hash([1, 2], 0.5), weights_hash([1, 3], 0.5), weights_hash([1, 2], 0.25)}) == 3


def test_a_file_s_own_scales_are_kept(data):
    path = data / "tflite/kws_ref_model.tflite"
    tensors = TfliteFile(path).model.subgraphs[0].tensors
    grids = {node.op.scales for node in opened(path).graph.nodes if isinstance(node.op, ops.Quantize)}
    assert grids == {tuple(t.quantization.scale.tolist()) for t in tensors if t.quantization.scale is not None}


def test_dynamic_int8_is_float_arithmetic_on_the_weights_real_values(data):
    model = opened(data / "faults/dynrange.tflite")
    assert model.file.type == "int8-dynamic"
    assert not any(isinstance(node.op, ops.Quantize) for node in model.graph.nodes)
    (x,) = default_inputs(model.inputs).values()
    (wanted,) = on_litert(model.file.paths[0], {"serving_default_x:0": x}).values()
    np.testing.assert_allclose(evaluate(model.graph, {"x": x})["y"], wanted, atol=0.01 * np.abs(wanted).max())


@pytest.mark.parametrize(("name", "type"), [("f16w", "f32"), ("conv_f16", "f16")])
def test_f16_weights_make_an_f16_model_only_with_leave_to_compute_in_f16(data, name, type):
    assert opened(data / f"faults/{name}.tflite").file.type == type


@pytest.mark.parametrize("signature", ["decode", "encode"])
def test_each_signature_has_its_own_graph(data, signature):
    path = data / "faults/two_sigs.tflite"
    model = open_tflite(path, Sizes(), signature)
    feed = default_inputs(model.inputs)
    wanted, got = Interpreter(str(path)).get_signature_runner(signature)(**feed), evaluate(model.graph, feed)
    assert list(got) == list(wanted)
    np.testing.assert_allclose(*got.values(), *wanted.values(), atol=1e-5)


def test_every_missing_operator_is_named_with_the_place_to_cut():
    net = Net()
    x = conv(net, net.input(MAP), name="features")
    y = net.op("MATRIX_DIAG", net.op("RELU", net.op("ATAN2", x, x)))
    net.model.operatorCodes.append(schema.OperatorCodeT(127, None, 1, 9999))
    net.graph.operators.append(schema.OperatorT(len(net.model.operatorCodes) - 1, [y.index], [net.tensor().index]))
    model = opened(net.save(Tensor(len(net.graph.tensors) - 1)))
    assert (model.graph, model.file.format) == (None, "tflite")
    hint = "(--outputs can cut the model at 'features')"
    assert model.import_problem == f"armbench's graph has no ATAN2, MATRIX_DIAG, operator 9999 {hint}"


def test_a_model_with_state_is_left_to_litert(data):
    model = opened(data / "faults/stream_state.tflite")
    assert model.graph is None and model.file.stateful
    assert all(kind in model.import_problem for kind in ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda n, x: n.op("RESHAPE", x, n.input(np.int32([2, -1]))), "computing its input 1 at run time"),
        (lambda n, x: n.op("CONV_2D", x, n.input((4, 1, 1, 4)), None, **window("Conv2D")), "computed at run time"),
        (lambda n, x: conv(n, x, fusedActivationFunction=FUSED.SIGN_BIT), "the fused activation 5"),
        (lambda n, x: n.op("CAST", x, dtype="complex64"), "a result of complex64"),
        (lambda n, x: n.op("RELU", x, dtype="int32"), "a result of int32 from float32"),
        (lambda n, x: n.op("ADD", x, n.tensor("state", shape=[4]), table="Add"), "nothing gives its input 'state'"),
        (lambda n, x: n.op("SLICE", x, [0, 0, 0, 0], [1, 0, 1, 1]), "gives an empty tensor"),
        (lambda n, x: n.op("TILE", x, n.op("FILL", [2**12, 2**12], 1, dtype="int32")), "of such a size"),
    ],
)
def test_an_operator_that_cannot_be_imported_exactly_is_named(build, cause):
    net = Net()
    y = build(net, net.op("TANH", net.input(MAP), name="before"))
    net[y].name = "culprit"
    problem = opened(net.save(y)).import_problem
    assert "'culprit': " in problem and cause in problem and problem.endswith("cut the model at 'before')")


def test_a_detector_is_cut_before_its_post_processing(data):
    path, names = data / "faults/ssd_int8.tflite", ("Identity", "Identity_1")
    assert opened(path).import_problem.endswith("PostProcess (--outputs can cut the model at 'Identity', 'Identity_1')")
    model = opened(path, *names)
    feed, litert = default_inputs(model.inputs), Interpreter(str(path), experimental_preserve_all_tensors=True)
    litert.allocate_tensors()
    litert.set_tensor(litert.get_input_details()[0]["index"], *feed.values())
    litert.invoke()
    numbers = {tensor["name"]: tensor["index"] for tensor in litert.get_tensor_details()}
    assert model.file is None
    for name, y in evaluate(model.graph, feed).items():
        wanted = litert.get_tensor(numbers[name])
        np.testing.assert_allclose(y, wanted, atol=0.02 * np.ptp(wanted))


def test_a_cut_leaves_out_custom_operators_and_the_inputs_that_only_they_read():
    net = Net()
    x = conv(net, net.input(MAP, name="picture"), name="features#7")
    path = net.save(net.op("Mine", x, net.input((3,)), custom=b"", name="y"))
    with pytest.raises(UnsupportedError, match=r"Mine, which LiteRT lacks.*cut the model at 'features#7'"):
        opened(path)
    assert list(opened(path, "features#7").inputs) == list(opened(path, "features").inputs) == ["picture"]
    with pytest.raises(UnsupportedError, match=r"cannot import net\.tflite as far as y: armbench's graph has no Mine"):
        opened(path, "y")
    with pytest.raises(UsageError, match="computes no tensor 'feature'; the nearest: features, "):
        opened(path, "feature")


def test_damaged_sparse_weights_name_the_file():
    net, _ = built("DENSIFY rows")
    net.graph.tensors[0].sparsity.dimMetadata[-1].arrayIndices.values[0] = 200
    graph = opened(net.save(Tensor(net.graph.outputs[0]))).graph
    with pytest.raises(UsageError, match=r"cannot read net\.tflite: it is truncated or damaged"):
        evaluate(graph, net.feed)


@pytest.mark.parametrize("rounds", [400, pytest.param(5000, marks=pytest.mark.slow)])
def test_damaged_files_give_no_traceback_and_no_hang(rounds):
    counts = outcomes_of(tflite_fuzz, rounds)
    assert min(counts[outcome] for outcome in ("imported", "kept", "refused")) > rounds / 10
