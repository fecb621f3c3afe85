"""Fitted ranges, against errors that are worked out here by really rounding the values."""

import numpy as np
import pytest

from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant, scalar
from armbench.quantising.ranges import Histogram, best_range, fitted_ranges

RANDOM = np.random.default_rng(0)


def histogram_of(*batches):
    histogram = Histogram()
    for values in batches:
        histogram.add(np.float32(values))
    return histogram


def error_of(values, low, high, activation):
    step = (high - low) / 255
    return np.mean((activation(np.round(values.clip(low, high) / step) * step) - activation(values)) ** 2)


def silu(x):
    return x / (1 + np.exp(-x))


@pytest.mark.parametrize(("activation", "gain"), [(np.positive, 0.95), (silu, 0.3)])
def test_a_fitted_range_costs_less_than_the_extremes(activation, gain):
    values = RANDOM.standard_t(12, 2_000_000) * 4
    fitted = best_range(histogram_of(values), activation)
    assert error_of(values, *fitted, activation) < gain * error_of(values, values.min(), values.max(), activation)


def test_pixels_keep_their_exact_steps():
    assert best_range(histogram_of(RANDOM.integers(0, 256, 10_000)), np.positive) == (0, 255)


def test_a_range_holds_zero_and_ignores_what_is_not_finite():
    assert best_range(histogram_of([3, np.nan, -np.inf], [5, np.inf]), np.positive) == (0, 5)
    assert best_range(histogram_of([0, 0], [np.nan]), np.positive) == (0, 0)


def spelled_hard_swish(x):
    gate = Node(ops.RELU6, (Node(ops.Binary("add"), (x, scalar(3, x))),))
    return Node(ops.Binary("div"), (Node(ops.Binary("mul"), (x, gate)), scalar(6, x)))


@pytest.mark.parametrize(
    ("between", "lowest"),
    [
        (spelled_hard_swish, (-4, -2)),
        (lambda x: Node(ops.Binary("mul"), (x, Node(ops.Unary("logistic"), (x,)))), (-9, -4)),
        (lambda x: Node(ops.Concat(1), (x, Node(ops.RELU, (x,)))), (-100, -60)),  # something reads it whole
    ],
)
def test_only_what_an_activation_hides_is_given_up_and_an_answer_is_never_clipped(between, lowest):
    x = Node(ops.Input((1, 1, 200, 200)))
    first = Node(ops.Conv(), (x, constant(np.ones((1, 1, 1, 1)))))
    middle = between(first)
    last = Node(ops.Conv(), (middle, constant(np.ones((1, middle.shape[1], 1, 1)))))
    graph = Graph("g", {"x": x}, {"y": Node(ops.Unary("logistic"), (last,))})
    values = np.float32(RANDOM.normal(0, 20, x.shape))
    ranges = fitted_ranges(graph, [{"x": values}])
    assert lowest[0] < ranges[first][0] < lowest[1]
    assert ranges[last][1] >= 0.999 * values.max()
