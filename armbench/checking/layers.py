"""Each layer alone, on the very inputs that it had in the runtime, so that no rounding piles up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from armbench.checking import rounding
from armbench.checking.rounding import Arithmetic
from armbench.checking.yardstick import Outcome, Yardstick
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.outputs import is_choice, outputs_of
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise, without_traces

Known = dict[Node, np.ndarray]


class Layer(NamedTuple):
    """`names` are those of the model's layers that the runtime computes in one."""

    names: tuple[str, ...]
    values: np.ndarray
    outcome: Outcome


class Probes:
    """`graph` has every layer as an output too, but for those that runtimes merge into the next."""

    def __init__(self, graph: Graph) -> None:
        self._own = graph = without_traces(graph)
        self._merged = {node.layers[-1]: node.layers for node in optimise(graph).nodes if node.layers}
        self._places = {node: place for place, node in enumerate(graph.nodes)}
        own = {node: name for name, node in graph.outputs.items() if node.inputs}
        probed = sorted({*self._ends(), *own}, key=self._places.__getitem__)
        self._names = {node: own.get(node, f"probe:{self._places[node]}") for node in probed}
        self.graph = replace(graph, outputs={**graph.outputs, **{name: node for node, name in self._names.items()}})

    def _ends(self) -> Iterator[Node]:
        """Not a value that is about to be rounded: to show it, a runtime would have to compute it in floats."""
        varying, readers = set(self._own.inputs.values()), defaultdict(list)
        for node in self._own.nodes:
            for x in varying.intersection(node.inputs):
                varying.add(node)
                readers[x].append(node)
        computed = [node for node in self._own.nodes if node.inputs and node in varying]
        to_be_rounded: set[Node] = set()
        for node in reversed(computed):
            moving = {x for x in readers[node] if x in to_be_rounded and isinstance(x.op, ops.Movement | ops.Resize)}
            is_rounded = all(isinstance(x.op, ops.Quantize) or x in moving for x in readers[node])
            if is_rounded and readers[node]:
                to_be_rounded.add(node)
        named = (node for node in computed if node.layers and not isinstance(node.op, ops.Reshape))
        lasts = {node.layers[-1]: node for node in named if node.layers[-1] in self._merged}
        yield from filter(is_choice, computed)
        yield from {*lasts.values(), *(x for x in computed if isinstance(x.op, ops.Quantize))} - to_be_rounded

    def compare(self, inputs: Arrays, shown: Arrays, arithmetic: Arithmetic, fixed: float | None = None) -> list[Layer]:
        """`shown` is the runtime's answer for `graph`."""
        known = {node: inputs[name] for name, node in self._own.inputs.items()}
        found, mended = dict[Node, Layer](), dict[Node, np.ndarray]()
        for node, name in self._names.items():
            got = shown[name].reshape(node.shape) if shown[name].size == node.size else shown[name]
            outcome = self._outcome(node, got, known, arithmetic, fixed)
            # A runtime may write over a value that it computed rightly. The reader is then right only for the true one.
            if outcome.differs and (suspects := mended.keys() & self._needed(node, known)):
                second = self._outcome(node, got, known | mended, arithmetic, fixed)
                if not second.differs:
                    found, outcome = {x: layer for x, layer in found.items() if x not in suspects}, second
            if outcome.differs:
                mended[node] = rounding.exact(*self._alone(node, known))[node.name]
            names = self._merged.get(node.layers[-1], node.layers) if node.layers else (name,)
            found[node] = Layer(names, got, outcome)
            known |= {node: got} if got.shape == node.shape else {}
        return list(found.values())

    def _outcome(
        self, node: Node, got: np.ndarray, known: Known, arithmetic: Arithmetic, fixed: float | None
    ) -> Outcome:
        alone, inputs = self._alone(node, known)
        right, outputs = rounding.exact(alone, inputs), outputs_of(alone)
        if is_choice(node):  # among equals a runtime may choose any, so it is judged by the values that it chose
            (among,) = rounding.exact(*self._alone(node.inputs[0], known)).values()
            got, wanted = (_chosen(among, places, node) for places in (got, right[node.name]))
            return Yardstick(arithmetic, {}, lambda: None, fixed).compare([{node.name: got}], {node.name: wanted})
        if isinstance(node.op, ops.Quantize):  # a runtime may put off the rounding until a product needs it
            got = node.op.values(node.op.steps(got.astype(np.float32)))
        yardstick = Yardstick(arithmetic, outputs, lambda: (rounding.rounded(alone, inputs, arithmetic), right), fixed)
        return yardstick.compare([{node.name: got}], right)

    def _needed(self, end: Node, known: Known) -> list[Node]:
        """In order, from the values that are known to `end`."""
        needed, waiting = set(), [end]
        while waiting:
            if (node := waiting.pop()) not in needed:
                needed.add(node)
                waiting += () if node in known else node.inputs
        return sorted(needed, key=self._places.__getitem__)

    def _alone(self, end: Node, known: Known) -> tuple[Graph, Arrays]:
        """Those nodes as a graph, and its inputs."""
        needed = self._needed(end, known)
        twins = {node: Node(ops.Input(node.shape, node.dtype)) for node in needed if node in known}
        given = {f"{self._places[node]}": node for node in twins}
        for node in (node for node in needed if node not in known):
            put_off = {x for x in node.inputs if node.macs and x in known and isinstance(x.op, ops.Quantize)}
            inputs = tuple(Node(x.op, (twins[x],)) if x in put_off else twins[x] for x in node.inputs)
            twins[node] = replace(node, inputs=inputs)
        graph = Graph(self._own.name, {name: twins[node] for name, node in given.items()}, {end.name: twins[end]})
        return graph, {name: known[node] for name, node in given.items()}


def _chosen(values: np.ndarray, places: np.ndarray, node: Node) -> np.ndarray:
    axis = node.op.axis if isinstance(node.op, ops.TopK) else node.op.axes[0]  # type: ignore[attr-defined]
    inside = np.nan_to_num(places).clip(0, values.shape[axis] - 1).astype(int)
    return np.take_along_axis(values, inside, axis) if places.shape == node.shape else places
