from typing import get_type_hints

import every_op
import jax
import numpy as np
import pytest
from direct import assert_close
from random_streams import random_stream

from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.inputs import default_inputs
from armbench.graph.repertoire import BASIC_BINARY, BASIC_UNARY
from armbench.graph.trainable import Measure
from armbench.training import jax_ops


def assert_agrees_with_the_reference(graph, inputs):
    expected = dict(reference.values(graph, inputs))
    nodes = [node for node in graph.nodes if node.inputs]
    every_node = jax.jit(lambda operands: [jax_ops.compute(n, *x) for n, x in zip(nodes, operands, strict=True)])
    for node, value in zip(nodes, every_node([[expected[x] for x in node.inputs] for node in nodes]), strict=True):
        assert_close(np.asarray(value), expected[node], 1e-4)


@pytest.mark.long
def test_random_streams(subtests):
    for seed in range(10):
        model = random_stream(seed)._model()
        with subtests.test(seed=seed):
            assert_agrees_with_the_reference(model.graph, default_inputs(model.inputs))


def test_every_op_and_kind():
    network = every_op.network(2)
    x, positive = network.inputs["x"], constant(np.linspace(0.1, 3, 12).reshape(1, 6, 1, 2))

    def kinds(op):
        return get_type_hints(op)["kind"].__args__

    nodes = [Node(ops.Unary(k, 0.25, 1.5), (positive if k in ("log", "sqrt") else x,)) for k in BASIC_UNARY]
    nodes += [Node(ops.Binary(k), (positive, x) if k == "pow" else (x, positive)) for k in BASIC_BINARY]
    nodes += [Node(ops.Reduce(k, (2,)), (x,)) for k in kinds(ops.Reduce)]
    nodes += [Node(ops.Resize((9, 3), "nearest"), (x,)), Node(ops.Pool("max", (2, 2), (2, 1), ((1, 0), (0, 1))), (x,))]
    graph = Graph("", {"x": x}, {**network.outputs, **dict(enumerate(nodes))})
    assert_agrees_with_the_reference(graph, {"x": np.random.default_rng(0).normal(0, 2, x.shape)})


@pytest.mark.parametrize(
    ("kind", "top", "expected"),
    [
        ("softmax_cross_entropy", 1, np.log(np.exp([0.5, 0.3, 0.2]).sum()) - 0.3),
        ("cross_entropy", 1, -np.log(0.3)),
        ("logistic", 1, -np.log(0.5 * 0.3 * 0.8)),
        ("square_error", 1, 0.25 + 0.49 + 0.04),
        ("classification_error", 1, 1),
        ("classification_error", 2, 0),
    ],
)
def test_measures(kind, top, expected):
    y, z = constant([[0, 1, 0]]), constant([[0.5, 0.3, 0.2]])
    values = {node: jax.numpy.asarray(node.op.load()) for node in (y, z)}
    assert float(jax_ops.per_sample(Measure("m", kind, y, z, top), values)[0]) == pytest.approx(expected, rel=1e-5)


def test_a_saturated_sigmoid_still_has_its_gradient():
    y, logit = constant([[0]]), constant([[30]])
    p = Node(ops.Unary("logistic"), (logit,))

    def loss(x):
        return jax_ops.per_sample(Measure("m", "logistic", y, p), {y: y.op.load(), logit: x, p: jax.nn.sigmoid(x)})[0]

    assert float(jax.grad(loss)(logit.op.load())[0, 0]) == pytest.approx(1)
