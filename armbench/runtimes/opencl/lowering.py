"""Adds layers to a plan, and remembers where each node's value is."""

from __future__ import annotations

import itertools

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.ops import Shape
from armbench.runtimes.opencl.choices import Choice
from armbench.runtimes.opencl.fusion import Layer, constant_value
from armbench.runtimes.opencl.launches import convolution, operators, products
from armbench.runtimes.opencl.launches.depthwise import Taps, depthwise, separable
from armbench.runtimes.opencl.launches.movement import elementwise, merged, packed
from armbench.runtimes.opencl.launches.tiling import Output, Tiler
from armbench.runtimes.opencl.launches.weights import Weights
from armbench.runtimes.opencl.patterns import MatMul
from armbench.runtimes.opencl.plan import Plan
from armbench.runtimes.opencl.tensor import Tensor, plain

WIDEST = 16  # vector
_CONVOLUTIONS = {"direct": convolution.direct, "gemm": convolution.gemm, "winograd": convolution.winograd}


class Lowering:
    def __init__(self, plan: Plan, graph: Graph, layers: dict[Node, Layer], inputs: dict[Node, Tensor]) -> None:
        self._plan, self._graph, self._layers, self._tensors = plan, graph, layers, dict(inputs)
        self._places: dict[Node, Tensor] = {}
        for node in layers:
            if node.op == ops.Concat(1) and (in_place := list(filter(self._can_write_in_place, node.inputs))):
                self._places[node] = plan.empty(node.shape)
                self._places |= {x: place for x, place in _parts(node, self._places[node]) if x in in_place}

    def _can_write_in_place(self, part: Node) -> bool:
        """Whether a part of a concatenation of channels can be made where the concatenation wants it.

        Its other readers then find it there too, if it is whole vectors: else they would load lanes of the next part.
        """
        layer = self._layers.get(part)
        if not layer or part.dtype != ops.FLOAT or (self._graph.uses[part] > 1 and part.shape[1] % WIDEST):
            return False
        if layer.has_weights:
            return _matrix_axes(layer.node, part.shape)[1] == (1,)
        return len(part.shape) == 4 and isinstance(part.op, operators.IN_PLACE)

    def tensor(self, node: Node) -> Tensor:
        if node not in self._tensors:
            self._tensors[node] = self._plan.constant(constant_value(node))
        return self._tensors[node]

    def add(self, node: Node, choice: Choice | None) -> None:
        """Add the layer that gives `node`."""
        layer = self._layers[node]
        if choice:
            y = self._add_weighted(node, layer, Tiler(self._plan, choice))
        elif isinstance(node.op, ops.Concat):
            y = self._add_concat(node)
        else:
            y = operators.lower(self._plan, layer, list(map(self.tensor, layer.node.inputs)), self._places.get(node))
        self._tensors[node] = y

    def _add_concat(self, node: Node) -> Tensor:
        """Unless it is a feature map, it takes the order of its largest part, which is then a plain copy."""
        largest = max(map(self.tensor, node.inputs), key=lambda x: x.size)
        order = None if len(node.shape) == 4 else largest.order
        y = self._places.get(node) or self._plan.empty(node.shape, order, node.dtype)
        for part, place in _parts(node, y):
            if self.tensor(part) != place:
                elementwise(self._plan, place, self.tensor(part))
        return y

    def _add_weighted(self, node: Node, layer: Layer, tiler: Tiler) -> Tensor:
        def as_matrix(x: Tensor) -> Tensor:
            return merged(self._plan, x, *_matrix_axes(layer.node, x.shape))

        rows, columns = _matrix_axes(layer.node, node.shape)
        y = self._places.get(node) or self._plan.empty(node.shape, rows + columns)
        residual = as_matrix(self.tensor(layer.residual)) if layer.residual else None
        out = Output(node.shape, as_matrix(y), self._bias(layer), residual, layer.residual_last, layer.activation)
        self._launch(tiler, layer, out)
        return y

    def _launch(self, tiler: Tiler, layer: Layer, out: Output) -> None:
        op, x, w, method = layer.node.op, layer.node.inputs[0], self._weights(layer), tiler.choice.method
        match op:
            case MatMul(scale):
                products.matrices(tiler, self.tensor(x), w, scale, out)
            case ops.Dense():
                products.dense(tiler, self.tensor(x), w, out)
            case ops.Deconv():
                convolution.deconvolution(tiler, op, self.tensor(x), w, out)
            case ops.Conv() if method in _CONVOLUTIONS:
                _CONVOLUTIONS[method](tiler, op, self.tensor(x), w, out)
            case ops.Conv() if method == "depthwise":
                depthwise(tiler, self._taps(layer), out)
            case ops.Conv() if method == "separable":
                first = self._layers[x]
                separable(tiler, self._taps(first), self._bias(first), first.activation, w, out)
            case _:
                products.pointwise(tiler, self.tensor(x), w, out)

    def _taps(self, layer: Layer) -> Taps:
        assert isinstance(layer.node.op, ops.Conv)
        return Taps(layer.node.op, self.tensor(layer.node.inputs[0]), self._weights(layer))

    def _weights(self, layer: Layer) -> Weights:
        w = layer.node.inputs[1]
        computed = w in self._tensors and self._tensors[w].buffer.position is None
        return self._tensors[w] if computed else constant_value(w)

    def _bias(self, layer: Layer) -> Tensor | None:
        return packed(self._plan, self.tensor(layer.bias)) if layer.bias else None


def _matrix_axes(node: Node, shape: Shape) -> tuple[Shape, Shape]:
    """Of the value of a layer with weights, the axes that count its kernel's rows, and those that count its columns."""
    axes = plain(shape)
    if isinstance(node.op, ops.MatMul):
        return axes[-2:-1], axes[:-2] + axes[-1:]
    return (axes[:-1], axes[-1:]) if isinstance(node.op, ops.Dense) else ((0, 2, 3), (1,))


def _parts(concat: Node, whole: Tensor) -> list[tuple[Node, Tensor]]:
    assert isinstance(concat.op, ops.Concat)
    axis = concat.op.axis
    bounds = itertools.pairwise(itertools.accumulate((x.shape[axis] for x in concat.inputs), initial=0))
    places = [whole.sliced(ops.Slice.along(whole.shape, axis, *pair).ranges) for pair in bounds]
    return list(zip(concat.inputs, places, strict=True))
