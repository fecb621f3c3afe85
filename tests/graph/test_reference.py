"""The reference's own arithmetic. ONNX's node tests hold its ops to the standard."""

import math

import numpy as np
import pytest

from armbench.graph import ops
from armbench.graph.erf import erfc
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.reference import evaluate
from armbench.graph.rewrite import optimise
from armbench.support.errors import UsageError


def answer(op, *arrays, real=np.float32):
    inputs = {str(i): Node(ops.Input(x.shape, x.dtype.name)) for i, x in enumerate(arrays)}
    graph = Graph("g", inputs, {"y": Node(op, tuple(inputs.values()))})
    return evaluate(graph, dict(zip(inputs, arrays, strict=True)), real)["y"]


def test_erfc_is_the_c_library_s():
    x = np.concatenate([np.random.default_rng(0).normal(0, 3, 20_000), [-np.inf, -40, 0, 40, np.inf]])
    np.testing.assert_allclose(erfc(x), list(map(math.erfc, x)), rtol=0, atol=1e-13)


def test_gelu_of_nan_is_nan():
    assert np.isnan(answer(ops.Unary("gelu"), np.float32([np.nan])))


def test_integers_and_booleans_keep_their_type_in_a_float64_evaluation():
    quotients = answer(ops.Binary("div"), np.int64([7, -7, 2**62 + 1]), np.int64([2, 2, 1]), real=np.float64)
    assert quotients.tolist() == [3, -3, 2**62 + 1]
    assert answer(ops.Compare("less"), np.float32([1]), np.float32([2]), real=np.float64).dtype == bool
    assert answer(ops.Cast("float32"), np.int32([1]), real=np.float64).dtype == np.float64


def test_top_k_puts_the_earlier_of_equals_first():
    assert answer(ops.TopK(3, 1), np.float32([[1, 5, 2, 5, 2]])).tolist() == [[1, 3, 2]]


def test_an_index_outside_its_table_is_explained():
    with pytest.raises(UsageError, match="entry 3 in a table of 3"):
        answer(ops.Gather(0), np.float32([1, 2, 3]), np.int64([-3, 3]))


def test_quantize_rounds_and_saturates_along_its_axis():
    grid = ops.Quantize("uint8", (0.5, 2.0), (0, 10), axis=0)
    assert answer(grid, np.float32([[-1, 0.8, 200], [-30, 3, 5]])).tolist() == [[0, 1, 127.5], [-20, 4, 4]]


def test_rewrites_keep_a_weight_s_scales():
    x, grid = Node(ops.Input((1, 2))), ops.Quantize("int8", (0.5,), (0,))
    dense = Node(ops.Dense(), (x, Node(grid, (constant([[1, 2]]),))))
    assert optimise(Graph("g", {"x": x}, {"y": dense})).outputs["y"].inputs[1].op == grid


def test_matrix_products_count_their_multiply_adds():
    assert Node(ops.MatMul(), (Node(ops.Input((6, 1, 2, 3))), Node(ops.Input((1, 4, 3, 5))))).macs == 6 * 4 * 2 * 3 * 5


def test_an_op_refuses_a_dtype_that_it_has_no_meaning_for():
    with pytest.raises(ops.ShapeError, match="needs float32, not int64"):
        Node(ops.Softmax(0), (constant([1], "int64"),))
