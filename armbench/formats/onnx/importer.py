"""Turns an ONNX file's nodes into the graph, folding whatever does not depend on the inputs' values."""

from __future__ import annotations

import graphlib
import math
import warnings
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import onnx
import onnx.inliner

from armbench.formats.onnx import arithmetic, movement, windows
from armbench.formats.onnx.call import Call, Tensors, Value, supported
from armbench.formats.onnx.file import STANDARD_DOMAINS, OnnxFile
from armbench.formats.onnx.private import check_node
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.ops import Shape
from armbench.support.errors import UnsupportedError, UsageError

FIRST_OPSET = 7  # earlier ones broadcast by attribute, and onnxruntime does not run them
FOLD_LIMIT = 1 << 28  # values in one constant that an operator makes out of nothing

CONVERTERS = {**arithmetic.CONVERTERS, **movement.CONVERTERS, **windows.CONVERTERS}
# ONNX's reference evaluator works these out where all their inputs are constant.
_FOLDED = {
    *("Abs", "Add", "And", "Cast", "CastLike", "Ceil", "Clip", "Concat", "Constant", "ConstantOfShape", "Cos"),
    *("CumSum", "DequantizeLinear", "Div", "Equal", "Exp", "Expand", "Flatten", "Floor", "Gather", "GatherElements"),
    *("GatherND", "Greater", "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Log", "Max", "Min", "Mod", "Mul"),
    *("Neg", "Not", "Or", "Pow", "Range", "Reciprocal", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "Reshape"),
    *("Round", "ScatterND", "Sin", "Slice", "Split", "Sqrt", "Squeeze", "Sub", "Tile", "Transpose", "Trilu"),
    *("Unsqueeze", "Where"),
}
_RESHAPES = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
# What a converter or the evaluator raises on operands of the wrong kind or number, as in a damaged file.
_MISFITS = (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError, onnx.checker.ValidationError)


class Importer:
    """The part of a file that `outputs` need. Whatever cannot be imported exactly is an UnsupportedError."""

    def __init__(self, source: OnnxFile, outputs: Sequence[str]) -> None:
        self._source, self._outputs = source, outputs
        self._stored = {tensor.name: tensor for tensor in source.graph.initializer}
        self._nodes = _needed(_inlined(source.model), outputs)
        self._read = {*outputs, *(name for _, node in self._nodes for name in node.input)} - {""}
        self._tensors = Tensors(source.path.stem)
        self._indices: set[str] = set()  # the integers of ArgMax and ArgMin, which the graph holds as floats
        self.needed_inputs = [name for name in source.inputs if name in self._read]

    def graph(self, shapes: Mapping[str, Shape]) -> Graph:
        self._refuse_unknown_operators()
        inputs = {name: self._input(name, shape) for name, shape in shapes.items()}
        tensors, opset = self._tensors, self._opset()
        for name in self._read & self._stored.keys():
            tensors[name] = self._stored_value(name, self._stored[name])
        for layer, node in self._nodes:
            try:
                self._add(Call(node, layer, opset, tensors))
            except _MISFITS as error:
                cause = str(error).strip().partition("\n")[0]
                cause = cause if isinstance(error, UsageError) else f"its operands do not fit ({cause})"
                cut = self._cut_at([name for name in node.input if name in tensors and tensors.is_computed(name)])
                raise UnsupportedError(f"{node.op_type} '{layer}': {cause}{cut}") from None
        for name in self._outputs:
            supported(name in tensors and tensors.is_computed(name), f"an output ('{name}') that no input affects")
        graph = Graph(self._source.path.stem, inputs, {name: tensors.node(name) for name in self._outputs})
        supported(not any(node.op == arithmetic.Erf() for node in graph.nodes), "Erf outside a GELU")
        return graph

    def _opset(self) -> int:
        opset = max((e.version for e in self._source.model.opset_import if e.domain in STANDARD_DOMAINS), default=0)
        newest = onnx.defs.onnx_opset_version()
        supported(FIRST_OPSET <= opset <= newest, f"opset {opset}, being outside {FIRST_OPSET} to {newest},")
        return opset

    def _refuse_unknown_operators(self) -> None:
        """Names them all at once, and the tensors at which the part before them ends."""
        computed, tail = set(self._source.inputs), []
        lost: set[str] = set()
        unknown: dict[str, None] = {}
        for _, node in self._nodes:
            varies = node.op_type not in ("Shape", "Size") and not computed.isdisjoint(node.input)
            standard = node.domain in STANDARD_DOMAINS
            known = standard and (node.op_type in CONVERTERS or (node.op_type in _FOLDED and not varies))
            if not known:
                unknown[node.op_type if standard else f"{node.domain}.{node.op_type}"] = None
            if not known or not lost.isdisjoint(node.input):
                lost.update(filter(None, node.output))
                tail.append(node)
            if varies:
                computed.update(filter(None, node.output))
        if unknown:
            ends = [name for node in tail for name in node.input if name in computed and name not in lost]
            raise UnsupportedError(f"armbench's graph has no {', '.join(unknown)}{self._cut_at(ends)}")

    def _cut_at(self, tensors: list[str]) -> str:
        ends = [name for name in dict.fromkeys(tensors) if name not in self._source.inputs]
        return f" (--outputs can cut the model at {', '.join(map(repr, ends))})" if 0 < len(ends) <= 6 else ""

    def _input(self, name: str, shape: Shape) -> Node:
        dtype = self._source.dtype(name)
        supported(dtype == "float32" and shape, f"the {dtype if shape else 'scalar'} input '{name}'")
        self._tensors[name] = node = Node(ops.Input(shape), (), (name,))
        self._tensors.computed.add(node)
        return node

    def _stored_value(self, name: str, tensor: onnx.TensorProto) -> Value:
        load = partial(self._source.values, tensor)
        if tensor.data_type == onnx.TensorProto.FLOAT and tensor.dims and min(tensor.dims) > 0:
            return self._tensors.weight(name, tuple(tensor.dims), load)
        try:
            return load()
        except _MISFITS:
            raise UnsupportedError(f"the values of '{name}' cannot be read") from None

    def _add(self, call: Call) -> None:
        node, tensors = call.proto, self._tensors
        given = list(filter(None, node.input))
        for name in given:
            ops.expect(name in tensors, f"nothing gives its input '{name}'")
        if node.op_type == "Constant" and "value" in call.unread:
            tensors[node.output[0]] = self._stored_value(node.output[0], call.attribute("value"))
            return
        _check(node, call.opset)
        reshapes_weight = node.op_type in _RESHAPES and isinstance(x := tensors[given[0]], Node) and x.size > 1
        varies = any(map(tensors.is_computed, given[:1] if node.op_type == "CastLike" else given))
        if node.op_type in _FOLDED and not varies and not reshapes_weight:
            results: Sequence[Value] = _fold(call)
        else:
            results = self._convert(call)
        tensors.update(zip(node.output, results, strict=False))
        supported(self._read.isdisjoint(node.output[len(results) :]), "using more than its first output")

    def _convert(self, call: Call) -> Sequence[Value]:
        node = call.proto
        reads_indices = not self._indices.isdisjoint(node.input)
        supported(not reads_indices or node.op_type in (*_RESHAPES, "Cast"), "arithmetic on integers")
        supported(node.op_type not in _RESHAPES or call.shape(0), "a scalar operand")
        if node.op_type in ("ArgMax", "ArgMin") or (reads_indices and node.op_type != "Cast"):
            self._indices.update(node.output)
        result = CONVERTERS[node.op_type](call)
        supported(not call.unread, f"the attribute {', '.join(call.unread)}")
        return [result] if isinstance(result, Node | np.ndarray) else result


