"""Turns an ONNX file's nodes into the graph, folding whatever does not depend on the inputs' values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from armbench.formats.onnx.file import STANDARD_DOMAINS, OnnxFile
from armbench.formats.onnx.importing import (
    arithmetic,
    indexing,
    logic,
    movement,
    products,
    quantisation,
    recurrent,
    reductions,
    windows,
)
from armbench.formats.onnx.importing.call import DTYPES, Call, Converter, Tensors, Value, widened
from armbench.formats.onnx.importing.folding import FOLDED, fold
from armbench.formats.onnx.importing.nodes import EXPANDED, MISFITS, definition, inlined, needed, reads, with_branches
from armbench.formats.onnx.private import check_node
from armbench.graph import ops
from armbench.graph.building import Builder, cut_hint, supported
from armbench.graph.graph import Graph, Node
from armbench.graph.ops import Shape
from armbench.support.errors import UnsupportedError, UsageError

FIRST_OPSET = 7  # earlier ones broadcast by attribute, and onnxruntime does not run them
HALF = "float16"

CONVERTERS = {
    name: converter
    for module in (arithmetic, indexing, logic, movement, products, quantisation, recurrent, reductions, windows)
    for name, converter in module.CONVERTERS.items()
}
IMPORTED = {*CONVERTERS, *EXPANDED, "If"}
_RESHAPES = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}


class Importer:
    """The part of a file that `outputs` need. Whatever cannot be imported exactly is an UnsupportedError."""

    def __init__(self, source: OnnxFile, outputs: Sequence[str]) -> None:
        self._source, self._outputs = source, outputs
        self._nodes = needed(inlined(source.model), outputs)
        self._read = {*outputs, *(name for node in self._nodes for name in reads(node))}
        self._tensors = Tensors(source.path.stem)
        self._layers: set[str] = set()
        self.needed_inputs = [name for name in source.inputs if name in self._read]

    def graph(self, shapes: Mapping[str, Shape]) -> Graph:
        self._refuse_unknown_operators(shapes)
        inputs = {name: self._input(name, shape) for name, shape in shapes.items()}
        tensors, opset = self._tensors, self._opset()
        self._store(self._source.graph)
        for node in self._nodes:
            layer = self._layer(node)
            try:
                self._add(Call(node, layer, opset, tensors))
            except MISFITS as error:
                cause = str(error).strip().partition("\n")[0]
                cause = cause if isinstance(error, UsageError) else f"its operands do not fit ({cause})"
                cut = self._cut_at([name for name in reads(node) if name in tensors and tensors.is_computed(name)])
                raise UnsupportedError(f"{node.op_type} '{layer}': {cause}{cut}") from None
        return Graph(self._source.path.stem, inputs, {name: self._output(name) for name in self._outputs})

    def _opset(self) -> int:
        opset = max((e.version for e in self._source.model.opset_import if e.domain in STANDARD_DOMAINS), default=0)
        newest = onnx.defs.onnx_opset_version()
        supported(FIRST_OPSET <= opset <= newest, f"opset {opset}, being outside {FIRST_OPSET} to {newest},")
        return opset

    def _refuse_unknown_operators(self, shapes: Mapping[str, Shape]) -> None:
        """Names them all at once, and the tensors at which the part before them ends."""
        computed, tail = {name for name, shape in shapes.items() if all(shape)}, []
        lost: set[str] = set()
        unknown: list[str] = []
        for outer in self._nodes:
            known_so_far = len(unknown)
            for node in with_branches(outer):
                varies = node.op_type not in ("Shape", "Size") and not computed.isdisjoint(reads(node))
                if node.domain not in STANDARD_DOMAINS:
                    if (node.domain, node.op_type) not in quantisation.EXTENSIONS:
                        unknown.append(f"{node.domain}.{node.op_type}")
                elif node.op_type not in IMPORTED and (varies or node.op_type not in FOLDED):
                    unknown.append(node.op_type)
                if varies:
                    computed.update(filter(None, node.output))
            if len(unknown) > known_so_far or not lost.isdisjoint(reads(outer)):
                lost.update(filter(None, outer.output))
                tail.append(outer)
        if unknown:
            ends = [name for node in tail for name in node.input if name in computed and name not in lost]
            raise UnsupportedError(f"armbench's graph has no {', '.join(dict.fromkeys(unknown))}{self._cut_at(ends)}")

    def _cut_at(self, tensors: list[str]) -> str:
        return cut_hint([name for name in dict.fromkeys(tensors) if name not in self._source.inputs])

    def _layer(self, node: onnx.NodeProto) -> str:
        """A name that no other node has."""
        name = node.name if node.name and node.name not in self._layers else next(filter(None, node.output))
        while name in self._layers:
            name += "_"
        self._layers.add(name)
        return name

    def _input(self, name: str, shape: Shape) -> Node:
        dtype = self._source.dtype(name)
        supported(dtype in (*DTYPES.values(), HALF), f"the {dtype} input '{name}'")
        node, inside = Node(ops.Input(shape, dtype), (), (name,)), ops.FLOAT if dtype == HALF else dtype
        self._tensors.computed.add(node)
        builder = Builder(name, self._tensors.computed)
        self._tensors[name] = builder.cast(node, inside) if node.size else np.zeros(shape, inside)
        return node

    def _output(self, name: str) -> Node:
        tensors = self._tensors
        supported(name in tensors and tensors.is_computed(name), f"an output ('{name}') that no input affects")
        node = tensors.node(name)
        declared = [value.type.tensor_type.elem_type for value in self._source.graph.output if value.name == name]
        return Builder(name, tensors.computed).cast(node, HALF) if onnx.TensorProto.FLOAT16 in declared else node

    def _store(self, graph: onnx.GraphProto) -> None:
        for tensor in graph.initializer:
            if tensor.name in self._read:
                self._tensors[tensor.name] = self._stored_value(tensor.name, tensor)

    def _stored_value(self, name: str, tensor: onnx.TensorProto) -> Value:
        def load() -> np.ndarray:
            return widened(self._source.values(tensor))

        if DTYPES.get(tensor.data_type) == ops.FLOAT and tensor.dims and min(tensor.dims) > 0:
            return self._tensors.weight(name, tuple(tensor.dims), load)
        try:
            return load()
        except MISFITS:
            raise UnsupportedError(f"the values of '{name}' cannot be read") from None

    def _add(self, call: Call) -> None:
        node, tensors = call.proto, self._tensors
        for name in filter(None, node.input):
            ops.expect(name in tensors, f"nothing gives its input '{name}'")
        if node.op_type == "Constant" and "value" in call.unread:
            results: Sequence[Value] = [self._stored_value(node.output[0], call.attribute("value"))]
        elif node.op_type == "If":
            results = self._branch(call)
        elif extension := quantisation.EXTENSIONS.get((node.domain, node.op_type)):
            results = _converted(extension, call)
        else:
            _check(node, call.opset)
            results = self._expand(call) if node.op_type in EXPANDED else _result(call)
        tensors.update(zip(node.output, results, strict=False))
        unmade = set(node.output[len(results) :])
        supported(self._read.isdisjoint(unmade), f"using more than its first {'outputs' if results[1:] else 'output'}")

    def _branch(self, call: Call) -> list[Value]:
        supported(not call.is_computed(0), "a condition that depends on the inputs' values")
        branch = call.attribute("then_branch" if call.array(0).item() else "else_branch")
        ops.expect(isinstance(branch, onnx.GraphProto), "it lacks a branch")
        results = [value.name for value in branch.output]
        self._store(branch)
        for node in needed(branch.node, results):
            self._add(Call(node, self._layer(node), call.opset, self._tensors))
        return [self._tensors[name] for name in results]

    def _expand(self, call: Call) -> list[Value]:
        nodes, opset = definition(call)
        ops.expect(nodes, "the standard gives no meaning to these attributes and operands")
        for node in nodes:
            supported(node.op_type in IMPORTED | FOLDED, f"this form of it, which needs {node.op_type},")
            self._add(Call(node, call.layer, opset, self._tensors))
        return [self._tensors[name] if name else np.zeros(0) for name in call.proto.output]


def _folds(call: Call) -> bool:
    """A weight that is only moved or cast stays in its file."""
    kind, given = call.proto.op_type, list(filter(None, call.proto.input))
    if kind not in FOLDED or any(map(call.tensors.is_computed, given[:1] if kind == "CastLike" else given)):
        return False
    keeps_values = kind in _RESHAPES or (kind == "Cast" and DTYPES.get(call.unread["to"]) == ops.FLOAT)
    return not (keeps_values and isinstance(x := call.value(0), Node) and x.size > 1)


def _result(call: Call) -> Sequence[Value]:
    if _folds(call):
        return fold(call)
    supported(call.proto.op_type in CONVERTERS, f"{call.proto.op_type} of what is computed at run time")
    return _converted(CONVERTERS[call.proto.op_type], call)


def _converted(converter: Converter, call: Call) -> Sequence[Value]:
    result = converter(call)
    supported(not call.unread, f"the attribute {', '.join(call.unread)}")
    return [result] if isinstance(result, Node | np.ndarray) else result


def _check(node: onnx.NodeProto, opset: int) -> None:
    """The number of inputs and the names and types of attributes, against the standard."""
    node.domain = ""
    try:
        check_node(node, opset)
    except onnx.checker.ValidationError as error:
        raise UnsupportedError(str(error)) from None
