"""What each layer costs the decoded answer, when it alone is in int8."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from armbench.formats.onnx.running import run_each
from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node
from armbench.graph.reference import Arrays
from armbench.quantising.layers import is_product, shares
from armbench.quantising.ranges import Range
from armbench.quantising.scales import Scheme, with_scales
from armbench.support import progress
from armbench.support.threads import CORES, FEW, map_ahead

Values = dict[Node, np.ndarray]


def drift_of_each_layer(
    graph: Graph,
    ranges: Mapping[Node, Range],
    scheme: Scheme,
    batches: Sequence[Arrays],
    drift: Callable[[Iterator[Arrays]], float],
) -> dict[str, float]:
    """Only the part of the graph from that layer on is run again, which halves the work."""

    def trials() -> Iterator[tuple[str, list[Values]]]:
        untried = set(shares(graph))
        for node, known in _walk(graph, batches):
            if is_product(node) and node.name in untried:
                untried.remove(node.name)
                yield node.name, [dict(values) for values in known]

    def drift_in(trial: tuple[str, list[Values]]) -> tuple[str, float]:
        name, known = trial
        rest, twins = _rest_of(graph, list(known[0]))
        layer = {twin for old, twin in twins.items() if is_product(old) and old.name == name}
        own_ranges = {twins[old]: limits for old, limits in ranges.items() if old in twins}
        feeds = (dict(zip(rest.inputs, values.values(), strict=True)) for values in known)
        return name, drift(run_each(with_scales(rest, layer, own_ranges, scheme), feeds, CORES // FEW))

    found: dict[str, float] = {}
    with progress.task("Trying each layer alone in int8", len(shares(graph))) as update:
        for name, value in map_ahead(drift_in, trials(), FEW):
            found[name] = value
            update(len(found))
    return found


def _walk(graph: Graph, batches: Sequence[Arrays]) -> Iterator[tuple[Node, list[Values]]]:
    """Each node just before it is computed, with each batch's float values that are still needed then."""
    remaining = graph.uses.copy()
    known = [{node: batch[name] for name, node in graph.inputs.items() if remaining[node]} for batch in batches]
    for node in (node for node in graph.nodes if node.inputs):
        yield node, known
        weights = {x: reference.compute(x) for x in node.inputs if isinstance(x.op, ops.Constant)}
        remaining.subtract(node.inputs)
        for values in known:
            values[node] = reference.compute(node, *(weights[x] if x in weights else values[x] for x in node.inputs))
            for spent in {x for x in node.inputs if x in values and not remaining[x]}:
                del values[spent]


def _rest_of(graph: Graph, known: list[Node]) -> tuple[Graph, dict[Node, Node]]:
    """The graph that has the `known` nodes as its inputs, and what each node has become in it."""
    twins = {node: Node(ops.Input(node.shape, node.dtype)) for node in known}
    inputs = {f"{index}:known": twin for index, twin in enumerate(twins.values())}
    for node in graph.nodes:
        if node not in twins and not isinstance(node.op, ops.Input) and all(x in twins for x in node.inputs):
            twins[node] = replace(node, inputs=tuple(twins[x] for x in node.inputs)) if node.inputs else node
    return Graph(graph.name, inputs, {name: twins[node] for name, node in graph.outputs.items()}), twins
