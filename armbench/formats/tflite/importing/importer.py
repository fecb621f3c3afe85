"""Turns the operators of a TFLite subgraph into the graph, one by one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from armbench.formats.converting import layer_of
from armbench.formats.tflite.file import schema
from armbench.formats.tflite.importing import arithmetic, movement, windows
from armbench.formats.tflite.importing.call import Call, Order, Tensors, graph_dtype
from armbench.formats.tflite.importing.source import MISFITS, EntryPoint, TfliteFile, listed, name_of
from armbench.formats.tflite.importing.stored import NUMBERS, grid_of
from armbench.graph import ops
from armbench.graph.building import Builder, cut_hint, supported
from armbench.graph.graph import Graph, Node
from armbench.graph.ops import TO_NCHW, TO_NHWC, Shape
from armbench.support.errors import UnsupportedError, UsageError

CONVERTERS = {**arithmetic.CONVERTERS, **movement.CONVERTERS, **windows.CONVERTERS}
COMPOSITE = "STABLEHLO_COMPOSITE"  # a named part, such as attention, with a subgraph that spells it out

_FUSED = {getattr(schema.ActivationFunctionType, name, None): clip for name, clip in arithmetic.CLIPS.items()}


class Importer:
    """The part of an entry point that `outputs` need. Whatever cannot be imported exactly is an UnsupportedError."""

    def __init__(self, source: TfliteFile, entry: EntryPoint, outputs: Mapping[str, int]) -> None:
        self._source, self._entry, self._outputs = source, entry, outputs
        self._tensors = Tensors(source, entry.subgraph, set())
        self._operators, read = _needed(entry.subgraph.operators or (), outputs.values())
        self.needed_inputs = [name for name, number in entry.inputs.items() if number in read]

    def graph(self, shapes: Mapping[str, Shape]) -> Graph:
        unknown, cut = self.unknown_operators()
        if unknown:
            raise UnsupportedError(f"armbench's graph has no {', '.join(unknown)}{cut}")
        tensors = self._tensors
        inputs = {name: self._input(name, shape) for name, shape in shapes.items()}
        for index, operator in self._operators.items():
            layer = layer_of(name_of(tensors.declared[operator.outputs[0]])) or f"#{index}"
            try:
                self._add(Call(operator, layer, tensors))
            except MISFITS as error:
                cause = error if isinstance(error, UsageError) else f"its operands do not fit ({error})"
                cut = self._cut_at(n for n in listed(operator.inputs) if tensors.get(n) in tensors.computed)
                raise UnsupportedError(f"{self._source.kind(operator)} '{layer}': {cause}{cut}") from None
        return Graph(self._source.path.stem, inputs, {name: self._output(name) for name in self._outputs})

    def unknown_operators(self) -> tuple[list[str], str]:
        """All of them, and a hint at the tensors with which the part before them ends."""
        computed, lost = set(self._entry.inputs.values()), set[int]()
        unknown: dict[str, None] = {}
        ends: list[int] = []
        for operator in self._operators.values():
            reads, missing = listed(operator.inputs), self._unknown_in(operator)
            unknown |= dict.fromkeys(missing)
            if missing or not lost.isdisjoint(reads):
                lost.update(listed(operator.outputs))
                ends += [number for number in reads if number in computed]
            elif not computed.isdisjoint(reads) and self._source.kind(operator) not in ("SHAPE", "RANK"):
                computed.update(listed(operator.outputs))
        if unknown and self._outputs == self._entry.outputs:  # those that only write state are needed by no output
            others = (kind for operator in self._entry.subgraph.operators for kind in self._unknown_in(operator))
            unknown |= dict.fromkeys(others)
        return list(unknown), self._cut_at(ends)

    def _unknown_in(self, operator: Any) -> list[str]:
        parts = self._body(operator).operators or () if self._source.kind(operator) == COMPOSITE else [operator]
        return [kind for kind in map(self._source.kind, parts) if kind not in CONVERTERS]

    def _body(self, composite: Any) -> Any:
        return self._source.model.subgraphs[composite.builtinOptions2.decompositionSubgraphIndex]

    def _cut_at(self, numbers: Iterable[int]) -> str:
        inner = [number for number in dict.fromkeys(numbers) if number not in self._entry.inputs.values()]
        return cut_hint([name_of(self._tensors.declared[number]) for number in inner])

    def _input(self, name: str, shape: Shape) -> Node:
        """The Transpose of an input of four axes, like that of such an output, declares it NHWC to the writers."""
        tensors, number = self._tensors, self._entry.inputs[name]
        x = node = Node(ops.Input(shape, graph_dtype(tensors.declared[number])), (), (name,))
        tensors.computed.add(node)
        if len(shape) == 4 and node.size:
            x = tensors.once(ops.Transpose(TO_NHWC), tensors.once(ops.Transpose(TO_NCHW), x))
        tensors[number] = _rounded(Builder(name, tensors.computed), tensors, x, number)
        return node

    def _output(self, name: str) -> Node:
        tensors = self._tensors
        y = tensors.get(self._outputs[name])
        supported(y in tensors.computed, f"an output ('{name}') that no input affects")
        assert y
        return tensors.once(ops.Transpose(TO_NHWC), tensors.reordered(y, TO_NCHW)) if len(y.shape) == 4 else y

    def _add(self, call: Call) -> None:
        kind, tensors = self._source.kind(call.operator), call.tensors
        for dtype in map(graph_dtype, call.outputs):
            supported(dtype in NUMBERS, f"a result of {dtype}")
        result = self._inlined(call) if kind == COMPOSITE else CONVERTERS[kind](call)
        results = [result] if isinstance(result, Node) else result
        for number, y in zip(listed(call.operator.outputs), results, strict=True):
            if fused := call.option("fusedActivationFunction"):
                supported(fused in _FUSED, f"the fused activation {fused}")
                y = call.pointwise(partial(call.op, _FUSED[fused]), y)
            declared = graph_dtype(tensors.declared[number])
            widened = (y.dtype, declared) == (ops.FLOAT, "float16") and y not in tensors.computed
            supported(y.dtype == declared or widened, f"a result of {declared} from {y.dtype}")
            tensors[number] = _rounded(call, tensors, y, number)

    def _inlined(self, call: Call) -> list[Node]:
        body = self._body(call.operator)
        inner = Tensors(self._source, body, call.computed)
        inner.update(zip(listed(body.inputs), call.inputs, strict=True))
        for operator in body.operators or ():
            self._add(Call(operator, call.layer, inner))
        return [inner[number] for number in listed(body.outputs)]


def _rounded(builder: Builder, tensors: Tensors, y: Node, number: int) -> Node:
    """`y` on the grid of its tensor, if that is quantised."""
    grid = grid_of(tensors.declared[number])
    if grid is None or y.op == grid:
        return y
    if len(grid.scales) > 1:
        return builder.op(grid, y)
    order = Order(tensors, y)
    return y if order.into(y).op == grid else order.back(builder.op(grid, order.into(y)))


def _needed(operators: Sequence[Any], outputs: Iterable[int]) -> tuple[dict[int, Any], set[int]]:
    """The operators that the outputs need, by their places in the file, and the tensors that are read."""
    needed, read = {}, set(outputs)
    for index, operator in reversed(list(enumerate(operators))):
        if not read.isdisjoint(listed(operator.outputs)):
            needed[index] = operator
            read.update(listed(operator.inputs))
    return dict(sorted(needed.items())), read
