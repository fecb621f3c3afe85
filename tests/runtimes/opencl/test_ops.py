"""Every kernel and every path in it, against the NumPy reference."""

import numpy as np
import pytest
from opencl_cases import (
    CASES,
    FULL,
    KINDS,
    apply,
    check,
    check_case,
    check_small_buffers,
    device,
    fused,
    given,
    graph_of,
    kinds,
)

from armbench.graph import ops
from armbench.graph.graph import in_order


@pytest.mark.parametrize(
    ("name", "kind"), [(n, k) for k in KINDS for n in CASES if FULL or k == "avx2" or n == "convolutions"]
)
def test_kernels_agree_with_the_reference(name, kind):
    check_case(name, device(**KINDS[kind]))


def test_weights_and_matrices_are_split_to_fit_a_small_buffer_limit():
    check_small_buffers(device(**KINDS["avx2"]))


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