def _inlined(model: onnx.ModelProto) -> Sequence[onnx.NodeProto]:
    try:
        return (onnx.inliner.inline_local_functions(model) if model.functions else model).graph.node
    except _MISFITS as error:
        raise UnsupportedError(f"its functions cannot be inlined ({error})") from None


def _needed(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[tuple[str, onnx.NodeProto]]:
    """The nodes that the outputs need, each after its inputs, with a name that no other has."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    supported(len(makers) == sum(bool(name) for node in nodes for name in node.output), "giving a tensor two values")
    waiting, sources = [makers[name] for name in outputs if name in makers], {}
    while waiting:
        if (index := waiting.pop()) not in sources:
            sources[index] = [makers[name] for name in nodes[index].input if name in makers]
            waiting += sources[index]
    try:
        order = list(graphlib.TopologicalSorter(dict(sorted(sources.items()))).static_order())
    except graphlib.CycleError:
        raise UnsupportedError("its nodes form a cycle") from None
    layers: dict[str, onnx.NodeProto] = {}
    for node in map(nodes.__getitem__, order):
        name = node.name if node.name and node.name not in layers else next(filter(None, node.output))
        while name in layers:
            name += "_"
        layers[name] = node
    return list(layers.items())


def _check(node: onnx.NodeProto, opset: int) -> None:
    """The number of inputs and the names and types of attributes, against the standard."""
    node.domain = ""
    try:
        check_node(node, opset)
    except onnx.checker.ValidationError as error:
        raise UnsupportedError(str(error)) from None


def _fold(call: Call) -> list[np.ndarray]:
    from onnx.reference import ReferenceEvaluator

    node, tensors = call.proto, call.tensors
    # Only CastLike reads a computed tensor here, and only for its type.
    arrays = {
        name: np.zeros(1, np.float32) if tensors.is_computed(name) else tensors.array(name)
        for name in filter(None, node.input)
    }
    size = _made_size(node.op_type, [arrays.get(name, np.zeros(0)) for name in node.input])
    supported(size <= FOLD_LIMIT, f"a constant of more than {FOLD_LIMIT:,} values")
    ends = [[onnx.ValueInfoProto(name=name) for name in names] for names in (arrays, node.output)]
    graph = onnx.helper.make_graph([node], "fold", ends[0], ends[1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [np.asarray(value) for value in ReferenceEvaluator(graph, {"": call.opset}).run(None, arrays)]


def _made_size(op_type: str, inputs: list[np.ndarray]) -> float:
    """How many values an operator gives whose output can be far larger than its inputs."""
    match op_type, inputs:
        case "ConstantOfShape", [shape]:
            return math.prod(shape.tolist())
        case "Expand", [x, shape]:
            return math.prod(np.broadcast_shapes(x.shape, shape.tolist()))
        case "Tile", [x, repeats]:
            return x.size * math.prod(repeats.tolist())
        case "Range", [start, limit, step]:
            return (limit.item() - start.item()) / step.item()
    return 0
