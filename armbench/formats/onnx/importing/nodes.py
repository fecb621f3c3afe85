"""Which of a file's nodes are imported, and in what order: functions and branches give way to their bodies."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import onnx.inliner

from armbench.formats.onnx.importing.call import Call
from armbench.formats.onnx.private import standard_function
from armbench.graph.building import supported
from armbench.support.errors import UnsupportedError

# What a converter or the evaluator raises on operands of the wrong kind or number, as in a damaged file.
MISFITS = (
    *(ValueError, TypeError, LookupError, ArithmeticError, RuntimeError, MemoryError),
    onnx.checker.ValidationError,
)
# The standard defines these by other operators, and they are imported as that.
EXPANDED = {
    *("Attention", "Celu", "CenterCropPad", "MeanVarianceNormalization", "RotaryEmbedding", "Shrink", "Softsign"),
    "ThresholdedRelu",
}


def inlined(model: onnx.ModelProto) -> Sequence[onnx.NodeProto]:
    try:
        return (onnx.inliner.inline_local_functions(model) if model.functions else model).graph.node
    except MISFITS as error:
        raise UnsupportedError(f"its functions cannot be inlined ({error})") from None


def with_branches(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from with_branches(inner)


def reads(node: onnx.NodeProto) -> list[str]:
    """A branch reads the tensors around it without listing them."""
    nodes = list(with_branches(node))
    results = [value.name for inner in nodes for attribute in inner.attribute for value in attribute.g.output]
    return [name for inner in nodes for name in inner.input if name] + results


def needed(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[onnx.NodeProto]:
    """The nodes that the outputs need, each after its inputs."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    supported(len(makers) == sum(bool(name) for node in nodes for name in node.output), "giving a tensor two values")
    waiting, sources = [makers[name] for name in outputs if name in makers], {}
    while waiting:
        if (index := waiting.pop()) not in sources:
            own = {name for inner in list(with_branches(nodes[index]))[1:] for name in inner.output}
            sources[index] = [makers[name] for name in reads(nodes[index]) if name in makers and name not in own]
            waiting += sources[index]
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(dict(sorted(sources.items()))).static_order()]
    except graphlib.CycleError:
        raise UnsupportedError("its nodes form a cycle") from None


def definition(call: Call) -> tuple[list[onnx.NodeProto], int]:
    """The nodes that the standard defines one of EXPANDED as, joined to the call's tensors, and their opset."""
    node = call.proto
    schema = onnx.defs.get_schema(node.op_type, call.opset)
    types = [_type_of(call, index) if name else onnx.TypeProto() for index, name in enumerate(node.input)]
    function, opset = standard_function(schema, node, types, call.opset)
    attributes = {name: declared.default_value for name, declared in schema.attributes.items()}
    attributes |= {attribute.name: attribute for attribute in node.attribute}
    names = dict.fromkeys(["", *function.input], "") | dict(zip(function.input, node.input, strict=False))
    names |= {inner: outer for inner, outer in zip(function.output, node.output, strict=False) if outer}
    for step in function.node:
        for end in (step.input, step.output):
            end[:] = [names.get(name, f"{call.layer}#{name}") for name in end]
        for attribute in step.attribute:
            if attribute.ref_attr_name:
                name = attribute.name
                attribute.CopyFrom(attributes[attribute.ref_attr_name])
                attribute.name = name
    return needed(function.node, node.output), opset


def _type_of(call: Call, index: int) -> onnx.TypeProto:
    value = call.value(index)
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(value.dtype)), value.shape)
