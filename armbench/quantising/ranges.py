"""The range that each tensor's 256 steps should span: the one that disturbs the next layer least."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from armbench.formats.onnx.running import run_each
from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node, stored_values
from armbench.graph.reference import Arrays
from armbench.quantising.layers import in_integers, is_product, kindred

Range = tuple[float, float]
Readers = dict[Node, list[Node]]

# Clipping errs one way, and just where the signal is strongest. Rounding errors cancel in the next layer's sums.
# On seven trained models, twice gave less drift on other samples than ten times did.
CLIPPING_WEIGHT = 2
_SHRINKINGS = np.append(np.geomspace(1, 1 / 32, 41), 0)
_BINS = 1 << 16


class Histogram:
    """Counts by the upper 16 bits of each float, which needs no range beforehand. Only finite values count."""

    def __init__(self) -> None:
        self._counts = np.zeros(_BINS, np.float32)
        self.low = self.high = 0.0

    def add(self, values: np.ndarray) -> None:
        values = np.ascontiguousarray(values, "<f4").ravel()
        low, high = values.min(initial=0), values.max(initial=0)
        if not (np.isfinite(low) and np.isfinite(high)):
            return self.add(values[np.isfinite(values)])
        self.low, self.high = min(self.low, float(low)), max(self.high, float(high))
        self._counts += np.bincount(values.view("<u2")[1::2], minlength=_BINS)
        return None

    def bins(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle of each bin that holds anything, and its count."""
        (used,) = self._counts.nonzero()
        middles = (used.astype(np.uint32) << 16 | 1 << 15).view(np.float32)
        return middles.astype(float).clip(self.low, self.high), self._counts[used].astype(float)


def fitted_ranges(graph: Graph, batches: Iterable[Arrays]) -> dict[Node, Range]:
    """For every tensor that int8 might round, whichever layers stay in floats."""
    tensors = {x for node in in_integers(graph, ()) for x in (*node.inputs, node) if not stored_values(x)}
    tensors = tensors.union(*filter(tensors.intersection, kindred(graph).values()))
    histograms = {node: Histogram() for node in graph.nodes if node in tensors}
    watched = replace(graph, outputs={f"{index}:watched": node for index, node in enumerate(histograms)})
    for outputs in run_each(watched, batches):
        for histogram, values in zip(histograms.values(), outputs.values(), strict=True):
            histogram.add(values)

    readers, answers = _readers(graph), _part_of_the_answer(graph)
    ranges = {}
    for node, histogram in histograms.items():
        whole = histogram.low, histogram.high
        ranges[node] = whole if node in answers else best_range(histogram, _activation(node, readers))
    return ranges


def best_range(histogram: Histogram, activation: Callable[[np.ndarray], np.ndarray]) -> Range:
    """With the least squared error after `activation`. Before a SiLU, say, most of the negative side is no loss."""
    low, high = histogram.low, histogram.high
    if low == high:
        return low, high
    (values, counts), nudge = histogram.bins(), (high - low) / 2000
    lows, highs, exact = low * _SHRINKINGS, high * _SHRINKINGS, activation(values)
    with np.errstate(all="ignore"):
        below = np.array([counts @ (activation(np.maximum(values, limit)) - exact) ** 2 for limit in lows])
        above = np.array([counts @ (activation(np.minimum(values, limit)) - exact) ** 2 for limit in highs])
        slopes = (activation(values + nudge) - activation(values - nudge)) / (2 * nudge)
        rounding = counts @ slopes**2 * ((highs - lows[:, None]) / 255) ** 2 / 12
        errors = CLIPPING_WEIGHT * (below[:, None] + above) + rounding
    if not np.isfinite(errors).all():
        return low, high
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return float(lows[row]), float(highs[column])


def _activation(source: Node, readers: Readers) -> Callable[[np.ndarray], np.ndarray]:
    """The function of each value alone through which the rest of the graph sees `source`, however it is spelled."""
    steps, found = [source], [source]
    while ready := [y for x in steps for y in readers[x] if y not in steps and _is_function_of(y, steps)]:
        steps.append(ready[0])
        exposed = {x for x in steps if not set(readers[x]) <= set(steps)}
        if exposed == {steps[-1]}:
            found = list(steps)

    def activation(x: np.ndarray) -> np.ndarray:
        values = {source: x}
        for node in found[1:]:
            operands = (values[y] if y in values else reference.compute(y).ravel() for y in node.inputs)
            values[node] = reference.compute(node, *operands, real=np.float64)
        return values[found[-1]]

    return activation


def _is_function_of(node: Node, known: list[Node]) -> bool:
    operands_are_known = all(x in known or (isinstance(x.op, ops.Constant) and x.size == 1) for x in node.inputs)
    return isinstance(node.op, ops.Unary | ops.Binary) and operands_are_known


def _readers(graph: Graph) -> Readers:
    readers: Readers = defaultdict(list)
    for node in graph.nodes:
        for x in node.inputs:
            readers[x].append(node)
    return readers


def _part_of_the_answer(graph: Graph) -> set[Node]:
    """What reaches an output with no product on the way. Its rare extremes are the findings, so it is never clipped."""
    found = set(graph.outputs.values())
    for node in reversed(graph.nodes):
        if node in found and not is_product(node):
            found.update(node.inputs)
    return found
