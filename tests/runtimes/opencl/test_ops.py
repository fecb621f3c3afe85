"""Every kernel and every path in it, against the NumPy reference."""

import math

import numpy as np
import pytest
from opencl_cases import (
    CASES,
    FULL,
    KINDS,
    SAME,
    answers,
    apply,
    check,
    check_case,
    check_small_buffers,
    check_which_arithmetic_ran,
    conv,
    device,
    fused,
    given,
    graph_of,
    kinds,
    loaded,
)

from armbench.graph import ops
from armbench.graph.graph import constant, in_order

MANY_PROGRAMS = ("every_cast", "every_integer_operation")
TILED = ("convolutions", "own_kernels", "separable", "pictures")


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.slow) if n in MANY_PROGRAMS else n for n in CASES])
def test_kernels_agree_with_the_reference(name):
    check_case(name, device())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), [(name, kind) for kind in KINDS for name in (CASES if FULL else TILED)])
def test_each_kind_of_devices_tiles_agree_with_the_reference(name, kind):
    check_case(name, device(**KINDS[kind]))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name not in MANY_PROGRAMS])
def test_half_storage_needs_no_extension(name):
    check_case(name, device(fp16=False), "f16")


def test_halves_need_not_be_aligned():
    check(graph_of(conv(given(1, 18, 5, 7), 3, pads=SAME)), "gemm", type="f16")


def test_half_storage_computes_in_floats_and_says_so():
    check_which_arithmetic_ran(device(fp16=False), "f32")


def test_half_storage_keeps_a_mask_finite_and_a_large_index_whole():
    hidden = apply(ops.Binary("mul"), given(1, 2), constant([[np.finfo(np.float32).min]]))
    runtime = loaded(graph_of(hidden, apply(ops.Reduce("argmax", (1,)), given(1, 3002))), type="f16")
    outputs = answers(runtime, {"x0": [[0, 1]], "x1": [np.arange(3002)]})
    assert (outputs["y0"].tolist(), outputs["y1"].tolist()) == ([[0, -65504]], [[3001]])


def test_an_index_outside_its_table_gives_the_nearest_entry():
    runtime = loaded(graph_of(apply(ops.Gather(0), constant([1, 2, 3]), given(4, dtype="int64"))))
    assert answers(runtime, {"x0": [-(1 << 40), -1, 3, 1 << 40]})["y0"].tolist() == [1, 3, 3, 3]


def test_the_largest_come_in_numpys_order():
    x = np.float32([[[1], [np.nan], [3], [-np.inf], [3], [np.nan], [np.inf]]])
    check(graph_of(apply(ops.TopK(6, 1), given(1, 7, 1))), inputs={"x0": x})


def test_our_own_exponential_and_gelu_are_as_exact_as_a_float():
    x = np.linspace(-20, 20, 4001, dtype=np.float32)
    source = given(len(x))
    outputs = answers(loaded(graph_of(*(apply(ops.Unary(f), source) for f in ("logistic", "gelu")))), {"x0": x})
    np.testing.assert_allclose(outputs["y0"], 1 / (1 + np.exp(-x.astype(float))), rtol=4e-7)
    np.testing.assert_allclose(outputs["y1"], [v * math.erfc(-v / 2**0.5) / 2 for v in x.tolist()], 1e-7, 1e-7)


def test_weights_and_matrices_are_split_to_fit_a_small_buffer_limit():
    check_small_buffers(device(**KINDS["mali"]))


def test_every_function_agrees_with_the_reference_and_keeps_nan():
    x, y, rows = given(1, 11), given(1, 11), given(3, 4)
    outputs = [apply(ops.Unary(kind, 0.25, 2.0), x) for kind in kinds(ops.Unary)]
    outputs += [apply(ops.Binary(kind), x, y) for kind in kinds(ops.Binary)]
    outputs += [apply(ops.Reduce(kind, (1,)), rows) for kind in kinds(ops.Reduce)]
    outputs += [apply(ops.Pool("max", (1, 2)), apply(ops.Reshape((1, 1, 3, 4)), rows))]
    inputs = {
        "x0": np.float32([[-100, -4, -1.5, -0.1, 0, 0.1, 1, 2.5, 4, np.nan, 3]]),
        "x1": np.float32([[1, 2, -3, 0.5, 2, 0, -1, 2.5, 0.5, 1, np.nan]]),
        "x2": np.float32([[2, 5, 5, -1], [1, np.nan, 3, 0], [-2, -2, 4, 0.5]]),
    }
    check(graph_of(*outputs), inputs=inputs, tolerance=2e-6)


def test_every_node_can_be_an_output():
    nodes = [node for node in in_order(fused()) if node.inputs]
    check(graph_of(*nodes), "winograd")
