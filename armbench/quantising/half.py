"""A float model made safe for f16, whose values end at 65,504. Its arithmetic is simulated, since x86 has none."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from armbench.checking.rounding import F16, Draw, simulated, terms_of_mean
from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import Rewriter, optimise, rewrite, without_traces
from armbench.quantising.layers import named
from armbench.tasks import fidelity
from armbench.tasks.task import Task

SAMPLES = 4  # each costs two runs of the NumPy reference
MOST_TERMS = 256  # in one mean. So many values of up to 255 have a sum that f16 holds
TROUBLE = 0.02  # a layer's own error, as a share of its values. A sum of 10,000 terms has less


def with_short_means(graph: Graph) -> Graph:
    """A mean over a large map is taken along its rows and then down them, so that its sum does not overflow."""
    return rewrite(graph, _in_two_steps) if any(map(_is_long_mean, graph.nodes)) else graph


def _is_long_mean(node: Node) -> bool:
    can_be_split = not isinstance(node.op, ops.Pool) or (node.op.pads == ops.NO_PADS and min(node.op.kernel) > 1)
    return terms_of_mean(node) > MOST_TERMS and can_be_split


def _in_two_steps(rewriter: Rewriter, node: Node) -> Node:
    steps: tuple[ops.Op, ops.Op]
    match node.op:
        case ops.Pool(_, (height, width), (down, across)) if _is_long_mean(node):
            steps = ops.Pool("mean", (1, width), (1, across)), ops.Pool("mean", (height, 1), (down, 1))
        case ops.Reduce(_, axes) if _is_long_mean(node):
            steps = ops.Reduce("mean", axes[-1:]), ops.Reduce("mean", axes[:-1])
        case _:
            return node
    return replace(node, op=steps[1], inputs=(rewriter.make(steps[0], *node.inputs),))


def simulated_drift(graph: Graph, kept: Collection[str], task: Task, batches: Sequence[Arrays]) -> float:
    """With all its arithmetic in f16, but for the layers that are `kept`."""
    graph = optimise(without_traces(graph))
    expected = fidelity.answers(task, (reference.evaluate(graph, inputs) for inputs in batches))
    in_f32 = named(graph, kept)
    return fidelity.drift(expected, fidelity.answers(task, (simulated(graph, x, F16, in_f32) for x in batches)))


def troubled_layers(graph: Graph, batches: Sequence[Arrays]) -> list[str]:
    """Those that f16 spoils even from exact inputs, and those that make their inputs, which must not be rounded."""
    graph, troubled, draw = optimise(without_traces(graph)), set[Node](), Draw(0, np.random.default_rng(0))

    def step(node: Node, *operands: np.ndarray, real: type) -> np.ndarray:
        exact = reference.compute(node, *operands)
        if node.inputs and node.dtype == ops.FLOAT and (finite := np.isfinite(exact)).any():
            with np.errstate(all="ignore"):
                errors = np.abs(F16.rounding(node, list(operands), draw) - exact)
            if not errors[finite].max() <= TROUBLE * np.abs(exact[finite]).max():
                troubled.update(x for x in (node, *node.inputs) if x.inputs and x.layers)
        return exact

    for inputs in batches:
        reference.evaluate(graph, inputs, step=step)
    return list(dict.fromkeys(node.name for node in graph.nodes if node in troubled))
