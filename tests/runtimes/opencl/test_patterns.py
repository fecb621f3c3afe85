"""What is fused, seen in the launches of plans. test_ops.py checks the same graphs' answers."""

import numpy as np
import pytest
from opencl_cases import (
    KINDS,
    SAME,
    apply,
    attend,
    conv,
    encoder,
    given,
    graph_of,
    layer_norm,
    patches,
    pictures,
    planned,
    pyramid,
    shuffled,
    small_heads,
    split_and_joined,
)

from armbench.graph import ops
from armbench.graph.building import Builder
from armbench.graph.reference import evaluate
from armbench.runtimes.opencl.patterns import runnable
from armbench.support.errors import UnsupportedError


def kernels(*outputs, **facts):
    return [launch["kernel"] for launch in planned(graph_of(*outputs), **facts)["launches"]]


def test_a_transformers_block_has_no_launch_for_a_scale_a_bias_a_sum_or_gelu():
    # The heads of two sequences are no one stride apart, so queries, keys, values and the result are each copied.
    attention = ["elementwise"] * 2 + ["panels", "gemm", "softmax", "gemm", "elementwise", "panels", "gemm"]
    assert kernels(*encoder()) == ["layer_norm", "gemm", "gemm", *attention, "elementwise", "gemm", "gemm"]
    assert "elementwise" not in kernels(*encoder(sequences=1))


def test_attention_with_small_heads_is_one_launch_that_reads_slices_in_place():
    assert kernels(apply(ops.Transpose((0, 2, 1, 3)), small_heads()[0])) == ["attention"]


def test_what_only_resembles_attention_is_left_alone():
    q, k, v = given(2, 7, 5), given(2, 5, 7), given(2, 7, 3)
    whole = attend(q, k, v)
    assert "attention" in kernels(whole)
    assert "attention" not in kernels(attend(q, k, v, axis=1))
    assert "attention" not in kernels(attend(q, given(1, 5, 7), v))
    assert "attention" not in kernels(whole, whole.inputs[0])


def test_silu_is_one_launch_even_with_no_layer_to_join():
    make, x = Builder("", set()), given(2, 5)
    assert kernels(make.binary("mul", make.unary("logistic", x), x)) == ["elementwise"]


def test_what_only_resembles_a_layer_norm_is_left_alone():
    x = given(3, 5)
    assert kernels(layer_norm(x, (1,))) == ["layer_norm"]
    assert "layer_norm" not in kernels(layer_norm(x, (1,), variance_axes=(0,)))


def test_layers_read_and_write_slices_of_a_concatenation_in_place():
    *between, last = kernels(split_and_joined()[0])[1:]
    # The copies are for the model's ends, and the one in the middle is `abs`.
    assert (between, last) == (
        ["gemm", "direct", "depthwise", "gemm", "elementwise", "resize", "elementwise"],
        "elementwise",
    )


def test_a_cpu_reads_a_picture_as_it_is_even_if_the_model_stacks_its_pixels():
    for first_layer in pictures()[0], conv(given(1, 3, 9, 9), 4, pads=SAME):
        assert kernels(apply(ops.Transpose(ops.TO_NHWC), first_layer), **KINDS["neon"]) == ["direct"]


@pytest.mark.parametrize(("outputs", "methods"), [(32, ["separable"] * 2), (33, ["depthwise", "pointwise"])])
def test_a_depthwise_layer_joins_the_next_if_one_tile_holds_its_outputs(outputs, methods):
    first = conv(given(1, 8, 5, 5), 8, name="first", groups=8)
    second = conv(first, outputs, (1, 1), "second")
    assert list(planned(graph_of(second))["layer_methods"].values()) == methods
    assert "separable" not in planned(graph_of(first, second))["layer_methods"].values()


def test_avx2_keeps_a_depthwise_layer_apart_for_want_of_registers():
    second = conv(conv(given(1, 8, 5, 5), 8, groups=8), 16, (1, 1))
    assert "separable" not in kernels(second, **KINDS["avx2"])
    assert "separable" in kernels(second, **KINDS["neon"])


def test_each_pool_of_a_pyramid_starts_from_the_one_before():
    nodes = runnable(graph_of(pyramid((5, 9, 13)))).nodes
    assert [node.op.kernel for node in nodes if isinstance(node.op, ops.Pool)] == [(5, 5)] * 3


def test_cutting_a_map_into_patches_is_one_copy():
    x = conv(apply(ops.Transpose(ops.TO_NCHW), given(1, 4, 6, 2)), 5, (1, 1))
    assert kernels(apply(ops.Transpose((1, 0, 2)), patches(x))) == ["gemm", "elementwise"]


def test_any_chain_of_reshapes_and_transposes_keeps_its_meaning():
    random = np.random.default_rng(0)

    def any_shape():
        parts = np.split(random.permutation([2, 2, 2, 3, 3, 1]), np.sort(random.integers(0, 7, random.integers(4))))
        return tuple(int(part.prod()) for part in parts)

    for _ in range(200):
        start, first, second, end = (any_shape() for _ in range(4))
        orders = [tuple(random.permutation(len(shape)).tolist()) for shape in (first, second)]
        x = np.arange(72, dtype=np.float32).reshape(start)
        graph = runnable(graph_of(shuffled(given(*start), first, orders[0], second, orders[1], end)))
        expected = x.reshape(first).transpose(orders[0]).reshape(second).transpose(orders[1]).reshape(end)
        np.testing.assert_array_equal(evaluate(graph, {"x0": x})["y0"], expected)


def test_quantised_activations_are_refused_by_name():
    with pytest.raises(UnsupportedError, match="opencl has no kernel for Quantize, in 'q'"):
        kernels(apply(ops.Quantize("int8", (1.0,), (0,)), given(2, 2), name="q"))
