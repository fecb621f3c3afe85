"""A float graph with int8's scales put in, which both writers then store as integers."""

from __future__ import annotations

import platform
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from armbench.formats.format import Format, Precision
from armbench.formats.onnx import Onnx
from armbench.formats.tflite import Tflite
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.quantising.layers import LOGISTIC, kindred, only_selects
from armbench.quantising.ranges import Range

_VNNI = frozenset({"avx512_vnni", "avx_vnni"})
_LARGEST_BIAS = 2**30  # steps, which leaves the sum room in 32 bits
_SMALLEST_SCALE = 1e-12  # the product of two is still a float32


@dataclass(frozen=True)
class Scheme:
    """What a runtime's kernels ask of the scales. The defaults are the standard scheme, which suits Arm's CPUs."""

    unsigned: bool = False
    """Activations are stored as uint8. Their real values are the same."""
    weight_steps: int = 127
    symmetric: bool = False
    """Activations have no zero point, and biases stay float."""
    one_dense_scale: bool = False
    spread: bool = False
    """Tensors that are `kindred` have one range, which holds them all."""

    @classmethod
    def of(cls, format: Format, precision: Precision, features: Collection[str] = ()) -> Scheme:
        """`features` are the CPU's. Without VNNI, x86 kernels overflow on weights of 8 bits."""
        if isinstance(format, Tflite):
            return cls(one_dense_scale=format.scheme.one_dense_scale)
        if precision.symmetric or precision.for_arm or not isinstance(format, Onnx):
            return cls(symmetric=precision.symmetric, spread=format.spreads_scales)
        return cls(unsigned=True, weight_steps=63 if _VNNI.isdisjoint(features) else 127)

    def with_same_values(self) -> Scheme:
        """In the storage that this machine's kernels take best. Schemes that differ only in storage become equal."""
        return replace(self, spread=False, unsigned=platform.machine().lower() in ("x86_64", "amd64"))


def with_scales(graph: Graph, integers: Collection[Node], ranges: Mapping[Node, Range], scheme: Scheme) -> Graph:
    """`graph` has been optimised. The layers in `integers` get rounded operands, and round their results."""
    grids = _Grids(graph, integers, _spread(graph, ranges) if scheme.spread else ranges, scheme)
    new: dict[Node, Node] = {}
    rounded: dict[Node, Node] = {}  # what an integer layer reads of each node

    def operand(x: Node) -> Node:
        if x not in rounded:
            rounded[x] = Node(grids.of(x), (new[x],), x.layers)
        return rounded[x]

    for node in graph.nodes:
        if node not in integers:
            new[node] = replace(node, inputs=tuple(new[x] for x in node.inputs)) if node.inputs else node
            continue
        if isinstance(node.op, ops.Conv | ops.Deconv | ops.Dense):
            inputs = (operand(node.inputs[0]), *_weights(node, grids.of(node.inputs[0]), scheme))
        else:
            inputs = tuple(map(operand, node.inputs))
        new[node] = rounded[node] = Node(grids.of(node), (replace(node, inputs=inputs),), node.layers)
    return replace(graph, outputs={name: new[node] for name, node in graph.outputs.items()})


def _spread(graph: Graph, ranges: Mapping[Node, Range]) -> dict[Node, Range]:
    groups = kindred(graph)
    ends = {node: [end for other in groups.get(node, [node]) for end in ranges.get(other, ())] for node in ranges}
    return {node: (min(each), max(each)) for node, each in ends.items()}


class _Grids:
    def __init__(self, graph: Graph, integers: Collection[Node], ranges: Mapping[Node, Range], scheme: Scheme) -> None:
        self._integers, self._ranges, self._scheme = integers, ranges, scheme
        self._only_reader = {x: node for node in graph.nodes for x in node.inputs if graph.uses[x] == 1}

    def of(self, node: Node) -> ops.Quantize:
        if node in self._integers and only_selects(node):
            return self.of(node.inputs[0])
        if node in self._integers and node.op == LOGISTIC and not self._scheme.symmetric:
            return self._stored(1 / 256, -128)  # TFLite's kernel has no other
        reader = self._only_reader.get(node)
        if reader in self._integers and reader and isinstance(reader.op, ops.Concat):
            return self.of(reader)  # which saves rounding twice
        if isinstance(node.op, ops.Constant):
            values = node.op.load()
            return self._spanning(float(values.min(initial=0)), float(values.max(initial=0)))
        return self._spanning(*self._ranges[node])

    def _spanning(self, low: float, high: float) -> ops.Quantize:
        if self._scheme.symmetric:
            return self._stored(max(-low, high) / 127 or 1, 0)
        scale = (high - low) / 255 or 1
        return self._stored(scale, round(-low / scale) - 128)

    def _stored(self, scale: float, zero: int) -> ops.Quantize:
        scales = (float(np.float32(max(scale, _SMALLEST_SCALE))),)
        if self._scheme.unsigned:
            return ops.Quantize("uint8", scales, (zero + 128,))
        return ops.Quantize("int8", scales, (zero,))


def _weights(node: Node, given: ops.Quantize, scheme: Scheme) -> list[Node]:
    """With a scale for each output channel, and the bias on the scale of their sums."""
    _, weights, *biases = node.inputs
    scales = _largest_in_each_channel(weights) / scheme.weight_steps
    for bias in biases:
        scales = np.maximum(scales, _largest_in_each_channel(bias) / given.scales[0] / _LARGEST_BIAS)
    scales = np.maximum(scales, _SMALLEST_SCALE).astype(np.float32)
    if scheme.one_dense_scale and isinstance(node.op, ops.Dense):
        scales = scales.max(keepdims=True)
    zeros = (0,) * len(scales)
    if not scheme.symmetric:
        sums = ops.Quantize("int32", tuple((np.float32(given.scales[0]) * scales).tolist()), zeros)
        biases = [Node(sums, (bias,)) for bias in biases]
    return [Node(ops.Quantize("int8", tuple(scales.tolist()), zeros), (weights,)), *biases]


def _largest_in_each_channel(node: Node) -> np.ndarray:
    assert isinstance(node.op, ops.Constant)
    return np.abs(node.op.load()).reshape(node.shape[0], -1).max(1)
