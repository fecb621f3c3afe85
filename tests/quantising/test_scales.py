"""Graphs with armbench's scales, on the real runtimes."""

import every_op
import numpy as np
import pytest
from direct import built_in, finished, on_litert, on_onnxruntime, read_tflite
from random_streams import random_stream

from armbench.formats.format import Precision
from armbench.formats.onnx import ONNX
from armbench.formats.tflite import Tflite
from armbench.formats.tflite.scheme import Int8Scheme
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.reference import evaluate
from armbench.graph.rewrite import optimise, without_traces
from armbench.quantising.layers import in_integers, named
from armbench.quantising.ranges import fitted_ranges
from armbench.quantising.scales import Scheme, with_scales

SAFE_ON_X86 = Scheme(weight_steps=63)


def scaled(graph, scheme=SAFE_ON_X86, kept=()):
    """And an input that it was calibrated on."""
    graph, random = optimise(without_traces(graph)), np.random.default_rng(0)
    inputs = {name: random.normal(size=node.shape).astype(node.dtype) for name, node in graph.inputs.items()}
    integers = in_integers(graph, named(graph, kept))
    return with_scales(graph, integers, fitted_ranges(graph, [inputs]) if integers else {}, scheme), inputs


def attention():
    x = Node(ops.Input((6, 8)))
    queries, keys, values = (
        Node(ops.Dense(), (x, constant(np.random.default_rng(i).normal(0, 0.3, (8, 8))))) for i in range(3)
    )
    scores = Node(ops.MatMul(), (queries, Node(ops.Transpose((1, 0)), (keys,))))
    return Graph("attention", {"x": x}, {"y": Node(ops.MatMul(), (Node(ops.Softmax(1), (scores,)), values))})


def error(actual, expected):
    return max(np.linalg.norm(actual[name] - y) / (np.linalg.norm(y) or 1) for name, y in expected.items())


def test_both_runtimes_compute_what_the_scales_say_which_is_near_the_float_answer(subtests):
    every, losses = every_op.network(2), []
    graphs = [Graph("every", every.inputs, every.outputs), attention()]
    graphs += [finished(random_stream(seed)) for seed in range(40)]
    for number, graph in enumerate(graphs):
        with subtests.test(number):
            rounded, inputs = scaled(graph)
            if rounded.is_quantised:
                exact = evaluate(graph, inputs)
                losses.append(error(evaluate(rounded, inputs), exact))
                for run in (on_onnxruntime, on_litert):
                    assert error(run(rounded, inputs), exact) < 2 * losses[-1] + 0.02, run
    assert len(losses) > 20
    assert 0 < np.median(losses) < 0.03


def test_integers_run_unbroken_up_to_a_layer_that_is_kept():
    on_litert(*scaled(built_in("lenet").graph, kept=["ip1"]))
    kinds = [kind for kind in read_tflite()[1] if kind != "RESHAPE"]
    assert kinds == [
        *("QUANTIZE", "CONV_2D", "MAX_POOL_2D", "CONV_2D", "MAX_POOL_2D", "DEQUANTIZE", "FULLY_CONNECTED"),
        *("QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE", "SOFTMAX"),
    ]


def grids_of(scheme):
    """Of the activations, and of the stored values with the shape of each."""
    graph, _ = scaled(built_in("lenet").graph, scheme)
    nodes = [node for node in graph.nodes if isinstance(node.op, ops.Quantize)]
    stored = [node for node in nodes if isinstance(node.inputs[0].op, ops.Constant)]
    return [node.op for node in nodes if node not in stored], stored


def test_tensorrt_gets_no_zero_points_and_float_biases():
    activations, stored = grids_of(Scheme.of(ONNX, Precision("int8", symmetric=True)))
    assert {(grid.storage, grid.zero_points) for grid in activations} == {("int8", (0,))}
    assert {node.op.storage for node in stored} == {"int8"}


def test_arm_nn_gets_one_scale_for_a_dense_layer():
    _, stored = grids_of(Scheme.of(Tflite(Int8Scheme(one_dense_scale=True)), Precision("int8")))
    assert [len(node.op.scales) for node in stored if len(node.shape) > 1] == [20, 50, 1, 1]


@pytest.mark.parametrize(
    ("for_arm", "features", "most"), [(True, [], 127), (False, ["avx2"], 63), (False, ["avx_vnni"], 127)]
)
def test_weights_lose_a_bit_only_where_the_kernels_would_overflow(for_arm, features, most):
    _, stored = grids_of(Scheme.of(ONNX, Precision("int8", for_arm=for_arm), features))
    weights = [node for node in stored if node.op.storage == "int8"]
    assert {np.abs(node.op.steps(node.inputs[0].op.load())).max() for node in weights} == {most}
